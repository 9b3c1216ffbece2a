package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
	"github.com/logbook/logbook/store/internal/addon/access"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/objects"
)

// New returns a mirror that holds what its sources hold. The resource describes
// both what to ask of them and the local collection. It may have no TTL and no
// Admit, as the sources decide what exists.
func New[T codec.Object](db *store.DB, resource store.Resource[T]) (*Mirror[T], error) {
	stored, err := openCollection(db, resource)
	if err != nil {
		return nil, err
	}
	return newMirror(stored, plainMode, stored)
}

// openCollection opens the collection of resource, with a field and an index to select by origin.
func openCollection[T codec.Object](db *store.DB, resource store.Resource[T]) (copies[T], error) {
	if resource.TTL != 0 || resource.Admit != nil {
		return copies[T]{}, fmt.Errorf("the mirror of %q can have no TTL and no Admit, as its sources decide what exists", resource.Name)
	}
	if resource.TTLFunc != nil || len(resource.UniqueFields) > 0 {
		return copies[T]{}, fmt.Errorf("the mirror of %q can have no TTLFunc and no UniqueFields, as its sources decide what exists", resource.Name)
	}
	fields := map[string]func(T) string{nameField: func(obj T) string { return obj.GetAnnotations()[nameAnnotation] }}
	maps.Copy(fields, resource.Fields)
	resource.Fields, resource.IndexedLabels = fields, append(slices.Clone(resource.IndexedLabels), SourceLabel)
	collection, err := store.NewCollection(db, resource)
	if err != nil {
		return copies[T]{}, err
	}
	inside, err := access.Store(db)
	return copies[T]{db, inside, collection}, err
}

// copies is the target of a plain mirror.
type copies[T codec.Object] struct {
	db         *store.DB
	inside     *objects.Store
	collection *store.Collection[T]
}

func (c copies[T]) transact(ctx context.Context, source string, fn func(*store.Tx, writer[T]) error) error {
	return c.db.Transact(ctx, func(tx *store.Tx) error {
		return fn(tx, copyWriter[T]{source, c.collection.In(tx)})
	})
}

func (c copies[T]) present(ctx context.Context, source string) (refs []ref, err error) {
	err = c.each(ctx, source, func(obj T) {
		if o := OriginOf(obj); o.Deleted.IsZero() {
			refs = append(refs, ref{types.NamespacedName{Namespace: obj.GetNamespace(), Name: o.Name}, obj.GetUID()})
		}
	})
	return refs, err
}

// each visits the objects of a source. It goes by their keys, so that it
// decodes no other source's and builds no index.
func (c copies[T]) each(ctx context.Context, source string, visit func(T)) error {
	records, resource, namePrefix := c.inside.Records(), c.collection.Resource(), localName(source, "")
	for r, err := range records.Scan(ctx, mvcc.Scope{Key: resource.KeyPrefix}, "", records.State().Head, 0) {
		if err != nil {
			return err
		}
		if !strings.HasPrefix(path.Base(r.Key), namePrefix) {
			continue
		}
		obj, err := resource.Codec.Decode(r.Value)
		if err != nil {
			return &objects.UnreadableError{Key: r.Key, Rev: r.Rev, Err: err}
		}
		if OriginOf(obj).Source == source {
			visit(obj)
		}
	}
	return nil
}

// errReplaced calls for a list, which deletes the old object before it stores the new.
var errReplaced = errors.New("the source has replaced an object and not said that it deleted the old one")

type copyWriter[T codec.Object] struct {
	source  string
	objects store.TxCollection[T]
}

func (w copyWriter[T]) put(r ref, obj T) error {
	obj.SetName(localName(w.source, r.Name))
	return w.store(obj)
}

// store makes no version and no event if nothing differs.
func (w copyWriter[T]) store(obj T) error {
	current, err := w.objects.Get(obj.GetNamespace(), obj.GetName())
	switch {
	case apierrors.IsNotFound(err):
		_, err = w.objects.Create(obj)
	case err != nil:
	case OriginOf(current).Source != w.source:
		err = apierrors.NewBadRequest(fmt.Sprintf("the name %q is taken by an object that was not mirrored", obj.GetName()))
	case obj.GetUID() != "" && obj.GetUID() != current.GetUID():
		err = errReplaced
	default:
		_, err = w.objects.Update(obj)
	}
	return err
}

func (w copyWriter[T]) remove(r ref) error {
	obj, found, err := w.find(r.Namespace, localName(w.source, r.Name))
	if found {
		_, err = w.objects.Delete(obj.GetNamespace(), obj.GetName(), nil)
	}
	return err
}

// find returns the source's object of a local name.
func (w copyWriter[T]) find(namespace, name string) (obj T, found bool, err error) {
	obj, err = w.objects.Get(namespace, name)
	if apierrors.IsNotFound(err) {
		return obj, false, nil
	}
	return obj, err == nil && OriginOf(obj).Source == w.source, err
}
