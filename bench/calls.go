package bench

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// The calls of a storage that workloads are made of. Each checks its answer.

func (t *trial) create(i int, ttlSeconds uint64) error {
	obj, out := t.Kind.object(i), t.Kind.empty()
	if err := t.storage.Create(t.ctx, t.Kind.key(obj), obj, out, ttlSeconds); err != nil {
		return err
	}
	if out.GetName() != obj.GetName() || out.GetResourceVersion() == "" {
		return fmt.Errorf("creating %q gave %q at version %q", obj.GetName(), out.GetName(), out.GetResourceVersion())
	}
	return nil
}

func (t *trial) createRange(first, end, writers int) error {
	return t.inParallel(writers, func(worker int) (err error) {
		for i := first + worker; i < end && err == nil; i += writers {
			err = t.create(i, 0)
		}
		return err
	})
}

// update raises the object's generation, so that lost updates can be counted.
func (t *trial) update(i int) error {
	var want int64
	out := t.Kind.empty()
	err := t.storage.GuaranteedUpdate(t.ctx, t.Kind.keyOf(i), out, false, nil, func(obj runtime.Object, _ storage.ResponseMeta) (runtime.Object, *uint64, error) {
		want = obj.(metav1.Object).GetGeneration() + 1
		obj.(metav1.Object).SetGeneration(want)
		return obj, nil, nil
	}, nil)
	if err == nil && out.GetGeneration() != want {
		return fmt.Errorf("an update to generation %d gave %d", want, out.GetGeneration())
	}
	return err
}

func (t *trial) get(key string) error {
	out := t.Kind.empty()
	err := t.storage.Get(t.ctx, key, storage.GetOptions{}, out)
	if err == nil && (out.GetName() == "" || !strings.HasSuffix(key, out.GetName())) {
		return fmt.Errorf("a Get of %q gave %q", key, out.GetName())
	}
	return err
}

func (t *trial) listOptions() storage.ListOptions {
	return storage.ListOptions{Recursive: true, Predicate: storage.SelectionPredicate{
		Label: labels.Everything(), Field: fields.Everything(), GetAttrs: t.Kind.attributes, IndexFields: []string{t.Kind.Field},
	}}
}

// list is a storage's answer.
type list struct {
	runtime.Object
	metav1.ListInterface
}

func (l list) len() int {
	return meta.LenList(l.Object)
}

// items points into the list.
func (l list) items() (items []metav1.Object) {
	_ = meta.EachListItem(l.Object, func(obj runtime.Object) error { // Kind.check has seen that it has items
		items = append(items, obj.(metav1.Object))
		return nil
	})
	return items
}

func (l list) generations() (sum int) {
	for _, item := range l.items() {
		sum += int(item.GetGeneration())
	}
	return sum
}

func (t *trial) list(namespace string, options storage.ListOptions) (list, error) {
	out := t.Kind.List.DeepCopyObject()
	return list{out, out.(metav1.ListInterface)}, t.storage.GetList(t.ctx, t.Kind.prefix(namespace), options, out)
}

func (t *trial) listExpecting(size int, namespace string, options storage.ListOptions) (list, error) {
	l, err := t.list(namespace, options)
	if err == nil && l.len() != size {
		err = fmt.Errorf("a list had %d items where %d were due", l.len(), size)
	}
	return l, err
}

// version returns the storage's current one, as a client would get it.
func (t *trial) version() (string, error) {
	l, err := t.list("none", t.listOptions())
	return l.GetResourceVersion(), err
}

const pageSize = 500

// pager reads all the objects again and again, a page at a time.
type pager struct {
	*trial
	// The bounds on how many objects a whole list has.
	minObjects, maxObjects int

	seen           int
	last           string // key
	version, token string
}

func (p *pager) next() error {
	options := p.listOptions()
	options.Predicate.Limit, options.Predicate.Continue = pageSize, p.token
	if p.token == "" {
		p.seen, p.last = 0, ""
	}
	page, err := p.list("", options)
	if err != nil {
		p.token = ""
		return err
	}
	items := page.items()
	p.seen += len(items)
	switch {
	case p.token != "" && page.GetResourceVersion() != p.version:
		return fmt.Errorf("a list at version %s went on at %s", p.version, page.GetResourceVersion())
	case page.GetContinue() != "" && len(items) != pageSize:
		return fmt.Errorf("a page had %d items where %d were due", len(items), pageSize)
	case len(items) > 0 && p.Kind.key(items[0]) <= p.last:
		return fmt.Errorf("a page began with %q, after one that ended with %q", p.Kind.key(items[0]), p.last)
	case p.seen > p.maxObjects || page.GetContinue() == "" && p.seen < p.minObjects:
		return fmt.Errorf("the pages of a list had %d items where %d were due", p.seen, p.minObjects)
	case len(items) > 0:
		p.last = p.Kind.key(items[len(items)-1])
	}
	p.version, p.token = page.GetResourceVersion(), page.GetContinue()
	return nil
}

// expectObjects counts them in pages.
func (t *trial) expectObjects(count int) error {
	p := &pager{trial: t, minObjects: count, maxObjects: count}
	for {
		if err := p.next(); err != nil || p.token == "" {
			return err
		}
	}
}
