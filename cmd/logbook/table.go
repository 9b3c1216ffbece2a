package main

import (
	"strings"
	"unicode/utf8"
)

// table prints rows in aligned columns. A later row that is wider moves the columns from there on.
type table struct {
	*console
	heading []string // nil once it is printed
	widths  []int
}

func (c *console) newTable(heading ...string) *table {
	return &table{console: c, heading: heading, widths: make([]int, len(heading))}
}

// print prints the heading before the first row, and so not at all if there is none.
func (t *table) print(rows ...[]string) {
	const gap = 3
	if len(rows) > 0 && t.heading != nil {
		rows, t.heading = append([][]string{t.heading}, rows...), nil
	}
	for _, row := range rows {
		for i, cell := range row {
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(printable(cell)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = printable(cell)
			line.WriteString(cell)
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", t.widths[i]+gap-utf8.RuneCountInString(cell)))
			}
		}
		t.say("%s", &line)
	}
}
