package bench

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chart draws the ratios of the first backend that is no peer, on a logarithmic axis.
func (r *report) chart() string {
	const (
		width, top, rowHeight = 760, 56, 22
		evenX, perDecade      = 380.0, 150.0 // where 1x is, and the length of 10x
	)
	subject := r.Backends[max(0, slices.IndexFunc(r.Backends, func(b Backend) bool { return !b.Peer }))].Name
	rows := slices.DeleteFunc(slices.Clone(r.rows), func(row string) bool { return r.ratio(row, subject, "") == 0 })
	bottom := top + rowHeight*len(rows)
	xOf := func(ratio float64) float64 { return evenX + perDecade*min(max(math.Log10(ratio), -1), 2.1) }

	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="16" y="24" font-weight="bold">%s: how many times better than the best peer</text>
`, width, bottom+12, html.EscapeString(subject))
	for _, tick := range []float64{0.1, 1, 10, 100} {
		fmt.Fprintf(&svg, `<path d="M%.0f %d V%d" stroke="#ccc"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle" fill="#555">%vx</text>`+"\n",
			xOf(tick), top-4, bottom, top-10, tick)
	}
	for i, row := range rows {
		ratio, y, color := r.ratio(row, subject, ""), top+rowHeight*i, "#2b6cb0"
		if ratio < 1 {
			color = "#c05621"
		}
		fmt.Fprintf(&svg, `<text x="16" y="%d">%s</text><rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/><text x="%.1f" y="%[1]d">%[8]sx</text>`+"\n",
			y+15, html.EscapeString(row), min(xOf(ratio), evenX), y+3, math.Abs(xOf(ratio)-evenX), color, max(xOf(ratio), evenX)+6, round(ratio))
	}
	return svg.String() + "</svg>\n"
}
