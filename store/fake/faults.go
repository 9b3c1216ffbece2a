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

// Fault delays or fails the requests that match.
type Fault struct {
	Match Match
	// Times is how many requests it applies to; 0 for all, until it is stopped.
	Times int
	// Delay makes a request wait, by the cluster's clock, before it fails or is served.
	Delay time.Duration
	// Err, if set, fails a request, which then has no effect. An API status is sent
	// as the response, and any other error is returned as a connection error.
	Err error
}

// Inject adds a fault. Of the faults that match a request, only the oldest applies.
func (c *Cluster) Inject(fault Fault) (stop func()) {
	if fault.Times < 0 || fault.Delay < 0 || fault.Delay == 0 && fault.Err == nil {
		c.reportMisuse(fmt.Errorf("fake.Fault needs a Delay or an Err, and nothing negative: it has %+v", fault))
		return func() {}
	}
	return c.addFault(&activeFault{Fault: fault})
}

// ConflictOnce fails the next update, patch or deletion that matches with a 409,
// as if someone else had just written the object.
func (c *Cluster) ConflictOnce(match Match) {
	c.addFault(&activeFault{Fault: Fault{Match: match, Times: 1}, conflict: true})
}

type faults struct {
	mu     sync.Mutex
	active []*activeFault
}

type activeFault struct {
	Fault         // its Times counts down, under faults.mu
	conflict bool // fail with a 409, and ignore Err
}

func (c *Cluster) addFault(fault *activeFault) (stop func()) {
	c.checkMatch(fault.Match)
	f := &c.faults
	f.mu.Lock()
	defer f.mu.Unlock()
	f.active = append(f.active, fault)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.active = slices.DeleteFunc(f.active, func(other *activeFault) bool { return other == fault })
	}
}

// match returns the fault that applies to a request, or nil, and counts that use of it.
func (f *faults) match(logged *loggedRequest) *activeFault {
	f.mu.Lock()
	defer f.mu.Unlock()
	canConflict := logged.info.Verb == "update" || logged.info.Verb == "patch" || logged.info.Verb == "delete"
	for i, fault := range f.active {
		if !fault.Match.matches(logged) || fault.conflict && !canConflict && fault.Match.Verb == "" {
			continue
		}
		fault.Times--
		if fault.Times == 0 {
			f.active = slices.Delete(f.active, i, i+1)
		}
		return fault
	}
	return nil
}

// applyFault waits out a request's delay, and returns the error to fail it with, if any.
func (c *Cluster) applyFault(ctx context.Context, logged *loggedRequest) error {
	fault := c.faults.match(logged)
	switch {
	case fault == nil:
		return nil
	case fault.conflict:
		resource := schema.GroupResource{Group: logged.info.APIGroup, Resource: logged.info.Resource}
		return apierrors.NewConflict(resource, logged.name(), errors.New(registry.OptimisticLockErrorMsg))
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
