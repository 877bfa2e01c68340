package expr

// Table is an immutable array of constants. It belongs to no Builder, so it can be made once and
// used in many runs. Tables with equal contents give equal terms.
type Table struct {
	values []uint64
	width  int
	hash   uint64
	linear bool
}

// NewTable returns a table of the low width bits of each value. It copies values.
func NewTable(values []uint64, width int) *Table {
	t := &Table{values: make([]uint64, len(values)), width: width, hash: uint64(width)}
	for i, v := range values {
		t.values[i] = v & Mask(width)
		t.hash = Mix(t.hash, t.values[i])
	}
	t.linear = true
	for i, v := range t.values {
		lowest := i & -i
		t.linear = t.linear && v == t.values[lowest]^t.values[i^lowest]^t.values[0]
	}
	return t
}

// IsLinear reports whether flipping a bit of an index within the table always flips the same bits
// of the entry, as in the table of a CRC.
func (t *Table) IsLinear() bool { return t.linear }

// Len returns the number of entries.
func (t *Table) Len() int { return len(t.values) }

// At returns entry i, or 0 past the end.
func (t *Table) At(i uint64) uint64 {
	if i >= uint64(len(t.values)) {
		return 0
	}
	return t.values[i]
}

// Lookup returns table's entry at index, or 0 past its end. The index may have any width.
func (b *Builder) Lookup(table *Table, index *Term) *Term {
	for index.isZeroExtension() {
		index = index.args[1]
	}
	return b.intern(OpLookup, table.width, 0, table, [3]*Term{index})
}
