package apistorage

import (
	"bytes"
	"io"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/logbook/logbook/store/internal/objects"
)

// encodeFunc is a watch handler's. It may alter the object.
type encodeFunc = func(runtime.Object, io.Writer) error

// sharedObject is an object that many watchers send, and that is serialised once for all of them.
// Its methods write a serialisation in one call, as a framer makes a frame of each.
type sharedObject struct {
	object runtime.Object
	meta   metav1.Object

	// The serialisations of an initial event stay with the store's decoded object, for later streaming lists.
	kept *objects.Encodings

	// Those of a change are wanted only for a moment, so they are kept here, whole.
	mu   sync.Mutex
	byID map[runtime.Identifier]func() ([]byte, error)
}

func (o *sharedObject) writeChange(id runtime.Identifier, encode encodeFunc, w io.Writer) error {
	data, err := o.serialiser(id, encode)()
	if err != nil {
		// The error may be specific to the first watcher, such as the end of its request.
		return encode(o.object.DeepCopyObject(), w)
	}
	if splicer, ok := w.(runtime.Splice); ok {
		splicer.Splice(data)
		return nil
	}
	_, err = w.Write(data)
	return err
}

// serialiser returns the function that gives one serialisation, and makes it on the first call.
func (o *sharedObject) serialiser(id runtime.Identifier, encode encodeFunc) func() ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if o.byID[id] == nil {
		if o.byID == nil {
			o.byID = map[runtime.Identifier]func() ([]byte, error){}
		}
		o.byID[id] = sync.OnceValues(func() ([]byte, error) {
			var data bytes.Buffer
			err := encode(o.object.DeepCopyObject(), &data)
			return data.Bytes(), err
		})
	}
	return o.byID[id]
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (o *sharedObject) writeInitial(id runtime.Identifier, encode encodeFunc, w io.Writer) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()

	data, found := o.kept.Append(buffer.AvailableBuffer(), id)
	if !found {
		if err := encode(o.object.DeepCopyObject(), buffer); err != nil {
			return err
		}
		data = buffer.Bytes()
		if !strings.Contains(string(id), "Kind=Table") { // which shows ages, and so goes out of date
			o.kept.Offer(id, data)
		}
	}
	if len(data) > buffer.Cap() {
		buffer.Grow(len(data)) // for the next object
	}
	_, err := w.Write(data)
	return err
}
