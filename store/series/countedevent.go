package series

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// countedEvent is a stored Event, with its count split as the fold index says,
// while a transaction changes counts.
type countedEvent struct {
	event  *corev1.Event // as stored, or as its own reporter has rewritten it
	series string        // its ID in the fold index; empty if it was never folded
	own    int64         // the count of its own name
	others int64         // the counts of the names folded into it
	last   time.Time

	changed bool
	deleted bool // folded into another
}

func nameOf(e *corev1.Event) types.NamespacedName {
	return types.NamespacedName{Namespace: e.Namespace, Name: e.Name}
}

func (c *countedEvent) total() int64 {
	return c.own + c.others
}

// rewrite takes what the survivor's own reporter has written.
func (c *countedEvent) rewrite(event *corev1.Event) {
	c.event = event
	if c.series == "" { // never folded, so its time is its own
		c.last = LastSeen(event)
	}
}

// nameCount is how much one name has added to the count of an Event.
type nameCount struct {
	target *countedEvent // the Event that holds the count
	name   types.NamespacedName
	count  int64
}

func (n nameCount) isSurvivor() bool {
	return n.name.Name == n.target.event.Name
}
