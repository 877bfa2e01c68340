package deep

import (
	"testing"

	"symfuzz/internal/program"
)

// The compiler has stepped from a structure, whose array is not its first member, into the array before it.
func TestAStepBelowAStructureIntoAnArrayIsNoUnderflow(t *testing.T) {
	below := &program.Variable{Shape: program.Array, Start: 0, End: 16, Arrays: []program.ArrayPart{{Size: 16, Element: 2, Cell: 2}}}
	record := &program.Variable{Shape: program.Record, Start: 16, End: 40, Arrays: []program.ArrayPart{{Offset: 8, Size: 16, Element: 4, Cell: 4}}}
	s := &source{place: place{at: 8}, parent: &source{}, meant: []*program.Variable{below, record}}
	a := access{pointer: pointer | indexed | movedByOwner, source: s, at: 10, size: 2}
	if v := a.firstStray(below, nil); v != nil {
		t.Errorf("it is laid to %+v", v)
	}
}

// The loop has added an element to its pointer, and stores at a negative displacement, which alone would name the array before.
func TestReachingBackToTheCurrentElementIsNoOverflow(t *testing.T) {
	array := func(start, end int64) *program.Variable {
		return &program.Variable{Shape: program.Array, Start: start, End: end, Arrays: []program.ArrayPart{{Size: end - start}}}
	}
	before, walked := array(0, 96), array(96, 960)
	s := &source{parent: &source{place: place{at: 96}}, meant: []*program.Variable{before, walked}, anchor: before}
	a := access{pointer: pointer, source: s, at: 96, size: 16, write: true}
	if v := a.firstStray(walked, nil); v != nil {
		t.Errorf("it is laid to %+v", v)
	}
}
