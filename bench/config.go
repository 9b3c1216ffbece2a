package bench

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/logbook/logbook/bench/internal/sample"
)

// Config sizes a run. A field that is zero has its default.
type Config struct {
	// Kind is by default [Events].
	Kind Kind
	// Objects is how many the reads run on: a multiple of 100, and by default 100,000.
	// The workloads "changing" and "informers" take at most 10,000 of them.
	Objects int
	// Creators are the numbers of writers that creation is measured with; by default 1, 16 and 256.
	Creators []int
	// Writers is the number in each other workload; by default 16.
	Writers int
	// Watchers is by default 1,000.
	Watchers int
	// Duration is how long a row of writes runs; by default 2 seconds. A row of
	// reads takes a quarter of it, and the workloads "mixed" and "churn" several times as long.
	Duration time.Duration
	// Seed decides which objects are read and updated.
	Seed uint64
	// Workloads are by default all: create, update, latency, fanout, changing, informers,
	// reads, first-reads, reopen, mixed and churn.
	Workloads []string
	// Dir is where the backends keep their files for a while. The default is the
	// temporary directory, which must then be on a disk for syncs to cost anything.
	Dir string
}

func (c Config) complete() (Config, error) {
	if reflect.ValueOf(c.Kind).IsZero() {
		c.Kind = Events()
	}
	if len(c.Creators) == 0 {
		c.Creators = []int{1, 16, 256}
	}
	c.Objects, c.Writers, c.Watchers = cmp.Or(c.Objects, 100_000), cmp.Or(c.Writers, 16), cmp.Or(c.Watchers, 1000)
	c.Duration = cmp.Or(c.Duration, 2*time.Second)
	switch {
	case min(c.Objects, c.Writers, c.Watchers, slices.Min(c.Creators)) < 1 || c.Duration < 0:
		return c, errors.New("each size and the duration must be positive")
	case c.Objects%sample.PerNamespace != 0:
		return c, fmt.Errorf("the number of objects is %d, and must be a multiple of %d", c.Objects, sample.PerNamespace)
	}
	return c, errors.Join(c.Kind.check(), checkWorkloads(c.Workloads))
}

func checkWorkloads(names []string) error {
	for _, name := range names {
		if known := workloadNames(); !slices.Contains(known, name) {
			return fmt.Errorf("there is no workload %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// includes treats an empty list as all names.
func includes(names []string, name string) bool {
	return len(names) == 0 || slices.Contains(names, name)
}
