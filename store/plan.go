package store

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/rv"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/objects"
)

// A plan turns one call into a write: it reads the current object, applies the
// rules of the call, and encodes the result. It runs again after a conflict.

// reader gives a plan the current records, so that the same rules serve a lone
// write and a transaction.
type reader interface {
	Context() context.Context
	// Read returns the record at a key, or nil.
	Read(key string) (*record.Record, error)
}

func (c *Collection[T]) planCreate(read reader, obj T) (objects.Write, error) {
	obj, err := shallowCopy(obj)
	if err != nil {
		return objects.Write{}, err
	}
	if version := obj.GetResourceVersion(); version != "" {
		return objects.Write{}, apierrors.NewInternalError(fmt.Errorf(
			"resourceVersion should not be set on objects to be created: %q has %.64q; clear it, or call Update", obj.GetName(), version))
	}
	key, err := c.newKey(read, obj)
	if err != nil {
		return objects.Write{}, err
	}
	if obj.GetUID() == "" {
		obj.SetUID(uuid.NewUUID())
	}
	if obj.GetCreationTimestamp().Time.IsZero() {
		now, err := c.store.Tasks().ReadClock()
		if err != nil {
			return objects.Write{}, err
		}
		obj.SetCreationTimestamp(metav1.NewTime(now))
	}
	return c.planPut(read.Context(), key, nil, obj)
}

// newKey returns the key of a new object, naming it if it asks for that.
func (c *Collection[T]) newKey(read reader, obj T) (string, error) {
	const tries, maxBase, suffixLength = 8, 58, 5 // as kube-apiserver has them
	base := obj.GetGenerateName()
	generate := obj.GetName() == "" && base != ""
	if len(base) > maxBase {
		base = strings.ToValidUTF8(base[:maxBase], "")
	}
	for try := 1; ; try++ {
		if generate {
			obj.SetName(base + rand.String(suffixLength))
		}
		key, err := c.keyOf(obj)
		if err != nil {
			return "", err
		}
		taken, err := read.Read(key)
		if taken == nil {
			return key, err
		}
		if !generate || try == tries {
			return "", apierrors.NewAlreadyExists(c.groupResource(), obj.GetName())
		}
	}
}

func (c *Collection[T]) planUpdate(read reader, obj T) (objects.Write, error) {
	obj, err := shallowCopy(obj)
	if err != nil {
		return objects.Write{}, err
	}
	if _, err := c.keyOf(obj); err != nil {
		return objects.Write{}, err
	}
	r, current, err := c.readExisting(read, obj.GetNamespace(), obj.GetName())
	if err != nil {
		return objects.Write{}, err
	}
	return c.planReplace(read, r, identityOf(current), obj)
}

func (c *Collection[T]) planModify(read reader, namespace, name string, change func(T) error) (objects.Write, error) {
	if change == nil {
		return objects.Write{}, apierrors.NewBadRequest("Modify needs a function, not nil")
	}
	return c.planEdit(read, namespace, name, func(obj T) (T, error) { return obj, change(obj) })
}

// planEdit stores what edit makes of a private copy of the current object.
func (c *Collection[T]) planEdit(read reader, namespace, name string, edit func(T) (T, error)) (objects.Write, error) {
	r, obj, err := c.readExisting(read, namespace, name)
	if err != nil {
		return objects.Write{}, err
	}
	before := identityOf(obj)
	obj, err = edit(obj)
	if err != nil {
		return objects.Write{}, err
	}
	if obj.GetNamespace() != namespace || obj.GetName() != name {
		return objects.Write{}, apierrors.NewBadRequest(fmt.Sprintf(
			"a change cannot move %q to %q: create the one and delete the other", r.Key, c.joinKey(obj.GetNamespace(), obj.GetName())))
	}
	return c.planReplace(read, r, before, obj)
}

func (c *Collection[T]) planReplace(read reader, r *record.Record, before identity, obj T) (objects.Write, error) {
	version, err := rv.Parse(obj.GetResourceVersion())
	if err != nil {
		return objects.Write{}, err
	}
	var given metav1.Preconditions
	if !version.IsZero() {
		given.ResourceVersion = new(version.String())
	}
	if uid := obj.GetUID(); uid != "" {
		given.UID = &uid
	}
	if err := c.checkPreconditions(&given, before); err != nil {
		return objects.Write{}, err
	}
	obj.SetUID(before.uid)
	obj.SetCreationTimestamp(before.created)
	return c.planPut(read.Context(), r.Key, r, obj)
}

