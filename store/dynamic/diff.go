package dynamic

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/logbook/logbook/store/internal/kube/origin"
)

// unreported are the fields that change with every write, or that repeat others.
var unreported = []string{
	"metadata.resourceVersion", "metadata.generation", "metadata.managedFields",
	"metadata.annotations." + origin.VersionAnnotation, "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
}

// describeChange returns a line for each of the first few fields that differ, or "".
func describeChange(before, after *unstructured.Unstructured) string {
	d := differ{hideValues: after.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}}
	d.compare("", before.Object, after.Object)
	if more := d.changed - len(d.lines); more > 0 {
		d.lines = append(d.lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(d.lines, "\n")
}

type differ struct {
	hideValues bool
	lines      []string
	changed    int
}

func (d *differ) compare(path string, before, after any) {
	if slices.Contains(unreported, path) {
		return
	}
	oldMap, wasMap := before.(map[string]any)
	newMap, isMap := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case wasMap || isMap:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(oldMap)), maps.Keys(newMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			d.compare(strings.TrimPrefix(path+"."+key, "."), oldMap[key], newMap[key])
		}
	case wasList || isList:
		for i := range max(len(oldList), len(newList)) {
			d.compare(fmt.Sprintf("%s[%d]", path, i), itemOrNil(oldList, i), itemOrNil(newList, i))
		}
	case before != after:
		d.report(path, before, after)
	}
}

func itemOrNil(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}

func (d *differ) report(path string, before, after any) {
	const maxLines = 8
	d.changed++
	switch {
	case len(d.lines) == maxLines:
	case d.hideValues:
		d.lines = append(d.lines, path)
	default:
		d.lines = append(d.lines, fmt.Sprintf("%s: %s → %s", path, valueText(before), valueText(after)))
	}
}

func valueText(value any) string {
	if value == nil {
		return "(none)"
	}
	text := fmt.Sprint(value)
	if cut := fmt.Sprintf("%.120s", text); cut != text {
		return cut + "…"
	}
	return text
}
