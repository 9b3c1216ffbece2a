package apistorage

import (
	"bytes"
	"io"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// cacheable is the object of one watcher's event. It shares the object and its
// serialisations with the other watchers, until someone asks for a mutable part
// of it; from then on it has a copy of its own.
type cacheable struct {
	shared *serialisations
	own    runtime.Object
}

var (
	_ runtime.CacheableObject = (*cacheable)(nil)
	_ metav1.Object           = (*cacheable)(nil)
)

type serialisations struct {
	object runtime.Object

	mu   sync.Mutex
	byID map[runtime.Identifier]func() ([]byte, error)
}

func newCacheable(shared runtime.Object) runtime.Object {
	return &cacheable{shared: &serialisations{object: shared}}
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
	data, err := c.shared.get(id, encode)()
	if err != nil {
		// The error may be specific to the first watcher, such as the end of its request.
		return encode(c.GetObject(), w)
	}
	if splicer, ok := w.(runtime.Splice); ok {
		splicer.Splice(data)
		return nil
	}
	_, err = w.Write(data)
	return err
}

// get returns the function that gives one serialisation, and makes it on the first call.
func (s *serialisations) get(id runtime.Identifier, encode func(runtime.Object, io.Writer) error) func() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.byID[id] == nil {
		if s.byID == nil {
			s.byID = map[runtime.Identifier]func() ([]byte, error){}
		}
		s.byID[id] = sync.OnceValues(func() ([]byte, error) {
			var data bytes.Buffer
			err := encode(s.object.DeepCopyObject(), &data)
			return data.Bytes(), err
		})
	}
	return s.byID[id]
}
