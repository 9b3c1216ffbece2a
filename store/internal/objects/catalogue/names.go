package catalogue

import (
	"fmt"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// CheckNames returns a 422 if a collection could not address obj.
func (d Description) CheckNames(obj metav1.Object) error {
	var problems field.ErrorList
	if problem := NameProblem(obj.GetName()); problem != "" {
		problems = append(problems, field.Invalid(field.NewPath("metadata", "name"), obj.GetName(), problem))
	}
	if problem := d.NamespaceProblem(obj.GetNamespace()); problem != "" {
		problems = append(problems, field.Invalid(field.NewPath("metadata", "namespace"), obj.GetNamespace(), problem))
	}
	if problems != nil {
		return apierrors.NewInvalid(schema.GroupKind{Group: d.Group, Kind: d.Kind}, obj.GetName(), problems)
	}
	return nil
}

// NameProblem applies the rule that every kind shares. Most kinds add their own.
func NameProblem(name string) string {
	const maxBytes = 1024
	switch {
	case name == "":
		return "must not be empty"
	case len(name) > maxBytes:
		return fmt.Sprintf("must be no more than %d bytes", maxBytes)
	case !utf8.ValidString(name):
		return "must be valid UTF-8"
	}
	return first(content.IsPathSegmentName(name))
}

// NamespaceProblem returns why an object of the resource cannot be in a namespace, or "".
func (d Description) NamespaceProblem(namespace string) string {
	switch {
	case !d.Namespaced && namespace == "":
		return ""
	case !d.Namespaced:
		return fmt.Sprintf("must be empty, as %s are cluster-scoped", d.Resource)
	case namespace == "":
		return fmt.Sprintf("must be set, as %s are namespaced", d.Resource)
	}
	return first(content.IsDNS1123Label(namespace))
}

func first(problems []string) string {
	if len(problems) == 0 {
		return ""
	}
	return problems[0]
}
