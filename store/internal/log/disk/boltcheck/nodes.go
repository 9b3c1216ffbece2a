package boltcheck

// Place is where a branch or a leaf begins, and the first key under it.
type Place struct {
	Page int64
	Key  []byte
}

// Places returns the place of each node below the root. It reads only the branches, and one leaf.
func (t Tree) Places() ([]Place, error) {
	first, err := NewWriteCheck(t).descend(func(page) int { return 0 })
	if err != nil || first.depth == 0 {
		return nil, err
	}
	if err := NewWriteCheck(t).checkBranches(t.root.id(), first.depth, make(claimedPages, t.mapping.pageCount())); err != nil {
		return nil, err
	}
	return t.appendPlaces(nil, t.root.page, first.depth)
}

func (t Tree) appendPlaces(places []Place, branch page, height int) ([]Place, error) {
	for i := range branch.count() {
		places = append(places, Place{int64(branch.childID(i)), branch.key(i)})
		if height == 1 {
			continue
		}
		child, err := t.mapping.page(branch.childID(i))
		if err != nil {
			return nil, err
		}
		places, err = t.appendPlaces(places, child, height-1)
		if err != nil {
			return nil, err
		}
	}
	return places, nil
}
