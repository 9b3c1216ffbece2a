package builtin

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GuessPlural returns the likely resource name of a kind that no CRD defines. It
// is apimachinery's guess, except where that gives "gatewaies" or "sandboxs".
func GuessPlural(kind string) string {
	singular := strings.ToLower(kind)
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(singular, suffix) })
	}
	switch {
	case endsIn("ay", "ey", "oy", "uy"):
		return singular + "s"
	case endsIn("x", "ch", "sh"):
		return singular + "es"
	}
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}
