package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// State is what a mirror is doing about a source.
type State string

// The states of a source.
const (
	// Connecting is from Follow, or from the end of a watch, until the next is open.
	Connecting State = "Connecting"
	// Listing is the first list, or one after the source could not be resumed from the stored position.
	Listing State = "Listing"
	// Watching is a source whose changes are being stored as they come.
	Watching State = "Watching"
	// Retrying is the pause after a failure.
	Retrying State = "Retrying"
	// Standby is a source that another mirror on the same DB is writing.
	Standby State = "Standby"
	// Stopped is a source that has a stored position and is not being followed.
	Stopped State = "Stopped"
)

// Status is the state of one source. The counters start from zero in [Mirror.Follow].
type Status struct {
	Source string
	State  State
	// Err is the latest failure, until a watch has stored something or lasted a second.
	Err error
	// ResourceVersion is the source's version that the collection has reached. It
	// is empty until a list is complete.
	ResourceVersion string
	// Advanced is when this mirror last stored a change, a page or a bookmark.
	Advanced time.Time
	// Lists counts the lists begun, and Failures the attempts that failed.
	Lists, Failures int64
	// Skipped counts the changes that the store refused for good, such as an
	// object over its size limit. The cause of each is logged.
	Skipped int64
	// Incomplete says that a change has been skipped since the source was last
	// listed, so an object may be missing or out of date. It outlasts a restart.
	Incomplete bool
}

// Status returns the state of each source that is followed or has a stored
// position, in order of name.
func (m *Mirror[T]) Status() []Status {
	stored, _ := positions(m.metadata, m.prefix) // the follower of an unreadable one reports it
	statuses := map[string]Status{}
	for name := range stored {
		statuses[name] = Status{Source: name, State: Stopped}
	}
	followers, _ := m.following()
	for _, f := range followers {
		statuses[f.source.Name] = f.currentStatus()
	}
	var all []Status
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		status := statuses[name]
		status.ResourceVersion, status.Incomplete = stored[name].reached, stored[name].incomplete
		all = append(all, status)
	}
	return all
}

// WaitForSync returns once each source now followed has a complete list in the
// collection and has been watched. Like an informer, the mirror may then still
// be behind. If ctx ends first, the error says which sources are missing, and why.
func (m *Mirror[T]) WaitForSync(ctx context.Context) error {
	followers, _ := m.following()
	var missing []error
	for _, f := range followers {
		select {
		case <-f.synced:
		case <-f.stopped:
		case <-ctx.Done():
		}
		if status := f.currentStatus(); !isClosed(f.synced) && status.State != Stopped {
			missing = append(missing, notSynced(status))
		}
	}
	if _, open := m.following(); !open {
		return errClosed
	}
	if len(missing) > 0 {
		return errors.Join(append(missing, ctx.Err())...)
	}
	return m.tasks.CheckOpen(context.Background())
}

func notSynced(status Status) error {
	if status.Err != nil {
		return fmt.Errorf("source %q is not in sync: %w", status.Source, status.Err)
	}
	return fmt.Errorf("source %q is not in sync: its state is %s", status.Source, status.State)
}

// following returns the followers in order of name, and whether m is still open.
func (m *Mirror[T]) following() (followers []*follower[T], open bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.followers)) {
		followers = append(followers, m.followers[name])
	}
	return followers, m.followers != nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
