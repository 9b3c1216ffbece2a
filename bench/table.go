package bench

import (
	"cmp"
	"fmt"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// table returns the report in Markdown.
func (r *report) table() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d %s, medians of %d runs; %d cores, %s/%s, %s.\nIn brackets: how many times better than the best peer.\n\n",
		r.config.Objects, r.config.Kind.Name, r.runs, goruntime.NumCPU(), goruntime.GOOS, goruntime.GOARCH, goruntime.Version())

	limit, _ := r.median("AppendAndSync", diskBaseline)
	lines := [][]string{append([]string{""}, namesOf(r.Backends, func(b Backend) string { return b.Name })...)}
	lines = append(lines, append([]string{"Limit: append and sync"}, slices.Repeat([]string{format(limit)}, len(r.Backends))...))
	for _, row := range r.rows {
		line := []string{row}
		for _, b := range r.Backends {
			line = append(line, r.cell(row, b))
		}
		lines = append(lines, line)
	}
	writeTable(&text, lines)
	writeTable(&text, r.goalLines())

	for _, b := range r.Backends {
		fmt.Fprintf(&text, "- A write to %s returns once %s.\n", b.Name, cmp.Or(b.Durability, "(not stated)"))
	}
	for _, failed := range r.failures() {
		fmt.Fprintf(&text, "- FAILED: %s, %s: %q\n", failed.Backend, failed.Row, failed.Failure)
	}
	return text.String()
}

func (r *report) cell(row string, b Backend) string {
	result, measured := r.median(row, b.Name)
	if !measured {
		return ""
	}
	if ratio := r.ratio(row, b.Name, ""); ratio > 0 && !b.Peer {
		return fmt.Sprintf("%s (%sx)", format(result), round(ratio))
	}
	return format(result)
}

// goalLines leaves out a goal whose figures were not asked for.
func (r *report) goalLines() [][]string {
	lines := [][]string{{"Goal", "Backend", "Wanted", "Measured", ""}}
	verdicts := map[bool]string{true: "met", false: "MISSED"}
	for _, goal := range r.Goals {
		result, measured := r.median(goal.Row, goal.Backend)
		switch ratio := r.ratio(goal.Row, goal.Backend, goal.Against); {
		case goal.Kind != "" && goal.Kind != r.config.Kind.Name:
		case measured && goal.AtMost > 0:
			wanted := "at most " + format(Result{Value: goal.AtMost, Unit: result.Unit})
			lines = append(lines, []string{goal.Row, goal.Backend, wanted, format(result), verdicts[result.Failure == "" && result.Value <= goal.AtMost]})
		case ratio > 0 || result.Failure != "":
			wanted := strings.TrimSpace(round(goal.Ratio) + "x " + goal.Against)
			lines = append(lines, []string{goal.Row, goal.Backend, wanted, round(ratio) + "x", verdicts[ratio >= goal.Ratio]})
		}
	}
	return lines
}

// writeTable writes nothing if there is only a heading.
func writeTable(text *strings.Builder, lines [][]string) {
	if len(lines) < 2 {
		return
	}
	aligned := tabwriter.NewWriter(text, 0, 0, 1, ' ', 0)
	for _, line := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		_, _ = fmt.Fprintf(aligned, "| %s\t|\n", strings.Join(line, "\t| ")) // a Builder never fails
	}
	_ = aligned.Flush()
	text.WriteString("\n")
}

func format(result Result) string {
	switch {
	case result.Failure != "":
		return "FAILED"
	case result.Unit != "ns/op":
		return round(result.Value) + " " + result.Unit
	case result.Value < 1e6:
		return round(result.Value/1e3) + " µs"
	}
	return round(result.Value/1e6) + " ms"
}

// round keeps three digits.
func round(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
