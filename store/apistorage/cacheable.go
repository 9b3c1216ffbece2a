package apistorage

import (
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/objects"
)

// cacheable is the object of one watcher's event. It shares the object and its
// serialisations with the other watchers, until someone asks for a mutable part
// of it; from then on it has a copy of its own.
type cacheable struct {
	shared *sharedObject
	own    runtime.Object
}

var (
	_ runtime.CacheableObject = (*cacheable)(nil)
	_ metav1.Object           = (*cacheable)(nil)
)

func newCacheable(shared runtime.Object) runtime.Object {
	return &cacheable{shared: &sharedObject{object: shared, meta: metaOf(shared)}}
}

func newInitialCacheable(shared runtime.Object, encodings objects.Encodings) runtime.Object {
	return &cacheable{shared: &sharedObject{object: shared, meta: metaOf(shared), kept: &encodings}}
}

func (c *cacheable) current() runtime.Object {
	if c.own != nil {
		return c.own
	}
	return c.shared.object
}

func (c *cacheable) mutable() runtime.Object {
	if c.own == nil {
		c.own = c.GetObject()
	}
	return c.own
}

func (c *cacheable) GetObject() runtime.Object {
	return c.current().DeepCopyObject()
}

func (c *cacheable) DeepCopyObject() runtime.Object {
	if c.own != nil {
		return &cacheable{own: c.GetObject()}
	}
	return &cacheable{shared: c.shared}
}

func (c *cacheable) GetObjectKind() schema.ObjectKind {
	return c.mutable().GetObjectKind()
}

func (c *cacheable) CacheEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error, w io.Writer) error {
	if c.own != nil {
		return encode(c.GetObject(), w)
	}
	if c.shared.kept != nil {
		return c.shared.writeInitial(id, encode, w)
	}
	return c.shared.writeChange(id, encode, w)
}
