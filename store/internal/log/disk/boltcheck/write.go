package boltcheck

import "fmt"

// WriteCheck checks, just before bbolt changes a key, the pages that bbolt may
// read to change it and to commit. It is for one tree in one transaction.
//
// bbolt alters no branch until the commit, so its searches take the same paths
// through its copies of the pages as these do through the mapping.
type WriteCheck struct {
	tree    Tree
	checked map[uint64]bool // the pages that have passed checkNode

	leaf             node // of the last key; consecutive keys mostly share one
	neighborsChecked bool // those of leaf
	branchesChecked  bool
}

// NewWriteCheck returns a check of the writes to t.
func NewWriteCheck(t Tree) *WriteCheck {
	return &WriteCheck{tree: t, checked: map[uint64]bool{}}
}

// BeforePut checks the path to key, which is also all that a get reads.
func (c *WriteCheck) BeforePut(key []byte) (err error) {
	if c.leaf.page != nil && c.leaf.keys.contains(key) {
		return nil
	}
	c.leaf, err = c.descend(func(branch page) int { return branch.childFor(key) })
	c.neighborsChecked = false
	return err
}

// BeforeDelete also checks what the commit may merge once key is gone: its leaf
// with the one on either side, and a branch with any number of others.
func (c *WriteCheck) BeforeDelete(key []byte) error {
	if err := c.BeforePut(key); err != nil || c.neighborsChecked || c.leaf.depth == 0 {
		return err
	}
	if !c.branchesChecked {
		if err := c.checkBranches(c.tree.root.id(), c.leaf.depth, make(claimedPages, c.tree.mapping.pageCount())); err != nil {
			return err
		}
		c.branchesChecked = true
	}
	keys := c.leaf.keys
	if err := c.checkNeighbor(func(branch page) int { return max(branch.search(keys.first)-1, 0) }); err != nil {
		return err
	}
	if keys.limit != nil {
		if err := c.checkNeighbor(func(branch page) int { return branch.childFor(keys.limit) }); err != nil {
			return err
		}
	}
	c.neighborsChecked = true
	return nil
}

func (c *WriteCheck) checkNeighbor(choose func(branch page) int) error {
	neighbor, err := c.descend(choose)
	if err == nil && neighbor.depth != c.leaf.depth {
		return fmt.Errorf("the leaves %d and %d are at different depths", c.leaf.id(), neighbor.id())
	}
	return err
}

// descend checks each page from the root to a leaf, taking the children that choose picks.
func (c *WriteCheck) descend(choose func(branch page) int) (n node, err error) {
	n = c.tree.root
	for {
		if !c.checked[n.id()] {
			if err := checkNode(n.page, n.keys); err != nil {
				return node{}, fmt.Errorf("page %d %w", n.id(), err)
			}
			c.checked[n.id()] = true
		}
		if n.flags() == leafPage {
			return n, nil
		}
		n, err = c.tree.child(n, choose(n.page))
		if err != nil {
			return node{}, err
		}
	}
}

// checkBranches requires that no page have two parents. It reads only the
// branches, which are about one page in 600.
func (c *WriteCheck) checkBranches(id uint64, height int, claimed claimedPages) error {
	if err := claimed.claim(id); err != nil || height == 0 {
		return err
	}
	p, err := c.tree.mapping.page(id)
	if err != nil {
		return err
	}
	if p.flags() != branchPage || p.count() == 0 || !p.isPacked() {
		return fmt.Errorf("page %d is not a well-formed branch", id)
	}
	for i := range p.count() {
		if err := c.checkBranches(p.childID(i), height-1, claimed); err != nil {
			return err
		}
	}
	return nil
}