func (c *Collection[T]) planPut(ctx context.Context, key string, current *record.Record, obj T) (w objects.Write, err error) {
	if c.resource.Admit != nil {
		obj, err = c.admit(ctx, key, current, obj)
		if err != nil {
			return w, err
		}
	}
	return c.handle.PlanPut(ctx, key, current, obj, c.ttlOf(obj))
}

// ttlOf returns 0 for an object that is not to expire.
func (c *Collection[T]) ttlOf(obj T) time.Duration {
	if c.resource.TTLFunc == nil {
		return c.resource.TTL
	}
	ttl := c.resource.TTLFunc(obj)
	if ttl < 0 {
		return time.Nanosecond
	}
	return ttl
}

func (c *Collection[T]) admit(ctx context.Context, key string, current *record.Record, obj T) (T, error) {
	var old T
	if current != nil {
		stored, err := c.handle.PrivateCopy(ctx, current)
		if err != nil {
			return obj, err
		}
		old = stored.(T)
	}
	obj, err := c.resource.Admit(obj, old)
	if err == nil && (reflect.ValueOf(obj).IsNil() || c.joinKey(obj.GetNamespace(), obj.GetName()) != key) {
		err = apierrors.NewInternalError(fmt.Errorf("the Admit function returned no object, or another than %q", key))
	}
	return obj, err
}

func (c *Collection[T]) planDelete(read reader, namespace, name string, preconditions *metav1.Preconditions) (objects.Write, error) {
	r, last, err := c.readExisting(read, namespace, name)
	if err != nil {
		return objects.Write{}, err
	}
	if err := c.checkPreconditions(preconditions, identityOf(last)); err != nil {
		return objects.Write{}, err
	}
	return objects.PlanDelete(r, last), nil
}

// readExisting returns a record and a private copy of its object, or a 404.
func (c *Collection[T]) readExisting(read reader, namespace, name string) (_ *record.Record, none T, err error) {
	key, err := c.key(namespace, name)
	if err != nil {
		return nil, none, err
	}
	r, err := read.Read(key)
	if err != nil {
		return nil, none, err
	}
	if r == nil {
		return nil, none, c.notFound(name)
	}
	obj, err := c.handle.PrivateCopy(read.Context(), r)
	if err != nil {
		return nil, none, err
	}
	return r, obj.(T), nil
}

// identity is the part of a stored object that no update can set.
type identity struct {
	name, version string
	uid           types.UID
	created       metav1.Time
}

func identityOf(obj metav1.Object) identity {
	return identity{obj.GetName(), obj.GetResourceVersion(), obj.GetUID(), obj.GetCreationTimestamp()}
}

func (c *Collection[T]) checkPreconditions(want *metav1.Preconditions, have identity) error {
	switch {
	case want == nil:
	case want.UID != nil && *want.UID != have.uid:
		return apierrors.NewConflict(c.groupResource(), have.name, fmt.Errorf(
			"its UID is %q, not %.64q; it may have been deleted and created again", have.uid, *want.UID))
	case want.ResourceVersion != nil && *want.ResourceVersion != "" && have.version == "":
		return apierrors.NewConflict(c.groupResource(), have.name, errors.New(
			"the transaction has changed it since it had that resourceVersion; go on from the object that the last write returned"))
	case want.ResourceVersion != nil && *want.ResourceVersion != have.version:
		return apierrors.NewConflict(c.groupResource(), have.name, fmt.Errorf(
			"the object has been modified; its resourceVersion is %q, not %.64q; get it and try again", have.version, *want.ResourceVersion))
	}
	return nil
}

// shallowCopy returns a copy of the caller's object, which shares all but its metadata with obj. So change only that.
func shallowCopy[T codec.Object](obj T) (T, error) {
	if reflect.ValueOf(obj).IsNil() {
		return obj, apierrors.NewBadRequest(fmt.Sprintf("the object is a nil %T", obj))
	}
	return codec.WithOwnMeta(obj), nil
}
