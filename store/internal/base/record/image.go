package record

import (
	"iter"
	"slices"
)

// Image is all that a log needs to hold at one moment. A backup, a restore
// and an import each write one.
type Image struct {
	State
	// Records yields, in order of revision, the version that each key had at the
	// floor, and then every change above it.
	Records iter.Seq2[*Record, error]
	Meta    iter.Seq[Meta]
}

// Image returns the image that holds just what g does.
func (g *Group) Image() Image {
	return Image{State: g.State, Meta: slices.Values(g.Meta), Records: func(yield func(*Record, error) bool) {
		for _, r := range g.Records {
			if !yield(r, nil) {
				return
			}
		}
	}}
}

// Batches yields the contents as groups of about so many bytes, each with the
// image's state. Each item counts for overhead beyond its size. Only a group of
// one item can be larger.
func (image Image) Batches(bytes, overhead int) iter.Seq2[*Group, error] {
	return func(yield func(*Group, error) bool) {
		g, used := &Group{State: image.State}, 0
		startBatchIfFull := func(size int) (more bool) {
			if used > 0 && used+size+overhead > bytes {
				if !yield(g, nil) {
					return false
				}
				g, used = &Group{State: image.State}, 0
			}
			used += size + overhead
			return true
		}
		for r, err := range image.Records {
			if err != nil {
				yield(nil, err)
				return
			}
			if !startBatchIfFull(r.Size()) {
				return
			}
			g.Records = append(g.Records, r)
		}
		for m := range image.Meta {
			if !startBatchIfFull(m.Size()) {
				return
			}
			g.Meta = append(g.Meta, m)
		}
		yield(g, nil)
	}
}
