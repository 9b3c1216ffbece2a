package series

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store/internal/addon/evict"
	"github.com/logbook/logbook/store/internal/base/record"
)

// evictionOrder puts Normal Events before Warnings, and the least recently seen first.
func evictionOrder(stored *codec.Codec[*corev1.Event]) func(*record.Record) evict.Rank {
	return func(r *record.Record) evict.Rank {
		// An Event that cannot be read, or is dated in the future, was seen when it was written.
		event, err := stored.Decode(r.Value)
		if err != nil {
			return evict.Rank{Time: r.Time}
		}
		return evict.Rank{Protected: event.Type == corev1.EventTypeWarning, Time: min(r.Time, LastSeen(event).UnixMicro())}
	}
}
