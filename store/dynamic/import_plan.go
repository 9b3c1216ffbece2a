package dynamic

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// plan returns one operation for each object, in the order of their last entries.
func (im *importer) plan(ctx context.Context) ([]mvcc.Op, error) {
	last := make(map[string]*item, len(im.items))
	for _, it := range im.items {
		names := &metav1.ObjectMeta{Namespace: im.namespaceOf(it), Name: it.name}
		if err := it.batch.resource.description().CheckNames(names); err != nil {
			return nil, it.fault(err)
		}
		last[im.keyOf(it)] = it
	}
	im.report.Superseded = int64(len(im.items) - len(last))

	ops := make([]mvcc.Op, 0, len(last))
	for _, it := range im.items {
		key := im.keyOf(it)
		if last[key] != it {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		current := im.records.Peek(key)
		action, err := im.decide(it, current)
		if err != nil {
			return nil, it.fault(err)
		}
		op := mvcc.Op{Action: action, Key: key, Expect: current.Revision()}
		if action == mvcc.Put {
			op.Value, op.Expiry = it.data, im.deadline()
		}
		ops = append(ops, op)
	}
	return ops, nil
}

func (im *importer) deadline() int64 {
	if im.options.TTL == 0 {
		return 0
	}
	return im.tasks.Now().Add(im.options.TTL).UnixMicro()
}

func (im *importer) namespaceOf(it *item) string {
	if it.batch.resource.ClusterScoped {
		return it.namespace
	}
	return cmp.Or(it.namespace, im.options.Namespace)
}

func (im *importer) keyOf(it *item) string {
	return it.batch.resource.key(im.namespaceOf(it), it.name)
}

// decide says what to do with an item, given the record at its key or nil, and counts it.
func (im *importer) decide(it *item, current *record.Record) (mvcc.Action, error) {
	var stored *unstructured.Unstructured
	if current != nil {
		stored, _ = decode(current.Value) // an unreadable object differs, and can be replaced
	}
	if err := im.complete(it, stored); err != nil {
		return 0, err
	}
	switch {
	case current == nil && it.deleted:
		im.report.Gone++
		return mvcc.Check, nil
	case current == nil:
		im.report.Created++
		return mvcc.Put, im.checkVersion(it)
	case !it.deleted && isSame(it.data, stored):
		im.report.Unchanged++
		return mvcc.Check, nil
	case !im.options.Replace:
		return 0, apierrors.NewConflict(it.batch.resource.groupResource(), it.name,
			errors.New("it is already stored, and the import would change or delete it"))
	case it.deleted:
		im.report.Deleted++
		return mvcc.Delete, nil
	}
	im.report.Replaced++
	return mvcc.Put, im.checkVersion(it)
}

// complete gives an item the namespace, UID and creation time that it lacks.
func (im *importer) complete(it *item, stored *unstructured.Unstructured) error {
	if it.identified && it.namespace == im.namespaceOf(it) {
		return nil
	}
	obj, err := decode(it.data)
	if err != nil {
		return err
	}
	if stored == nil {
		stored = &unstructured.Unstructured{}
	}
	obj.SetNamespace(im.namespaceOf(it))
	obj.SetUID(cmp.Or(obj.GetUID(), stored.GetUID(), uuid.NewUUID()))
	obj.SetCreationTimestamp(cmp.Or(obj.GetCreationTimestamp(), stored.GetCreationTimestamp(), metav1.NewTime(im.tasks.Now())))
	it.data, err = encode(obj)
	return err
}

// isSame compares as JSON, whatever format the stored object has.
func isSame(data []byte, stored *unstructured.Unstructured) bool {
	if stored == nil {
		return false
	}
	storedData, err := encode(stored)
	return err == nil && bytes.Equal(data, storedData)
}
