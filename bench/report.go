package bench

import (
	"cmp"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// report is the results of all runs.
type report struct {
	*command
	results []Result
	rows    []string // in the order they were measured
}

func newReport(c *command, results []Result) *report {
	r := &report{command: c, results: results}
	for _, result := range results {
		if result.Backend != diskBaseline && !slices.Contains(r.rows, result.Row) {
			r.rows = append(r.rows, result.Row)
		}
	}
	return r
}

// median returns a failure if any run had one, and false if none had the row.
func (r *report) median(row, backend string) (Result, bool) {
	var runs []Result
	for _, result := range r.results {
		if result.Row == row && result.Backend == backend {
			if result.Failure != "" {
				return result, true
			}
			runs = append(runs, result)
		}
	}
	if len(runs) == 0 {
		return Result{}, false
	}
	slices.SortFunc(runs, func(a, b Result) int { return cmp.Compare(a.Value, b.Value) })
	middle := runs[len(runs)/2]
	middle.Value = (middle.Value + runs[(len(runs)-1)/2].Value) / 2
	return middle, true
}

// ratio returns how many times better a backend is than another, or if that is
// empty, than the best peer. It is 0 if either has no value.
func (r *report) ratio(row, backend, against string) (worst float64) {
	own, _ := r.median(row, backend)
	for _, b := range r.Backends {
		other, _ := r.median(row, b.Name)
		if own.Value <= 0 || other.Value <= 0 || b.Name != against && (against != "" || !b.Peer) {
			continue
		}
		ratio := other.Value / own.Value
		if strings.HasSuffix(own.Unit, "/s") {
			ratio = 1 / ratio
		}
		if worst == 0 || ratio < worst {
			worst = ratio
		}
	}
	return worst
}

func (r *report) failures() []Result {
	return slices.DeleteFunc(slices.Clone(r.results), func(result Result) bool { return result.Failure == "" })
}

func (r *report) benchstat() string {
	var text strings.Builder
	fmt.Fprintf(&text, "goos: %s\ngoarch: %s\nkind: %s\nobjects: %d\n", goruntime.GOOS, goruntime.GOARCH, r.config.Kind.Name, r.config.Objects)
	units := sets.New[string]()
	for _, result := range r.results {
		if result.Failure != "" {
			continue
		}
		if !units.Has(result.Unit) && strings.HasSuffix(result.Unit, "/s") {
			fmt.Fprintf(&text, "Unit %s better=higher\n", result.Unit)
		}
		units.Insert(result.Unit)
		fmt.Fprintf(&text, "Benchmark%s/backend=%s 1 %.3f %s\n", result.Row, result.Backend, result.Value, result.Unit)
	}
	return text.String()
}
