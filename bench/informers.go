package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
)

// informers times the start of many informers, a few at a time, each with a streaming list.
func informers(t *trial) error {
	const count, atOnce = 20, 4
	t.row = fmt.Sprint("StreamingLists/informers=", count)
	before := heap()
	objects, err := t.openWithSome()
	if err == nil {
		_, err = t.version() // which waits for a cache to have it all
	}
	if err != nil {
		return err
	}
	began := time.Now()
	err = t.inParallel(atOnce, func(int) (err error) {
		for n := 0; n < count/atOnce && err == nil; n++ {
			err = t.streamList(objects)
		}
		return err
	})
	if err == nil {
		t.reportTime(t.row, time.Since(began))
		t.report("Heap/after=informers", (heap()-before)/float64(objects), "B/object")
	}
	return err
}

// streamList receives and encodes the initial events of a watch.
func (t *trial) streamList(objects int) error {
	const checkEvery = 1000 // as decoding is the client's work
	options := t.listOptions()
	options.SendInitialEvents, options.ResourceVersionMatch = new(true), metav1.ResourceVersionMatchNotOlderThan
	options.Predicate.AllowWatchBookmarks = true
	w, err := t.storage.Watch(request.WithRequestInfo(t.ctx, &request.RequestInfo{Verb: "watch"}), t.Kind.prefix(""), options)
	if err != nil {
		return err
	}
	defer w.Stop()

	encoder, received := newEventEncoder(t.Kind.Codec), 0
	for event := range w.ResultChan() {
		switch {
		case event.Type == watch.Error:
			return fmt.Errorf("a streaming list failed: %w", apierrors.FromObject(event.Object))
		case event.Type == watch.Bookmark && received != objects:
			return fmt.Errorf("a streaming list had %d objects where %d were due", received, objects)
		case event.Type == watch.Bookmark:
			return nil
		}
		frame, err := encoder.encode(event)
		if err == nil && received%checkEvery == 0 {
			err = t.checkFrame(frame, event)
		}
		if err != nil {
			return err
		}
		received++
	}
	return errors.New("a streaming list ended before its bookmark")
}

func (t *trial) checkFrame(frame []byte, event watch.Event) error {
	var envelope metav1.WatchEvent
	got, want := t.Kind.empty(), event.Object.(metav1.Object)
	if err := errors.Join(envelope.Unmarshal(frame), runtime.DecodeInto(t.Kind.Codec, envelope.Object.Raw, got)); err != nil {
		return fmt.Errorf("an encoded event cannot be read: %w", err)
	}
	if got.GetName() != want.GetName() || got.GetResourceVersion() != want.GetResourceVersion() {
		return fmt.Errorf("%q at version %s was encoded as %q at %s", want.GetName(), want.GetResourceVersion(), got.GetName(), got.GetResourceVersion())
	}
	return nil
}

// eventEncoder takes the steps that k8s.io/apiserver's watch handler takes for a
// protobuf client, with buffers that it reuses. The handler's own is not exported.
type eventEncoder struct {
	objects, envelopes runtime.Encoder
	object, frame      bytes.Buffer
}

func newEventEncoder(objects runtime.Encoder) *eventEncoder {
	if reusing, ok := objects.(runtime.EncoderWithAllocator); ok {
		objects = runtime.NewEncoderWithAllocator(reusing, &runtime.Allocator{})
	}
	envelopes := protobuf.NewRawSerializer(clientscheme.Scheme, clientscheme.Scheme)
	return &eventEncoder{objects: objects, envelopes: runtime.NewEncoderWithAllocator(envelopes, &runtime.Allocator{})}
}

// encode returns bytes that are valid until the next call.
func (e *eventEncoder) encode(event watch.Event) (_ []byte, err error) {
	encode := func(obj runtime.Object, w io.Writer) error {
		e.object.Reset()
		if err := e.objects.Encode(obj, &e.object); err != nil {
			return err
		}
		return e.envelopes.Encode(&metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Raw: e.object.Bytes()}}, w)
	}
	e.frame.Reset()
	if cacheable, ok := event.Object.(runtime.CacheableObject); ok {
		err = cacheable.CacheEncode(runtime.Identifier(event.Type), encode, &e.frame)
	} else {
		err = encode(event.Object, &e.frame)
	}
	return e.frame.Bytes(), err
}
