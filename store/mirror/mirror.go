package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/objects"
)

// Mirror follows one resource in any number of sources. It runs until it or its
// DB is closed, and is safe for concurrent use.
type Mirror[T codec.Object] struct {
	tasks      objects.Tasks
	metadata   objects.Metadata
	stored     copies[T]
	collection *store.Collection[T]
	prefix     string // of the collection's keys
	kind       schema.GroupVersionKind
	empty      func() T
	mode       mode
	target     target[T]

	mu        sync.Mutex
	followers map[string]*follower[T] // nil once closed
	running   sync.WaitGroup
}

var errClosed = errors.New("the mirror is closed")

func newMirror[T codec.Object](stored copies[T], mode mode, target target[T]) (*Mirror[T], error) {
	resource := stored.collection.Resource()
	kind := schema.FromAPIVersionAndKind(resource.APIVersion, resource.Kind)
	typed, err := codec.New[T](kind, codec.Auto)
	if err != nil {
		return nil, err
	}
	if err := checkMode(stored.inside.Metadata(), resource.KeyPrefix, mode); err != nil {
		return nil, err
	}
	return &Mirror[T]{
		tasks: stored.inside.Tasks(), metadata: stored.inside.Metadata(), stored: stored, collection: stored.collection, prefix: resource.KeyPrefix,
		kind: kind, empty: typed.Empty, mode: mode, target: target, followers: map[string]*follower[T]{},
	}, nil
}

// Collection returns the objects of all sources, to get, list and watch.
func (m *Mirror[T]) Collection() *store.Collection[T] {
	return m.collection
}

// Follow starts to follow a source, from its stored position if it has one. It
// returns at once, and fails only for a mistake in source or a DB that takes no
// writes. Any later failure is retried, and shows in [Mirror.Status].
func (m *Mirror[T]) Follow(source Source) error {
	if err := m.follow(source); err != nil {
		return fmt.Errorf("source %q: %w", source.Name, err)
	}
	return nil
}

func (m *Mirror[T]) follow(source Source) error {
	if err := source.check(m.collection.Resource().ClusterScoped); err != nil {
		return err
	}
	if err := m.tasks.CheckWritable(context.Background()); err != nil {
		return err
	}
	client, err := m.connect(source)
	if err != nil {
		return err
	}
	f := newFollower(m, source, client)

	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.followers == nil:
		return errClosed
	case m.followers[source.Name] != nil:
		return errors.New("it is being followed already: call Unfollow first")
	}
	m.running.Add(1)
	f.stop, err = m.tasks.Go(context.Background(), func(ctx context.Context) {
		defer m.running.Done()
		f.run(ctx)
	})
	if err != nil {
		m.running.Done()
		return err
	}
	m.followers[source.Name] = f
	return nil
}

// Unfollow stops following a source, if it is being followed. Its objects and
// its position stay, so that [Mirror.Follow] can go on from there.
func (m *Mirror[T]) Unfollow(name string) {
	m.mu.Lock()
	f := m.followers[name]
	delete(m.followers, name)
	m.mu.Unlock()
	if f != nil {
		f.stop()
		<-f.stopped
	}
}

// Close stops following every source. The collection and its watches go on
// until the DB is closed. Closing twice does nothing.
func (m *Mirror[T]) Close() {
	m.mu.Lock()
	for _, f := range m.followers {
		f.stop()
	}
	m.followers = nil
	m.mu.Unlock()
	m.running.Wait()
}
