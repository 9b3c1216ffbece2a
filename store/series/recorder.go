package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/reference"
)

// Reporter is who reports Events.
type Reporter struct {
	// Controller is its name, such as "example.com/autoscaler". It is required.
	Controller string
	// Instance tells its replicas apart. The default is the host's name.
	Instance string
	// Scheme gives the kinds of the objects that Events are about. The default
	// is client-go's, which has the built-in kinds.
	Scheme *runtime.Scheme
}

// Recorder counts occurrences and stores them as Events. It is an EventRecorder
// of client-go's tools/events, and is safe for concurrent use.
//
// The first two occurrences of a series are durable when Eventf returns. Later
// ones are counted in memory and written once in [Config.FlushInterval], so
// close the recorder before the DB.
//
// While the database is full or does not answer, the counts are kept in memory
// and written later, exactly once. Eventf waits 1.5 seconds for an etcd that has
// gone silent, 5 for any one write, and after that not at all until a write
// succeeds. An occurrence that is invalid, or finds the recorder's 32 MiB taken
// at such a time, is logged and counted in [Stats.Dropped].
type Recorder struct {
	events    *Events
	reporter  Reporter
	coalescer *coalescer
	writer    *writer

	warnedOfRelated atomic.Bool
}

// NewRecorder returns a recorder. One for the same reporter, in a later
// process, goes on with the same series.
func (e *Events) NewRecorder(reporter Reporter) (*Recorder, error) {
	if problems := content.IsLabelKey(reporter.Controller); len(problems) > 0 {
		return nil, fmt.Errorf(`the controller is %q, and must be a name like "example.com/autoscaler": %s`, reporter.Controller, problems[0])
	}
	if reporter.Instance == "" {
		host, err := os.Hostname()
		if err != nil {
			return nil, fmt.Errorf("set the reporter's Instance, as the host has no name: %w", err)
		}
		reporter.Instance = clip(host, maxWordBytes)
	}
	if len(reporter.Instance) > maxWordBytes {
		return nil, fmt.Errorf("the instance %q must have at most %d bytes", reporter.Instance, maxWordBytes)
	}
	if reporter.Scheme == nil {
		reporter.Scheme = scheme.Scheme
	}
	reporter.Instance = validWord(reporter.Instance)
	c := newCoalescer(e)
	w, err := startWriter(e, c)
	if err != nil {
		return nil, err
	}
	return &Recorder{events: e, reporter: reporter, coalescer: c, writer: w}, nil
}

// Occurrence is one time that something happened.
type Occurrence struct {
	// Regarding is the object that it happened to, or a reference to it.
	Regarding runtime.Object
	// Related is a second object, or nil. One whose kind the scheme does not know is left out.
	Related runtime.Object
	// Type is Normal or Warning.
	Type string
	// Reason and Action are short CamelCase words: why, and what was done or tried.
	Reason, Action string
	// Note is for people. It is cut to 1,024 bytes. Here and in the other texts,
	// bytes that are not UTF-8 are replaced by U+FFFD.
	Note        string
	Annotations map[string]string
}

// Record stores an occurrence and returns once it is durable, or with the
// reason why it is not. Each call is a write, and one that fails is not tried
// again. After [store.ErrUnknownOutcome] the occurrence may have been counted.
func (r *Recorder) Record(ctx context.Context, o Occurrence) error {
	inc, err := r.increment(o, false)
	if err != nil {
		return err
	}
	if r.coalescer.isClosed() {
		return errRecorderClosed
	}
	_, err = r.events.transact(ctx, func(txn *countTxn) error {
		_, err := r.events.applyIncrements(txn, inc)
		return err
	})
	return err
}

// Eventf counts an occurrence.
func (r *Recorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	r.AnnotatedEventf(regarding, related, nil, eventType, reason, action, note, args...)
}

// AnnotatedEventf is Eventf with annotations. A series keeps those of its first occurrence.
func (r *Recorder) AnnotatedEventf(regarding, related runtime.Object, annotations map[string]string, eventType, reason, action, note string, args ...any) {
	r.count(Occurrence{regarding, related, eventType, reason, action, fmt.Sprintf(note, args...), annotations}, false)
}

