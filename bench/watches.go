package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/logbook/logbook/bench/internal/sample"
)

// startWatch gives receive each change after a version, in the background. If the
// storage drops the watch it resumes, as a client would.
func (t *trial) startWatch(namespace, version string, receive func(watch.EventType, metav1.Object) error) error {
	// Storages give a CacheableObject only to the handler of a watch request.
	ctx := request.WithRequestInfo(t.ctx, &request.RequestInfo{Verb: "watch", Namespace: namespace})
	start := func() (watch.Interface, error) {
		options := t.listOptions()
		options.ResourceVersion = version
		return t.storage.Watch(ctx, t.Kind.prefix(namespace), options)
	}
	w, err := start()
	if err != nil {
		return err
	}
	t.background.Go(func() {
		var err error
		for err == nil && ctx.Err() == nil {
			stop := context.AfterFunc(ctx, w.Stop)
			version, err = drain(w, version, receive)
			if stop() {
				w.Stop()
			}
			if err == nil && ctx.Err() == nil {
				w, err = start()
			}
		}
		t.abortOnError(err)
	})
	return nil
}

func drain(w watch.Interface, version string, receive func(watch.EventType, metav1.Object) error) (last string, err error) {
	for event := range w.ResultChan() {
		obj, ok := event.Object.(metav1.Object)
		if !ok {
			return "", fmt.Errorf("a watch failed: %w", apierrors.FromObject(event.Object))
		}
		next := obj.GetResourceVersion()
		if len(next) < len(version) || len(next) == len(version) && next <= version {
			return "", fmt.Errorf("a watch gave version %s after %s", next, version)
		}
		version = next
		if err := receive(event.Type, obj); err != nil {
			return "", err
		}
	}
	return version, nil
}

func (t *trial) openForWatches() (version string, err error) {
	if err := t.openEmpty(); err != nil {
		return "", err
	}
	return t.version()
}

// receive takes one value, or fails if none comes in time, which means a lost event.
func receive[T any](t *trial, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-t.ctx.Done():
		return value, t.ctx.Err()
	case <-time.After(t.Duration*20 + time.Second):
		return value, errors.New("a watch has lost an event")
	}
}

// latency times each write from its call until a watcher has it, one at a time.
func latency(t *trial) error {
	t.row = "WriteToWatcher/p50"
	version, err := t.openForWatches()
	if err != nil {
		return err
	}
	arrivals, expected := make(chan time.Time, 1), 0
	err = t.startWatch("", version, func(_ watch.EventType, obj metav1.Object) error {
		now := time.Now()
		if obj.GetName() != sample.Name(expected) {
			return fmt.Errorf("a watch gave %q where %q was due", obj.GetName(), sample.Name(expected))
		}
		expected++
		arrivals <- now
		return nil
	})
	if err != nil {
		return err
	}
	var delays timings
	_, _, err = t.repeatFor(1, t.Duration, func(_, i int) error {
		began := time.Now()
		if err := t.create(i, 0); err != nil {
			return err
		}
		arrived, err := receive(t, arrivals)
		delays.add(arrived.Sub(began))
		return err
	})
	if err == nil {
		t.reportTime("WriteToWatcher/p50", delays.quantile(0.5))
		t.reportTime("WriteToWatcher/p99", delays.quantile(0.99))
	}
	return err
}

// fanOut writes in bursts, and after each waits until every watcher has all of
// it. Otherwise it would measure how far writers can run ahead.
func fanOut(t *trial) error {
	const burst = 256
	t.row = fmt.Sprint("FanOut/watchers=", t.Watchers)
	version, err := t.openForWatches()
	caughtUp := make(chan struct{}, t.Watchers)
	for i := 0; i < t.Watchers && err == nil; i++ {
		received := 0
		err = t.startWatch("", version, func(watch.EventType, metav1.Object) error {
			received++
			if received%burst == 0 {
				caughtUp <- struct{}{}
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	_, bursts, err := t.repeatFor(1, t.Duration, func(_, n int) error {
		err := t.createRange(n*burst, (n+1)*burst, t.Writers)
		for i := 0; i < t.Watchers && err == nil; i++ {
			_, err = receive(t, caughtUp)
		}
		return err
	})
	if err == nil {
		t.report(t.row, bursts*burst*float64(t.Watchers), "events/s")
	}
	return err
}
