package mutate

import (
	"strconv"

	"symfuzz/internal/technique"
)

// reportedSizes uses a report's sizes and offsets as the values of fields, and as the lengths of tokens.
var reportedSizes = technique.New("reported-sizes")

// reportedSize returns one of Sizes or a neighbour, in bytes or in elements.
func (m *Havoc) reportedSize() int {
	size := choose(m.Rand, m.Sizes)
	if element := choose(m.Rand, []int{1, 1, 1, 2, 4, 8}); size%element == 0 {
		size /= element
	}
	return max(size+choose(m.Rand, []int{0, 0, 0, -1, -1, 1, 2}), 0)
}

func (m *Havoc) useReportedSize() bool {
	if len(m.Sizes) == 0 || len(m.data) == 0 || !m.uses(reportedSizes) {
		return false
	}
	size := m.reportedSize()
	switch choice := m.Below(4); {
	case choice == 0 || choice == 1 && m.text:
		s := wordAround(m.data, m.offset(1))
		missing := size - s.Len()
		return 0 < missing && missing <= growthAllowance && m.grow(s.End, 0, appendRepeated(m.scratch[:0], m.data[s.End-1:s.End], missing))
	case m.text:
		s, ok := m.digits()
		return ok && m.replace(s.Start, s.Len(), strconv.AppendInt(m.scratch[:0], int64(size), 10))
	}
	width := choose(m.Rand, integerWidths)
	for width < 8 && size>>(8*width) != 0 {
		width *= 2
	}
	field, ok := m.field(width)
	putInteger(field, uint64(size), m.OneIn(2))
	return ok
}
