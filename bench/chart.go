package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

type chartRow struct {
	setting string
	ratio
}

// drawChart draws a bar for each ratio, from 1 and on a logarithmic scale.
func drawChart(rows []chartRow) []byte {
	const width, top, rowHeight, axis, perDoubling = 860, 56, 20, 600, 56
	var svg bytes.Buffer
	height := top + rowHeight*len(rows) + 12
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="20" font-size="14" font-weight="bold">Lock and release per second: Simba ÷ the peer</text>
`, width, height)
	for power := -3; power <= 3; power++ {
		x := axis + power*perDoubling
		fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="#ddd"/><text x="%d" y="%d" text-anchor="middle" fill="#555">%g×</text>`+"\n",
			x, top-8, height-8, x, top-14, math.Exp2(float64(power)))
	}
	for i, row := range rows {
		y, length := top+i*rowHeight, max(-3.4, min(math.Log2(row.value), 3.8))*perDoubling
		colour, labelX, anchor := "#1b7837", axis+length+4, "start"
		if length < 0 {
			colour, labelX, anchor = "#b35806", axis+length-4, "end"
		}
		if i == 0 || rows[i-1].setting != row.setting {
			fmt.Fprintf(&svg, `<text x="10" y="%d" font-weight="bold">%s</text>`, y+11, html.EscapeString(row.setting))
		}
		fmt.Fprintf(&svg, `<text x="200" y="%d">%s</text><rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/><text x="%.1f" y="%d" text-anchor="%s">%.2f</text>`+"\n",
			y+11, html.EscapeString(row.peer), axis+min(length, 0), y, math.Abs(length), colour, labelX, y+11, anchor, row.value)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
