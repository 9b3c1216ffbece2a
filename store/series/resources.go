package series

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/logbook/logbook/codec"
	"github.com/logbook/logbook/store"
)

func resourceOf[T codec.Object](config Config, apiVersion string) store.Resource[T] {
	return store.Resource[T]{APIVersion: apiVersion, Name: "events", TTL: config.TTL, KeyPrefix: config.KeyPrefix}
}

func (e *Events) coreResource() store.Resource[*corev1.Event] {
	r := resourceOf[*corev1.Event](e.config, "v1")
	r.Admit = e.admitCore
	r.Fields = map[string]func(*corev1.Event) string{
		"reason":             func(e *corev1.Event) string { return e.Reason },
		"type":               func(e *corev1.Event) string { return e.Type },
		"reportingComponent": func(e *corev1.Event) string { return e.ReportingController },
		"source":             func(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) },
	}
	addSubject(&r, "involvedObject", func(e *corev1.Event) *corev1.ObjectReference { return &e.InvolvedObject })
	return r
}

func (e *Events) v1Resource(stored *codec.Codec[*corev1.Event]) store.Resource[*eventsv1.Event] {
	r := resourceOf[*eventsv1.Event](e.config, "events.k8s.io/v1")
	r.Codec = v1Codec{stored}
	r.Admit = func(event, old *eventsv1.Event) (*eventsv1.Event, error) {
		admitted, err := e.admitV1(ToCore(event), ToCore(old))
		return ToV1(admitted), err
	}
	r.Fields = map[string]func(*eventsv1.Event) string{
		"reason":              func(e *eventsv1.Event) string { return e.Reason },
		"type":                func(e *eventsv1.Event) string { return e.Type },
		"reportingController": func(e *eventsv1.Event) string { return e.ReportingController },
	}
	addSubject(&r, "regarding", func(e *eventsv1.Event) *corev1.ObjectReference { return &e.Regarding })
	return r
}

// addSubject adds the fields and indexes of the object that an Event is about.
func addSubject[T codec.Object](r *store.Resource[T], path string, subject func(T) *corev1.ObjectReference) {
	r.Fields[path+".apiVersion"] = func(e T) string { return subject(e).APIVersion }
	r.Fields[path+".kind"] = func(e T) string { return subject(e).Kind }
	r.Fields[path+".namespace"] = func(e T) string { return subject(e).Namespace }
	r.Fields[path+".name"] = func(e T) string { return subject(e).Name }
	r.Fields[path+".uid"] = func(e T) string { return string(subject(e).UID) }
	r.Fields[path+".resourceVersion"] = func(e T) string { return subject(e).ResourceVersion }
	r.Fields[path+".fieldPath"] = func(e T) string { return subject(e).FieldPath }
	r.IndexedFields = []string{path + ".uid", path + ".name"}
}

// v1Codec stores events.k8s.io/v1 Events as core/v1, as kube-apiserver does.
type v1Codec struct {
	stored *codec.Codec[*corev1.Event]
}

func (c v1Codec) Encode(event *eventsv1.Event) ([]byte, error) {
	return c.stored.Encode(ToCore(event))
}

func (c v1Codec) Decode(data []byte) (*eventsv1.Event, error) {
	event, err := c.stored.Decode(data)
	return ToV1(event), err
}
