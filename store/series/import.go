package series

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store"
)

// Import is [store.DB.Transact] for Events that another server has accepted.
// put creates or replaces one, and checks only its name and namespace. Its count
// is taken as that name's own, so totals are right at once even if the name has
// been folded. A transaction may put each name once.
func (e *Events) Import(ctx context.Context, fn func(tx *store.Tx, put func(*corev1.Event) error) error) error {
	if fn == nil {
		return apierrors.NewBadRequest("Import needs a function, not nil")
	}
	e.budget.ThrottleWriter()
	_, err := e.transact(ctx, func(txn *countTxn) error {
		done := map[types.NamespacedName]bool{}
		return fn(txn.tx, func(event *corev1.Event) error {
			if event == nil {
				return apierrors.NewBadRequest("the Event is nil")
			}
			if done[nameOf(event)] {
				return apierrors.NewBadRequest(fmt.Sprintf("%q is put twice, and a transaction may put it once", nameOf(event)))
			}
			done[nameOf(event)] = true
			return txn.put(*e.withSeriesOfTwo(event))
		})
	})
	return err
}

func (txn *countTxn) put(event corev1.Event) error {
	event.ResourceVersion = "" // it is the other server's
	own, err := txn.countOf(nameOf(&event))
	switch {
	case err != nil:
		return err
	case own.target == nil:
		_, err := txn.create(&event)
		return err
	case own.isSurvivor():
		event.UID = own.target.event.UID // its reporter may have had to create it again
		own.target.rewrite(&event)
	}
	return txn.setCount(own, int64(Count(&event)), LastSeen(&event))
}
