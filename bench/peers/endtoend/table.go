package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// figures are the result of one run.
type figures struct {
	updatesPerSecond   float64
	updateP99, listP99 time.Duration
	cpu                time.Duration // of the server, while it was measured
	peakBytes          uint64        // of the server, since it started
}

func p99(timings []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(timings))[(len(timings)*99-1)/100]
}

var rows = []struct {
	name, format string
	value        func(figures) float64
}{
	{"Updates a second", "%.0f", func(f figures) float64 { return f.updatesPerSecond }},
	{"An update, p99", "%.0f ms", func(f figures) float64 { return f.updateP99.Seconds() * 1000 }},
	{"A list of a namespace, p99", "%.0f ms", func(f figures) float64 { return f.listP99.Seconds() * 1000 }},
	{"The server's CPU time", "%.1f s", func(f figures) float64 { return f.cpu.Seconds() }},
	{"The server's peak memory", "%.0f MB", func(f figures) float64 { return float64(f.peakBytes) / 1e6 }},
}

// writeTable writes the medians in Markdown.
func writeTable(out io.Writer, size size, results map[string][]figures) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%d updates of %d custom resources, by %d writers, beside %d informers and listers; medians of %d runs.\n\n",
		size.updates, size.objects, size.writers, size.informers, len(results[cacher]))
	fmt.Fprintf(&text, "| | %s |\n|---|%s\n", strings.Join(backends, " | "), strings.Repeat("---|", len(backends)))
	for _, row := range rows {
		fmt.Fprintf(&text, "| %s |", row.name)
		for _, backend := range backends {
			var values []float64
			for _, run := range results[backend] {
				values = append(values, row.value(run))
			}
			slices.Sort(values)
			fmt.Fprintf(&text, " "+row.format+" |", (values[len(values)/2]+values[(len(values)-1)/2])/2)
		}
		text.WriteString("\n")
	}
	_, err := io.WriteString(out, text.String())
	return err
}
