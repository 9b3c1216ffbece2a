package series

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Config sets up the Events of a DB. The zero Config is a good one.
type Config struct {
	// TTL is how long an Event lasts after its last write. The default is an hour.
	TTL time.Duration
	// Budget bounds the encoded bytes of all Events. Past it they are deleted:
	// Normal before Warning, and the least recently seen first. The names that
	// folding remembers may take as much again. The default is 1 GiB.
	Budget int64
	// Strict refuses an events.k8s.io/v1 series with a count of 1, as
	// kube-apiserver does. Otherwise that count, which old clients send for the
	// second occurrence, is stored as 2.
	Strict bool

	// Key says which Events are one series: those of a namespace with the same
	// key. The default is [DefaultKey]. It must not alter the Event, nor depend on
	// its name, count or times. Events mirrored from different sources are never one series.
	Key func(*corev1.Event) string
	// FlushInterval is the least time between a recorder's writes of one series,
	// after the first two, and so the most that a crash can lose. The default is a second.
	FlushInterval time.Duration
	// FoldInterval, if positive, runs [Events.Fold] in the background that often.
	FoldInterval time.Duration

	// KeyPrefix is where the Events are kept. The default is "/registry/events/".
	KeyPrefix string
}

func (c Config) complete() (Config, error) {
	if min(c.TTL, c.FlushInterval, c.FoldInterval) < 0 || c.Budget < 0 {
		return c, fmt.Errorf("TTL (%v), Budget (%d), FlushInterval (%v) and FoldInterval (%v) must each be positive, or 0 for the default",
			c.TTL, c.Budget, c.FlushInterval, c.FoldInterval)
	}
	c.TTL = cmp.Or(c.TTL, time.Hour)
	c.Budget = cmp.Or(c.Budget, 1<<30)
	c.FlushInterval = cmp.Or(c.FlushInterval, time.Second)
	c.KeyPrefix = cmp.Or(c.KeyPrefix, "/registry/events/")
	return c, nil
}
