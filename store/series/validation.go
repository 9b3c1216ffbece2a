package series

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// These are kube-apiserver's rules. Like it, they name core/v1 fields under both APIs.

const (
	maxWordBytes = 128 // of a reporting instance, an action or a reason
	maxNoteBytes = 1024
)

// admitter applies one API's rules to an Event that replaces old, or nil.
type admitter func(event, old *corev1.Event) (*corev1.Event, error)

func (e *Events) admitCore(event, _ *corev1.Event) (*corev1.Event, error) {
	event = e.withSeriesOfTwo(event)
	return e.admit(event, coreKind, commonProblems(event, anyName))
}

func (e *Events) admitV1(event, old *corev1.Event) (*corev1.Event, error) {
	if old == nil {
		event = e.withSeriesOfTwo(event)
		return e.admit(event, v1Kind, append(commonProblems(event, apivalidation.NameIsDNSSubdomain), v1CreateProblems(event)...))
	}
	var problems field.ErrorList
	if !equality.Semantic.DeepEqual(event.Series, old.Series) {
		event = e.withSeriesOfTwo(event)
		problems = seriesProblems(event.Series)
	}
	problems = slices.Concat(problems, commonProblems(event, anyName), finalizerProblems(event))
	return e.admit(event, v1Kind, append(problems, immutableProblems(event, old)...))
}

func (e *Events) admit(event *corev1.Event, kind schema.GroupVersionKind, problems field.ErrorList) (*corev1.Event, error) {
	if len(problems) > 0 {
		return nil, apierrors.NewInvalid(kind.GroupKind(), event.Name, problems)
	}
	e.budget.ThrottleWriter()
	return event, nil
}

// withSeriesOfTwo corrects the clients that began a series at 1.
func (e *Events) withSeriesOfTwo(event *corev1.Event) *corev1.Event {
	if e.config.Strict || event.Series == nil || event.Series.Count != 1 {
		return event
	}
	corrected := *event
	corrected.Series = &corev1.EventSeries{Count: 2, LastObservedTime: event.Series.LastObservedTime}
	return &corrected
}

// anyName leaves names to the collection.
func anyName(string, bool) []string {
	return nil
}

func commonProblems(e *corev1.Event, checkName apivalidation.ValidateNameFunc) field.ErrorList {
	problems := apivalidation.ValidateObjectMeta(&e.ObjectMeta, true, checkName, field.NewPath("metadata"))

	home := e.InvolvedObject.Namespace
	if e.EventTime.IsZero() {
		if home != e.Namespace && (home != "" || e.Namespace != metav1.NamespaceDefault) {
			problems = append(problems, awayFromSubject(e, "which must be the same, or default for a cluster-scoped object"))
		}
		return problems
	}

	if home == "" && e.Namespace != metav1.NamespaceDefault && e.Namespace != metav1.NamespaceSystem {
		problems = append(problems, awayFromSubject(e, "which must be default or kube-system for a cluster-scoped object"))
	}
	if e.ReportingController == "" {
		problems = append(problems, field.Required(field.NewPath("reportingComponent"), ""))
	} else if reasons := content.IsLabelKey(e.ReportingController); len(reasons) > 0 {
		problems = append(problems, field.Invalid(field.NewPath("reportingComponent"), e.ReportingController, reasons[0]))
	}
	for _, word := range [...]struct{ name, value string }{{"reportingInstance", e.ReportingInstance}, {"action", e.Action}, {"reason", e.Reason}} {
		if word.value == "" {
			problems = append(problems, field.Required(field.NewPath(word.name), ""))
		}
		problems = append(problems, lengthProblems(word.name, word.value, maxWordBytes)...)
	}
	return append(problems, lengthProblems("message", e.Message, maxNoteBytes)...)
}

func awayFromSubject(e *corev1.Event, rule string) *field.Error {
	return field.Invalid(field.NewPath("involvedObject", "namespace"), e.InvolvedObject.Namespace,
		fmt.Sprintf("does not match event.namespace %q, %s", e.Namespace, rule))
}

func lengthProblems(name, value string, limit int) field.ErrorList {
	if len(value) <= limit {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath(name), field.OmitValueType{},
		fmt.Sprintf("can have at most %d bytes, and has %d", limit, len(value)))}
}

func v1CreateProblems(e *corev1.Event) field.ErrorList {
	problems := append(finalizerProblems(e), seriesProblems(e.Series)...)
	if e.EventTime.IsZero() {
		problems = append(problems, field.Required(field.NewPath("eventTime"), ""))
	}
	if !isKnownType(e.Type) {
		problems = append(problems, field.Invalid(field.NewPath("type"), e.Type, "must be Normal or Warning"))
	}
	for _, f := range [...]rule{
		{"firstTimestamp", e.FirstTimestamp.IsZero()},
		{"lastTimestamp", e.LastTimestamp.IsZero()},
		{"count", e.Count == 0},
		{"source", e.Source == corev1.EventSource{}},
	} {
		problems = append(problems, f.problems("needs to be unset")...)
	}
	return problems
}

// finalizerProblems is a rule of events.k8s.io/v1 only.
func finalizerProblems(e *corev1.Event) (problems field.ErrorList) {
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	for i, name := range e.Finalizers {
		if !strings.Contains(name, "/") && !slices.Contains(standard, name) {
			problems = append(problems, field.Invalid(field.NewPath("metadata", "finalizers").Index(i), name,
				"name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return problems
}

func isKnownType(eventType string) bool {
	return eventType == corev1.EventTypeNormal || eventType == corev1.EventTypeWarning
}

func seriesProblems(series *corev1.EventSeries) (problems field.ErrorList) {
	if series == nil {
		return nil
	}
	if series.Count < 2 {
		problems = append(problems, field.Invalid(field.NewPath("series", "count"), series.Count,
			"should be at least 2, as the first occurrence has no series"))
	}
	if series.LastObservedTime.IsZero() {
		problems = append(problems, field.Required(field.NewPath("series", "lastObservedTime"), ""))
	}
	return problems
}

func immutableProblems(e, old *corev1.Event) (problems field.ErrorList) {
	// Times are compared as precisely as they are stored.
	same := func(a, b time.Time, precision time.Duration) bool {
		return a.Truncate(precision).Equal(b.Truncate(precision))
	}
	for _, f := range [...]rule{
		{"involvedObject", e.InvolvedObject == old.InvolvedObject},
		{"related", equality.Semantic.DeepEqual(e.Related, old.Related)},
		{"reason", e.Reason == old.Reason},
		{"message", e.Message == old.Message},
		{"type", e.Type == old.Type},
		{"action", e.Action == old.Action},
		{"source", e.Source == old.Source},
		{"reportingController", e.ReportingController == old.ReportingController},
		{"reportingInstance", e.ReportingInstance == old.ReportingInstance},
		{"count", e.Count == old.Count},
		{"eventTime", same(e.EventTime.Time, old.EventTime.Time, time.Microsecond)},
		{"firstTimestamp", same(e.FirstTimestamp.Time, old.FirstTimestamp.Time, time.Second)},
		{"lastTimestamp", same(e.LastTimestamp.Time, old.LastTimestamp.Time, time.Second)},
	} {
		problems = append(problems, f.problems(apivalidation.FieldImmutableErrorMsg)...)
	}
	return problems
}

// rule is a field, and whether it is as it must be.
type rule struct {
	field     string
	satisfied bool
}

func (r rule) problems(detail string) field.ErrorList {
	if r.satisfied {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath(r.field), field.OmitValueType{}, detail)}
}
