package checker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/logbook/logbook/store"
)

// replica is one DB on the shared database.
type replica struct {
	open      func() (*store.DB, error)
	current   atomic.Pointer[connection] // closed while the replica is being reopened
	reopening sync.Mutex
}

func (r *replica) connect() error {
	db, err := r.open()
	if err != nil {
		return err
	}
	c := &connection{db: db}
	resource := store.Resource[*corev1.ConfigMap]{APIVersion: "v1", Name: "configmaps", IndexedLabels: []string{colorLabel}}
	c.withoutTTL, err = store.NewCollection(db, resource)
	if err == nil {
		resource.TTL = ttl
		c.withTTL, err = store.NewCollection(db, resource)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	r.current.Store(c)
	return nil
}

func (r *replica) close() error {
	return r.current.Load().db.Close()
}

// connection is an open replica. Its two collections share their objects.
type connection struct {
	db                  *store.DB
	withoutTTL, withTTL *store.Collection[*corev1.ConfigMap]
}

func (c *connection) collectionFor(v value) *store.Collection[*corev1.ConfigMap] {
	if v.expires() {
		return c.withTTL
	}
	return c.withoutTTL
}

// list reads all the pages of the snapshot at rev, or of the latest if that is 0.
// With an error, the snapshot has its revision if that is known.
func (c *connection) list(ctx context.Context, f filter, rev, pageSize int64) (snapshot, error) {
	s := snapshot{filter: f, rev: rev}
	opts := f.options()
	if rev != 0 {
		opts.ResourceVersion, opts.ResourceVersionMatch = version(rev), metav1.ResourceVersionMatchExact
	}
	for {
		opts.Limit = pageSize
		page, err := c.withoutTTL.List(ctx, f.namespace, opts)
		if err != nil {
			return s, err
		}
		if s.rev != 0 && page.ResourceVersion != version(s.rev) {
			return s, violated("a page of the list at revision %d has version %q", s.rev, page.ResourceVersion)
		}
		s.rev = revision(page.ResourceVersion)
		for _, m := range page.Items {
			s.objects = append(s.objects, objectOf(m))
		}
		if page.Continue == "" {
			return s, nil
		}
		opts = f.options()
		opts.Continue = page.Continue
	}
}
