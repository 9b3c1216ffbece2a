package kinds

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/logbook/logbook/store/internal/base/invariant"
)

// k8s.io v0.37 takes the types of structured-merge-diff v6, and v0.38 those of v7. No file may import v7, even
// under a build tag: "go mod tidy" reads every file, and would then ask for Go 1.27 in each user's module. So
// this file makes values of those types without naming them, and lets the compiler infer which they are.

// ignoredFields has, by API version, the fields at the top of an object that a write cannot come to own.
type ignoredFields map[string][]string

// fieldManagerFunc is managedfields.NewDefaultFieldManager, or its like for CRDs.
type fieldManagerFunc[Version ~string, Filter any] = func(
	managedfields.TypeConverter, runtime.ObjectConvertor, runtime.ObjectDefaulter, runtime.ObjectCreater,
	schema.GroupVersionKind, schema.GroupVersion, string, map[Version]Filter,
) (*managedfields.FieldManager, error)

// filtersFor returns ignored as the last argument of a fieldManagerFunc.
func filtersFor[Version ~string, Filter any](_ fieldManagerFunc[Version, Filter], ignored ignoredFields) map[Version]Filter {
	filters := map[Version]Filter{}
	for version, names := range ignored {
		filters[Version(version)] = any(newExclusion(rest.ResetFieldsStrategy.GetResetFields, names)).(Filter)
	}
	return filters
}

// fieldSet is a *fieldpath.Set.
type fieldSet[Set any] interface {
	*Set
	FromJSON(io.Reader) error
	RecursiveDifference(*Set) *Set
}

// exclusion is a fieldpath.Filter.
type exclusion[Set any, Pointer fieldSet[Set]] struct {
	excluded Pointer
}

// newExclusion takes a function only to learn the type of a set from it.
func newExclusion[Version ~string, Set any, Pointer fieldSet[Set]](_ func(rest.ResetFieldsStrategy) map[Version]Pointer, names []string) exclusion[Set, Pointer] {
	fields := map[string]struct{}{}
	for _, name := range names {
		fields["f:"+name] = struct{}{}
	}
	text, err := json.Marshal(fields)
	invariant.NoError(err, "strings marshal")
	excluded := Pointer(new(Set))
	invariant.NoError(excluded.FromJSON(bytes.NewReader(text)), "it is in the format of managedFields")
	return exclusion[Set, Pointer]{excluded}
}

func (e exclusion[Set, Pointer]) Filter(set *Set) *Set {
	return Pointer(set).RecursiveDifference(e.excluded)
}

// addPath sets the path of an API version to the given fields, of which there may be none.
func addPath(paths managedfields.ResourcePathMappings, version string, fields []string) {
	path := slices.Grow(paths[version], len(fields))[:len(fields)]
	for i := range fields {
		path[i].FieldName = &fields[i]
	}
	paths[version] = path
}
