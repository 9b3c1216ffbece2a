package dynamic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
)

// plan returns one operation for each object, in the order of their last entries.
func (im *importer) plan(ctx context.Context) ([]mvcc.Op, error) {
	last, err := im.assignKeys()
	if err != nil {
		return nil, err
	}
	im.report.Superseded = int64(len(im.staged) - len(last))

	ops := make([]mvcc.Op, 0, len(last))
	for _, o := range im.staged {
		if last[o.key] != o {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		current, m := im.records.Peek(o.key), im.moves[o.key]
		if m != nil {
			current = &record.Record{Value: m.value}
		}
		action, err := im.decide(o, current)
		if err != nil {
			return nil, o.wrap(err)
		}
		op := mvcc.Op{Action: action, Key: o.key, Expect: current.Revision()}
		if action == mvcc.Put {
			op.Value, op.Expiry = o.data, im.deadline()
		}
		switch {
		case m == nil:
			ops = append(ops, op)
		case action != mvcc.Check:
			m.value, m.expiry = op.Value, op.Expiry
		}
	}
	im.staged = nil // the commit needs the memory
	return append(ops, im.moveOps()...), nil
}

// assignKeys gives each object its key, and returns the last object that has each.
func (im *importer) assignKeys() (map[string]*stagedObject, error) {
	last := make(map[string]*stagedObject, len(im.staged))
	for _, o := range im.staged {
		if o.name != "" {
			o.key = o.kind.resource.key(im.namespaceOf(o), o.name)
			last[o.key] = o
		}
	}
	for _, o := range im.staged {
		if o.name == "" {
			im.generateName(o, last)
			last[o.key] = o
		}
		names := &metav1.ObjectMeta{Namespace: im.namespaceOf(o), Name: o.name}
		if err := o.kind.resource.description().CheckNames(names); err != nil {
			return nil, o.wrap(err)
		}
	}
	return last, nil
}

// generateName gives o a name as an apiserver would, and one that no other object has.
func (im *importer) generateName(o *stagedObject, taken map[string]*stagedObject) {
	const longestPrefix, suffixLength = 58, 5
	for o.key == "" || taken[o.key] != nil || im.moves[o.key] != nil || im.records.Peek(o.key) != nil {
		o.name = o.generateName[:min(len(o.generateName), longestPrefix)] + rand.String(suffixLength)
		o.key = o.kind.resource.key(im.namespaceOf(o), o.name)
	}
	o.hasIdentity = false
}

func (im *importer) deadline() int64 {
	if im.options.TTL == 0 {
		return 0
	}
	return im.tasks.Now().Add(im.options.TTL).UnixMicro()
}

func (im *importer) namespaceOf(o *stagedObject) string {
	if !o.kind.resource.ClusterScoped {
		return cmp.Or(o.namespace, im.options.Namespace)
	}
	if names, isKnown := im.knownNames(o.kind.GroupKind); isKnown && !names.Namespaced {
		return ""
	}
	return o.namespace // the scope may be a wrong guess, so a namespace is refused and not dropped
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

// checkVersion keeps out an object that would fail every typed list of its resource.
// Only an apiserver converts, so another version needs a CRD that lists it.
func (im *importer) checkVersion(o *stagedObject) error {
	k, r := o.kind, o.kind.resource
	if r.Version != "" && r.Version != o.version && !slices.Contains(im.defined[k.GroupKind].versions, o.version) {
		return badRequest("it is of version %s, and the database keeps %v as %s: save it as that", o.version, r, r.Version)
	}
	k.firstWritten = cmp.Or(k.firstWritten, o)
	_, isNew := im.added[r.KeyPrefix]
	_, isBuiltIn := builtins()[k.GroupKind]
	if first := k.firstWritten; isNew && isBuiltIn && first.version != o.version {
		return badRequest("it is of %s, and %q at %s is of %s: save all %v as one version",
			k.WithVersion(o.version).GroupVersion(), first.name, first.position, k.WithVersion(first.version).GroupVersion(), r)
	}
	return nil
}

// fillMetadata gives an object the name, namespace, UID and creation time that it lacks.
func (im *importer) fillMetadata(o *stagedObject, stored *unstructured.Unstructured) error {
	if o.hasIdentity && o.namespace == im.namespaceOf(o) {
		return nil
	}
	obj, err := decode(o.data)
	if err != nil {
		return err
	}
	if stored == nil {
		stored = &unstructured.Unstructured{}
	}
	obj.SetName(o.name)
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
