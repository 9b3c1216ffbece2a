package series

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

type seriesKey struct {
	namespace, key string
}

// increment is some occurrences of one series that are yet to be stored.
type increment struct {
	key   seriesKey
	event *corev1.Event // what to create if the series does not exist; it has no name
	count int64
	last  time.Time
}

// applyIncrements adds each increment to its stored series, and returns their
// new counts. No two may have the same key.
func (e *Events) applyIncrements(txn *countTxn, increments ...increment) (totals []int64, err error) {
	e.budget.ThrottleWriter() // once, as in an outage each call would wait out a time-out
	for _, inc := range increments {
		c, err := e.applyIncrement(txn, inc)
		if err != nil {
			return nil, err
		}
		totals = append(totals, c.total())
	}
	return totals, nil
}

func (e *Events) applyIncrement(txn *countTxn, inc increment) (*countedEvent, error) {
	name := types.NamespacedName{Namespace: inc.key.namespace, Name: e.seriesName(inc.key, inc.event.InvolvedObject.Name)}
	own, err := txn.countOf(name)
	if err != nil {
		return nil, err
	}
	if own.target != nil {
		return own.target, txn.setCount(own, own.count+inc.count, inc.last)
	}
	event := withCount(inc.event, inc.count, inc.last)
	event.Name = name.Name
	if problems := commonProblems(event, anyName); len(problems) > 0 {
		return nil, apierrors.NewInvalid(coreKind.GroupKind(), event.Name, problems)
	}
	return txn.create(event)
}
