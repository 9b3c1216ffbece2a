package series

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// account is a stored Event, with what the ledger says of it, while a
// transaction moves counts.
type account struct {
	event  *corev1.Event // as stored, or as its own reporter has rewritten it
	series string        // its ID in the ledger; empty if it was never folded
	own    int64         // the count of its own name
	others int64         // the counts of the names folded into it
	last   time.Time

	changed bool
	gone    bool // folded into another
}

func nameOf(e *corev1.Event) types.NamespacedName {
	return types.NamespacedName{Namespace: e.Namespace, Name: e.Name}
}

func (a *account) total() int64 {
	return a.own + a.others
}

// rewrite takes what the survivor's own reporter has written.
func (a *account) rewrite(event *corev1.Event) {
	a.event = event
	if a.series == "" { // no other name has a say in its time
		a.last = LastSeen(event)
	}
}

// share is one name's part in an account.
type share struct {
	account *account
	name    types.NamespacedName
	count   int64
}

func (s share) isSurvivor() bool {
	return s.name.Name == s.account.event.Name
}
