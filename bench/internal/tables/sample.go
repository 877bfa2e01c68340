// Package tables turns saved results into tables and plots.
package tables

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// figure is a measured value. If it is open, the trial timed out there, and the true value is greater.
type figure struct {
	value float64
	open  bool
}

// String keeps three significant digits, or all those before the point.
func (f figure) String() string {
	decimals := 0
	if f.value > 0 {
		decimals = min(max(2-int(math.Floor(math.Log10(f.value))), 0), 2)
	}
	text := strconv.FormatFloat(f.value, 'f', decimals, 64)
	if f.open {
		return ">" + text
	}
	return text
}

func number(value float64) string { return figure{value: value}.String() }

// sample is the figures of some trials, in ascending order.
type sample []figure

func newSample(figures []figure) sample {
	return slices.SortedFunc(slices.Values(figures), func(a, b figure) int {
		if a.value == b.value && a.open != b.open {
			if a.open {
				return 1
			}
			return -1
		}
		return cmp.Compare(a.value, b.value)
	})
}

func isOpen(f figure) bool { return f.open }

// rank returns the figure in a place. It is open if a trial that timed out could move it by ending later.
func (s sample) rank(place int) figure {
	return figure{s[place].value, slices.ContainsFunc(s[:place+1], isOpen)}
}

// median counts the trials that timed out too. The sample must not be empty.
func (s sample) median() figure {
	low, high := s.rank((len(s)-1)/2), s.rank(len(s)/2)
	return figure{(low.value + high.value) / 2, high.open}
}

// closed counts the trials that did not time out.
func (s sample) closed() int { return len(slices.DeleteFunc(slices.Clone(s), isOpen)) }

// String gives the median, and the least and the greatest figure if they differ.
func (s sample) String() string {
	if len(s) == 0 {
		return none
	}
	if least, most := s.rank(0).String(), s.rank(len(s)-1).String(); least != most {
		return fmt.Sprintf("%s (%s–%s)", s.median(), least, most)
	}
	return s.median().String()
}

// brief gives the median, and how many trials succeeded.
func (s sample) brief() string {
	if len(s) == 0 {
		return none
	}
	return fmt.Sprintf("%s [%s]", s.median(), s.successes())
}

func (s sample) successes() string { return fmt.Sprintf("%d/%d", s.closed(), len(s)) }

// ratio divides one median by another. It is a bound if one of them is, and unknown if both are.
func ratio(above, below sample) string {
	if len(above) == 0 || len(below) == 0 {
		return none
	}
	a, b := above.median(), below.median()
	switch {
	case a.open && b.open || b.value == 0:
		return none
	case b.open:
		return "<" + number(a.value/b.value)
	default:
		return figure{a.value / b.value, a.open}.String()
	}
}

func geometricMean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}
