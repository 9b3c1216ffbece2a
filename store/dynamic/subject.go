package dynamic

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/logbook/logbook/store/internal/kube/origin"
)

// subject is an object that Events can be about, whether or not it is stored.
type subject struct {
	subjectName
	uid types.UID // empty if it is not known
}

// subjectName is what objects may have in turn.
type subjectName struct {
	source                string // the cluster that it was mirrored from, if any
	namespace, kind, name string
}

func (n subjectName) String() string {
	return cmp.Or(n.kind, "<unknown>") + "/" + n.name
}

func subjectOfEvent(e *corev1.Event) subject {
	about := e.InvolvedObject
	if string(about.UID) == about.Name { // as the kubelet writes of its Node
		about.UID = ""
	}
	return subject{subjectName{e.Labels[origin.SourceLabel], about.Namespace, about.Kind, about.Name}, about.UID}
}

// subjectOfObject gives a mirrored object the name that it has in its source, which is what Events use.
func subjectOfObject(obj *unstructured.Unstructured) subject {
	s := subject{subjectName{obj.GetLabels()[origin.SourceLabel], obj.GetNamespace(), obj.GetKind(), obj.GetName()}, obj.GetUID()}
	if s.source != "" {
		s.name = cmp.Or(obj.GetAnnotations()[origin.NameAnnotation], s.name)
	}
	return s
}

// target is what [EventQuery.For] names.
type target struct {
	kinds []schema.GroupKind
	name  string
}

// is takes a reference as reporters write it. Many leave out the apiVersion or
// give a wrong one, so a group that no CRD can have is not held against it.
func (t target) is(apiVersion, kind, name string) bool {
	if name != t.name {
		return false
	}
	group := schema.FromAPIVersionAndKind(apiVersion, kind).Group
	for _, wanted := range t.kinds {
		isVague := !strings.Contains(group, ".") && (isBuiltin(wanted) || !isNameOfBuiltin(wanted.Kind))
		if strings.EqualFold(kind, wanted.Kind) && (group == wanted.Group || isVague) {
			return true
		}
	}
	return false
}

func isNameOfBuiltin(kind string) bool {
	for known := range builtins() {
		if known.Kind == kind {
			return true
		}
	}
	return false
}
