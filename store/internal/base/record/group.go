package record

import "fmt"

// State is where a log stands.
type State struct {
	Seq   uint64 // the number of groups ever appended
	Head  int64  // the newest revision
	Floor int64  // the oldest revision that can be read or watched from
}

// EmptyState is the state of a new log.
func EmptyState() State {
	return State{Head: FirstRev, Floor: FirstRev}
}

// Group is the unit of appending: whole transactions that became durable
// together, and the state that they led to.
type Group struct {
	State
	Records []*Record
	Meta    []Meta
}

// Visitor receives the contents of a log: records in order of revision, and
// metadata entries with later values after earlier ones.
type Visitor struct {
	Record func(*Record)
	Meta   func(Meta)
}

// Visit passes the contents of g to the visitor.
func (g *Group) Visit(visit Visitor) {
	for _, r := range g.Records {
		visit.Record(r)
	}
	for _, m := range g.Meta {
		visit.Meta(m)
	}
}

// CheckFollows checks that g can be the next group of a log in the given state.
func (g *Group) CheckFollows(before State) error {
	for i, r := range g.Records {
		if want := before.Head + int64(i) + 1; r.Rev != want {
			return fmt.Errorf("group %d has revision %d where %d is due", g.Seq, r.Rev, want)
		}
	}
	if g.Seq != before.Seq+1 || g.Head != before.Head+int64(len(g.Records)) || g.Floor < before.Floor || g.Floor > g.Head {
		return fmt.Errorf("state %+v cannot follow %+v", g.State, before)
	}
	return nil
}