// Flush returns once every occurrence counted before the call is durable. It
// fails if any has been dropped since the last flush. It also fails when ctx ends
// or a write fails, in an outage after one time-out; those counts are kept, and retried.
func (r *Recorder) Flush(ctx context.Context) error {
	return r.coalescer.flush(ctx)
}

// Close flushes and stops the recorder. In an outage it gives up after one
// time-out. What it could not store is dropped, and so are later occurrences.
func (r *Recorder) Close() error {
	r.writer.close()
	return r.coalescer.flush(context.Background()) // nothing is pending, so this only returns what was dropped
}

// Legacy returns the recorder as an EventRecorder of client-go's tools/record.
// Its Events have a count and a lastTimestamp in place of a series.
func (r *Recorder) Legacy() record.EventRecorder {
	return legacyRecorder{r}
}

type legacyRecorder struct {
	recorder *Recorder
}

func (l legacyRecorder) Event(object runtime.Object, eventType, reason, message string) {
	l.recorder.count(Occurrence{Regarding: object, Type: eventType, Reason: reason, Note: message}, true)
}

func (l legacyRecorder) Eventf(object runtime.Object, eventType, reason, message string, args ...any) {
	l.AnnotatedEventf(object, nil, eventType, reason, message, args...)
}

func (l legacyRecorder) AnnotatedEventf(object runtime.Object, annotations map[string]string, eventType, reason, message string, args ...any) {
	l.recorder.count(Occurrence{Regarding: object, Type: eventType, Reason: reason, Note: fmt.Sprintf(message, args...), Annotations: annotations}, true)
}

func (r *Recorder) count(o Occurrence, legacy bool) {
	inc, err := r.increment(o, legacy)
	if err == nil {
		err = r.coalescer.add(inc)
	}
	if err != nil {
		r.coalescer.drop(1, o.Reason, err)
	}
}

// increment returns the occurrence as an increment of one.
func (r *Recorder) increment(o Occurrence, legacy bool) (increment, error) {
	event, err := r.event(o)
	if err != nil {
		return increment{}, err
	}
	now := r.events.tasks.Now()
	if legacy {
		event.Source = corev1.EventSource{Component: r.reporter.Controller, Host: r.reporter.Instance}
		event.FirstTimestamp, event.LastTimestamp, event.Count = metav1.NewTime(now), metav1.NewTime(now), 1
	} else {
		event.EventTime, event.Message = metav1.NewMicroTime(now), clip(event.Message, maxNoteBytes)
	}
	key, err := r.events.key(event)
	return increment{key: seriesKey{event.Namespace, key}, event: event, count: 1, last: now}, err
}

func (r *Recorder) event(o Occurrence) (*corev1.Event, error) {
	if !isKnownType(o.Type) {
		return nil, fmt.Errorf("the type is %q, and must be Normal or Warning", o.Type)
	}
	subject, err := r.reference(o.Regarding)
	if err == nil && subject == nil {
		err = errors.New("the occurrence regards no object")
	}
	if err != nil {
		return nil, err
	}
	related, err := r.reference(o.Related)
	if err != nil && !r.warnedOfRelated.Swap(true) { // the occurrence still counts, as with client-go's recorder
		r.events.tasks.Reporter().Warn("Events are stored without a related object of unknown kind; add it to the reporter's Scheme", err)
	}
	return &corev1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: cmp.Or(subject.Namespace, metav1.NamespaceDefault), Annotations: validValues(o.Annotations)},
		InvolvedObject:      *subject,
		Related:             related,
		Type:                o.Type,
		Reason:              validWord(o.Reason),
		Action:              validWord(o.Action),
		Message:             validText(o.Note),
		ReportingController: r.reporter.Controller,
		ReportingInstance:   r.reporter.Instance,
	}, nil
}

// reference returns nil for no object, and for a nil pointer.
func (r *Recorder) reference(obj runtime.Object) (*corev1.ObjectReference, error) {
	if value := reflect.ValueOf(obj); obj == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, nil
	}
	return reference.GetReference(r.reporter.Scheme, obj)
}
