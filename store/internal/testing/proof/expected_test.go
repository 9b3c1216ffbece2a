package proof_test

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// expected is what a database has acknowledged to its writers or shown to its readers, and so must keep.
type expected struct {
	head, floor int64 // neither may go back
	changes     map[int64]change
}

func newExpected() *expected {
	return &expected{changes: map[int64]change{}}
}

func (want *expected) clone() *expected {
	return &expected{want.head, want.floor, maps.Clone(want.changes)}
}

func (want *expected) add(changes ...change) error {
	for _, c := range changes {
		if known, ok := want.changes[c.Rev]; ok && known != c {
			return fmt.Errorf("a revision was reused: it was %+v, and is %+v", known, c)
		}
		want.changes[c.Rev], want.head = c, max(want.head, c.Rev)
	}
	return nil
}

// verify reads all that db holds, which then counts as acknowledged too.
func (want *expected) verify(ctx context.Context, db database) error {
	stats := db.Stats()
	head, floor := stats.Revision.Revision(), stats.Floor.Revision()
	if head < want.head || floor < want.floor {
		return fmt.Errorf("a write is lost: the head and floor were %d and %d, and are %d and %d", want.head, want.floor, head, floor)
	}
	replayed, err := want.replay(ctx, db)
	if err != nil {
		return err
	}
	latest, err := want.list(ctx, db, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if !maps.Equal(replayed, latest) {
		return fmt.Errorf("the history leads to %v, and the list has %v", replayed, latest)
	}
	want.floor = floor
	return checkWholeTransactions(latest, head)
}

// contents is the last put of each live object, by "namespace/name".
type contents map[string]change

func (want *expected) list(ctx context.Context, db database, opts metav1.ListOptions) (contents, error) {
	list, err := db.maps.List(ctx, "", opts)
	if err != nil {
		return nil, err
	}
	found := contents{}
	for _, m := range list.Items {
		if err := want.read(found, m, false); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// replay starts from the list at the floor, and applies every change since.
func (want *expected) replay(ctx context.Context, db database) (contents, error) {
	floor := db.Stats().Floor
	found, err := want.list(ctx, db, metav1.ListOptions{ResourceVersion: floor.String(), ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	if err != nil {
		return nil, err
	}
	rev := floor.Revision()
	for c, err := range db.maps.Changes(ctx, "", floor.String()) {
		if err != nil {
			return nil, err
		}
		rev++
		if changeOf(c.Object, false).Rev != rev {
			return nil, fmt.Errorf("the history lacks revision %d", rev)
		}
		if err := want.read(found, c.Object, c.Type == watch.Deleted); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (want *expected) read(into contents, m *corev1.ConfigMap, deleted bool) error {
	c, key := changeOf(m, deleted), path.Join(m.Namespace, m.Name)
	if !maps.Equal(m.Data, generated(c.Writer, c.Name, c.Step).Data) {
		return fmt.Errorf("%+v has the wrong content", c)
	}
	into[key] = c
	if deleted {
		delete(into, key)
	}
	return want.add(c)
}

// checkWholeTransactions requires exactly the objects and head that the cursors imply.
func checkWholeTransactions(found contents, head int64) error {
	wanted, wantHead := map[string]bool{}, int64(1)
	for key, cursor := range found {
		if cursor.Name != cursorName {
			continue
		}
		wanted[key] = true
		for step := 1; step <= cursor.Step; step++ {
			wanted[path.Join(cursor.Writer, itemName(step))] = true
			wantHead += 2
			if old := deletedAt(step); old != 0 {
				delete(wanted, path.Join(cursor.Writer, itemName(old)))
				wantHead++
			}
		}
	}
	keys, wantKeys := slices.Sorted(maps.Keys(found)), slices.Sorted(maps.Keys(wanted))
	if head != wantHead || !slices.Equal(keys, wantKeys) {
		return fmt.Errorf("half a transaction: revision %d has %v, and the cursors imply %d with %v", head, keys, wantHead, wantKeys)
	}
	return nil
}

// reopenAndVerify opens the harness's database and verifies it.
func (want *expected) reopenAndVerify(ctx context.Context, h *harness) error {
	return h.with(func(db database) error { return want.verify(ctx, db) })
}

// reopenAndWrite also writes to it and opens it once more, as some faults show only then.
func (want *expected) reopenAndWrite(ctx context.Context, h *harness, steps int) error {
	err := h.with(func(db database) error {
		if err := want.verify(ctx, db); err != nil {
			return err
		}
		return db.runSteps(ctx, steps, want)
	})
	if err != nil {
		return err
	}
	return want.reopenAndVerify(ctx, h.readOnly())
}
