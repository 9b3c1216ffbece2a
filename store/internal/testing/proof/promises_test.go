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

// promises is what a database has told its writers and readers of the workload.
type promises struct {
	head, floor int64 // neither may go back
	facts       map[int64]fact
}

func newPromises() *promises {
	return &promises{facts: map[int64]fact{}}
}

func (p *promises) clone() *promises {
	return &promises{p.head, p.floor, maps.Clone(p.facts)}
}

func (p *promises) add(facts ...fact) error {
	for _, f := range facts {
		if known, ok := p.facts[f.Rev]; ok && known != f {
			return fmt.Errorf("a revision was reused: it was %+v, and is %+v", known, f)
		}
		p.facts[f.Rev], p.head = f, max(p.head, f.Rev)
	}
	return nil
}

// verify reads all that db holds, which then counts as promised too.
func (p *promises) verify(ctx context.Context, db database) error {
	stats := db.Stats()
	head, floor := stats.Revision.Revision(), stats.Floor.Revision()
	if head < p.head || floor < p.floor {
		return fmt.Errorf("a write is lost: the head and floor were %d and %d, and are %d and %d", p.head, p.floor, head, floor)
	}
	replayed, err := p.replay(ctx, db)
	if err != nil {
		return err
	}
	latest, err := p.list(ctx, db, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if !maps.Equal(replayed, latest) {
		return fmt.Errorf("the history leads to %v, and the list has %v", replayed, latest)
	}
	p.floor = floor
	return checkWholeSteps(latest, head)
}

// contents is the last put of each live object, by "namespace/name".
type contents map[string]fact

func (p *promises) list(ctx context.Context, db database, opts metav1.ListOptions) (contents, error) {
	list, err := db.maps.List(ctx, "", opts)
	if err != nil {
		return nil, err
	}
	found := contents{}
	for _, m := range list.Items {
		if err := p.read(found, m, false); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// replay starts from the list at the floor, and applies every change since.
func (p *promises) replay(ctx context.Context, db database) (contents, error) {
	floor := db.Stats().Floor
	found, err := p.list(ctx, db, metav1.ListOptions{ResourceVersion: floor.String(), ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	if err != nil {
		return nil, err
	}
	rev := floor.Revision()
	for change, err := range db.maps.Changes(ctx, "", floor.String()) {
		if err != nil {
			return nil, err
		}
		if rev++; factOf(change.Object, false).Rev != rev {
			return nil, fmt.Errorf("the history lacks revision %d", rev)
		}
		if err := p.read(found, change.Object, change.Type == watch.Deleted); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (p *promises) read(into contents, m *corev1.ConfigMap, deleted bool) error {
	f, key := factOf(m, deleted), path.Join(m.Namespace, m.Name)
	if !maps.Equal(m.Data, generated(f.Writer, f.Name, f.Step).Data) {
		return fmt.Errorf("%+v has the wrong content", f)
	}
	if into[key] = f; deleted {
		delete(into, key)
	}
	return p.add(f)
}

// checkWholeSteps requires the very objects and head that the cursors imply.
func checkWholeSteps(found contents, head int64) error {
	want, wantHead := map[string]bool{}, int64(1)
	for key, cursor := range found {
		if cursor.Name != cursorName {
			continue
		}
		want[key] = true
		for step := 1; step <= cursor.Step; step++ {
			want[path.Join(cursor.Writer, itemName(step))] = true
			wantHead += 2
			if old := doomedAt(step); old != 0 {
				delete(want, path.Join(cursor.Writer, itemName(old)))
				wantHead++
			}
		}
	}
	keys, wantKeys := slices.Sorted(maps.Keys(found)), slices.Sorted(maps.Keys(want))
	if head != wantHead || !slices.Equal(keys, wantKeys) {
		return fmt.Errorf("half a transaction: revision %d has %v, and the cursors imply %d with %v", head, keys, wantHead, wantKeys)
	}
	return nil
}

// keptBy opens the rig's database and verifies it.
func (p *promises) keptBy(ctx context.Context, r *rig) error {
	return r.with(func(db database) error { return p.verify(ctx, db) })
}

// outlivedBy also writes on, and opens it once more, for a fault that shows only then.
func (p *promises) outlivedBy(ctx context.Context, r *rig, steps int) error {
	err := r.with(func(db database) error {
		if err := p.verify(ctx, db); err != nil {
			return err
		}
		return db.advance(ctx, steps, p)
	})
	if err != nil {
		return err
	}
	return p.keptBy(ctx, r.readOnly())
}
