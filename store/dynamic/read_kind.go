package dynamic

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/logbook/logbook/store/internal/kube/builtin"
)

// ParseKind returns the kind that a user has named. A built-in kind goes by any of
// kubectl's names for it, such as "Pod", "deploy" or "events.events.k8s.io", and is of
// its most stable version unless one is given. Any other is written "Kind.version.group".
func ParseKind(name string) (schema.GroupVersionKind, error) {
	bare, qualifier, isQualified := strings.Cut(name, ".")
	matches := slices.DeleteFunc(append(builtin.Resources(scheme()), builtin.Resource{APIResource: builtin.APIService}), func(r builtin.Resource) bool {
		names := append([]string{r.Name, r.SingularName}, r.ShortNames...)
		qualifiers := []string{r.Group, strings.TrimSuffix(r.Version+"."+r.Group, ".")}
		return !slices.Contains(names, strings.ToLower(bare)) || isQualified && !slices.Contains(qualifiers, strings.TrimSuffix(qualifier, "."))
	})
	if len(matches) > 0 {
		best := slices.MinFunc(matches, func(a, b builtin.Resource) int {
			return cmp.Or(version.CompareKubeAwareVersionStrings(b.Version, a.Version), strings.Compare(a.Group, b.Group))
		})
		return schema.GroupVersionKind{Group: best.Group, Version: best.Version, Kind: best.Kind}, nil
	}
	if kind, _ := schema.ParseKindArg(name); kind != nil && kind.Kind != "" && kind.Group != "" && versionPattern.MatchString(kind.Version) {
		return *kind, nil
	}
	return schema.GroupVersionKind{}, badRequest(`%q is no built-in kind; write a custom one like "Widget.v1.example.com"`, name)
}

var versionPattern = regexp.MustCompile(`^v[0-9][0-9a-z]*$`)
