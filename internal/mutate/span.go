package mutate

// Span is the bytes of an input from Start up to End.
type Span struct{ Start, End int }

// Len returns the count of bytes.
func (s Span) Len() int { return max(0, s.End-s.Start) }

// Has reports whether an offset lies in the span.
func (s Span) Has(offset int) bool { return s.Start <= offset && offset < s.End }

// Overlaps reports whether two spans share a byte.
func (s Span) Overlaps(o Span) bool { return s.Start < o.End && o.Start < s.End }

// Join returns the smallest span that holds both.
func (s Span) Join(o Span) Span { return Span{min(s.Start, o.Start), max(s.End, o.End)} }

// Difference returns the part of a mutant that is not as in its original.
func Difference(original, mutant []byte) Span {
	s, rest := Span{0, len(mutant)}, len(original)
	for s.Start < min(s.End, rest) && original[s.Start] == mutant[s.Start] {
		s.Start++
	}
	for s.Start < min(s.End, rest) && original[rest-1] == mutant[s.End-1] {
		s.End, rest = s.End-1, rest-1
	}
	return s
}
