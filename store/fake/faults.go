package fake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic/registry"

	"github.com/logbook/logbook/store"
)

// Fault is trouble for some requests.
type Fault struct {
	Match Match
	// Times is how many requests it strikes; 0 for all, until it is stopped.
	Times int
	// Delay holds a request up, by the cluster's clock, before it fails or is served.
	Delay time.Duration
	// Err, if set, fails a request, which then has no effect. An API status is sent
	// as the response, and any other error is one of the connection.
	Err error
}

// Inject arms a fault. A request suffers the oldest one that matches it.
func (c *Cluster) Inject(fault Fault) (stop func()) {
	if fault.Times < 0 || fault.Delay < 0 || fault.Delay == 0 && fault.Err == nil {
		c.complain(fmt.Errorf("fake.Fault needs a Delay or an Err, and nothing negative: it has %+v", fault))
		return func() {}
	}
	return c.arm(&armedFault{Fault: fault})
}

// ConflictOnce fails the next update, patch or deletion that matches with a 409,
// as if someone else had just written the object.
func (c *Cluster) ConflictOnce(match Match) {
	c.arm(&armedFault{Fault: Fault{Match: match, Times: 1}, conflict: true})
}

type faults struct {
	mu    sync.Mutex
	armed []*armedFault
}

type armedFault struct {
	Fault         // its Times counts down, under faults.mu
	conflict bool // in place of Err
}

func (c *Cluster) arm(fault *armedFault) (stop func()) {
	c.check(fault.Match)
	f := &c.faults
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed = append(f.armed, fault)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.armed = slices.DeleteFunc(f.armed, func(other *armedFault) bool { return other == fault })
	}
}

// strike returns the fault that a request suffers, or nil.
func (f *faults) strike(x *exchange) *armedFault {
	f.mu.Lock()
	defer f.mu.Unlock()
	canConflict := x.info.Verb == "update" || x.info.Verb == "patch" || x.info.Verb == "delete"
	for i, fault := range f.armed {
		if !fault.Match.picks(x) || fault.conflict && !canConflict && fault.Match.Verb == "" {
			continue
		}
		if fault.Times--; fault.Times == 0 {
			f.armed = slices.Delete(f.armed, i, i+1)
		}
		return fault
	}
	return nil
}

// suffer waits out a request's delay, and returns what it is to fail with.
func (c *Cluster) suffer(ctx context.Context, x *exchange) error {
	fault := c.faults.strike(x)
	switch {
	case fault == nil:
		return nil
	case fault.conflict:
		resource := schema.GroupResource{Group: x.info.APIGroup, Resource: x.info.Resource}
		return apierrors.NewConflict(resource, x.name(), errors.New(registry.OptimisticLockErrorMsg))
	}
	select {
	case <-c.server.After(fault.Delay):
		return fault.Err
	case <-ctx.Done():
		return ctx.Err()
	case <-c.lifetime.Done():
		return store.ErrClosed
	}
}
