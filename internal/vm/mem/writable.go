package mem

// WritableSpans appends the longest ranges that the guest can write, in order, the heap's arena aside.
func (s *Space) WritableSpans(spans []Span) []Span {
	const stride = 256 // pages that are passed over at once if none is mapped
	for n := uint64(0); n < pageCount; n++ {
		switch addr, last := n*PageSize, len(spans)-1; {
		case addr == ArenaBase:
			n = ArenaLimit/PageSize - 1
		case n%stride == 0 && *(*[stride]page)(s.table[n:]) == [stride]page{}:
			n += stride - 1
		case s.table[n]&page(Write) == 0:
		case last >= 0 && spans[last].Addr+spans[last].Size == addr:
			spans[last].Size += PageSize
		default:
			spans = append(spans, Span{addr, PageSize})
		}
	}
	return spans
}
