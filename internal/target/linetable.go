package target

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	"symfuzz/internal/program"
)

// lineTable indexes a source file's code, so that a long list of lines costs no scan for each.
type lineTable struct {
	byLine    map[int][]program.LineCode
	numbers   []int // of the lines with code, in order
	functions []lineRange
}

// lineRange goes from the line that declares a function to its last with code.
type lineRange struct {
	first, last int
	furthest    int // the greatest last of this and all earlier functions
}

func newLineTable(lines []program.LineCode) *lineTable {
	t, last := &lineTable{byLine: map[int][]program.LineCode{}}, map[int]int{}
	for _, l := range lines {
		if t.byLine[l.Line] = append(t.byLine[l.Line], l); l.Function > 0 {
			last[l.Function] = max(last[l.Function], l.Line)
		}
	}
	t.numbers = slices.Sorted(maps.Keys(t.byLine))
	furthest := 0
	for _, first := range slices.Sorted(maps.Keys(last)) {
		furthest = max(furthest, last[first])
		t.functions = append(t.functions, lineRange{first, last[first], furthest})
	}
	return t
}

// declaredBy counts the functions that are declared on or before a line.
func (t *lineTable) declaredBy(line int) int {
	return sort.Search(len(t.functions), func(i int) bool { return t.functions[i].first > line })
}

// nearest returns the wanted line if it has code, and otherwise the nearest one in the innermost function around it.
func (t *lineTable) nearest(wanted int) (int, error) {
	i, hasCode := slices.BinarySearch(t.numbers, wanted)
	if hasCode {
		return wanted, nil
	}
	neighbours := slices.SortedFunc(slices.Values(t.numbers[max(i-1, 0):min(i+1, len(t.numbers))]), nearerTo(wanted))
	for n := t.declaredBy(wanted) - 1; n >= 0 && t.functions[n].furthest >= wanted; n-- {
		for _, line := range neighbours {
			if f := t.functions[n]; wanted <= f.last && f.first <= line && line <= f.last {
				return line, nil
			}
		}
	}
	return 0, fmt.Errorf("the line is in no function that was compiled into the program; the nearest line with code is %d. "+
		"Check that the source and the build are of one version", neighbours[0])
}
