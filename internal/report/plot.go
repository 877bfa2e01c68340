package report

import (
	"fmt"
	"math"
	"strings"

	"symfuzz/internal/store"
)

// The area that curves are drawn in, in the units of page.html's viewBox.
const (
	plotLeft, plotRight = 48.0, 468.0
	plotTop, plotBottom = 10.0, 170.0
	// mostCurves is the number of colours in page.css.
	mostCurves = 6
)

// series is a figure over time. It holds each value until the next, and the last until its end.
type series struct {
	name   string
	points []store.Point
	end    float64
}

// plot is a chart, laid out for SVG.
type plot struct {
	Title, Caption string
	Times, Values  []tick
	Curves         []curve
}

type tick struct {
	At    float64
	Label string
}

type curve struct {
	Name, Path string
	Last       float64
}

// newPlot draws the first few series that have points. It returns nil if none has.
func newPlot(title, caption string, all []series) *plot {
	var drawn []series
	var end, top float64
	for _, s := range all {
		if len(s.points) == 0 || len(drawn) == mostCurves {
			continue
		}
		for _, point := range s.points {
			s.end, top = max(s.end, point.Time), max(top, point.Value)
		}
		drawn, end = append(drawn, s), max(end, s.end)
	}
	if len(drawn) == 0 {
		return nil
	}
	const shortest = 0.001 // times are saved in milliseconds
	end, top = max(end, shortest), max(top, 1)
	valueStep := max(roundStep(top), 1)
	steps := int(math.Ceil(top / valueStep))
	x := func(time float64) float64 { return tenths(plotLeft + (plotRight-plotLeft)*time/end) }
	y := func(value float64) float64 {
		return tenths(plotBottom - (plotBottom-plotTop)*value/valueStep/float64(steps))
	}

	p := &plot{Title: title, Caption: caption}
	for i := range steps + 1 {
		p.Values = append(p.Values, tick{y(float64(i) * valueStep), grouped(uint64(float64(i) * valueStep))})
	}
	unit, name := timeUnit(end)
	timeStep := roundStep(end / unit)
	for i := range int(end/unit/timeStep) + 1 {
		p.Times = append(p.Times, tick{x(float64(i) * timeStep * unit), fmt.Sprintf("%.4g %s", float64(i)*timeStep, name)})
	}
	for _, s := range drawn {
		var path strings.Builder
		fmt.Fprintf(&path, "M%g %g", x(s.points[0].Time), y(s.points[0].Value))
		for _, point := range s.points[1:] {
			fmt.Fprintf(&path, "H%gV%g", x(point.Time), y(point.Value))
		}
		fmt.Fprintf(&path, "H%g", x(s.end))
		p.Curves = append(p.Curves, curve{s.name, path.String(), s.points[len(s.points)-1].Value})
	}
	return p
}

// roundStep returns 1, 2 or 5 times a power of ten that divides a span into at most five parts.
func roundStep(span float64) float64 {
	least := span / 5
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

func timeUnit(span float64) (seconds float64, name string) {
	const minute, hour = 60, 60 * 60
	switch {
	case span >= 3*hour:
		return hour, "h"
	case span >= 3*minute:
		return minute, "min"
	}
	return 1, "s"
}

func tenths(v float64) float64 { return math.Round(v*10) / 10 }
