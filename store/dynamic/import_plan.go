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
	last := make(map[string]*stagedObject, len(im.staged))
	for _, o := range im.staged {
		names := &metav1.ObjectMeta{Namespace: im.namespaceOf(o), Name: o.name}
		if err := o.kind.resource.description().CheckNames(names); err != nil {
			return nil, o.wrap(err)
		}
		last[im.keyOf(o)] = o
	}
	im.report.Superseded = int64(len(im.staged) - len(last))

	ops := make([]mvcc.Op, 0, len(last))
	for _, o := range im.staged {
		key := im.keyOf(o)
		if last[key] != o {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		current := im.records.Peek(key)
		action, err := im.decide(o, current)
		if err != nil {
			return nil, o.wrap(err)
		}
		op := mvcc.Op{Action: action, Key: key, Expect: current.Revision()}
		if action == mvcc.Put {
			op.Value, op.Expiry = o.data, im.deadline()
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

func (im *importer) namespaceOf(o *stagedObject) string {
	if o.kind.resource.ClusterScoped {
		return o.namespace
	}
	return cmp.Or(o.namespace, im.options.Namespace)
}

func (im *importer) keyOf(o *stagedObject) string {
	return o.kind.resource.key(im.namespaceOf(o), o.name)
}

// decide says what to do with an object, given the record at its key or nil, and counts it.
func (im *importer) decide(o *stagedObject, current *record.Record) (mvcc.Action, error) {
	var stored *unstructured.Unstructured
	if current != nil {
		stored, _ = decode(current.Value) // an unreadable object differs, and can be replaced
	}
	if err := im.fillMetadata(o, stored); err != nil {
		return 0, err
	}
	switch {
	case current == nil && o.deleted:
		im.report.Gone++
		return mvcc.Check, nil
	case current == nil:
		im.report.Created++
		return mvcc.Put, im.checkVersion(o)
	case !o.deleted && isSame(o.data, stored):
		im.report.Unchanged++
		return mvcc.Check, nil
	case !im.options.Replace:
		return 0, apierrors.NewConflict(o.kind.resource.groupResource(), o.name,
			errors.New("it is already stored, and the import would change or delete it"))
	case o.deleted:
		im.report.Deleted++
		return mvcc.Delete, nil
	}
	im.report.Replaced++
	return mvcc.Put, im.checkVersion(o)
}

// fillMetadata gives an object the namespace, UID and creation time that it lacks.
func (im *importer) fillMetadata(o *stagedObject, stored *unstructured.Unstructured) error {
	if o.hasUIDAndTime && o.namespace == im.namespaceOf(o) {
		return nil
	}
	obj, err := decode(o.data)
	if err != nil {
		return err
	}
	if stored == nil {
		stored = &unstructured.Unstructured{}
	}
	obj.SetNamespace(im.namespaceOf(o))
	obj.SetUID(cmp.Or(obj.GetUID(), stored.GetUID(), uuid.NewUUID()))
	obj.SetCreationTimestamp(cmp.Or(obj.GetCreationTimestamp(), stored.GetCreationTimestamp(), metav1.NewTime(im.tasks.Now())))
	o.data, err = encode(obj)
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
