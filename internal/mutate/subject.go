package mutate

import (
	"bytes"
	"slices"
)

// Subject is an input, and what is known of its bytes. It never changes.
type Subject struct {
	Data []byte
	// Changed is where it differs from the input that it came from, in order. A deletion is an empty span.
	Changed []Span
	// SiteBytes can change what happens at a target, or on the way there, without turning the run away.
	SiteBytes [sources][]Span
}

// Source is a way to find site bytes. Each has its blind spots, so their answers are kept apart.
type Source int

// The sources.
const (
	Probed Source = iota // by changing blocks, which also sees what flows through tables and branches, but takes long in a large input
	Traced               // by the solver's tracer, which is exact, but sees few inputs
	sources
)

// moveSiteBytes is for a subject that is being made.
func (s *Subject) moveSiteBytes(edit Span, n int) {
	for source, spans := range s.SiteBytes {
		if n != edit.Len() {
			s.SiteBytes[source] = moved(slices.Clone(spans), edit, n)
		}
	}
}

// Derive returns the subject of a mutant, which it copies.
func (s *Subject) Derive(mutant []byte) *Subject {
	d := &Subject{Data: slices.Clone(mutant), SiteBytes: s.SiteBytes}
	const halvings = 3 // few mutants that are kept have more edits
	d.compare(s.Data, Span{0, len(mutant)}, halvings)
	return d
}

// compare adds the edits that made a part of the subject of an original. It parts them at the bytes that both have in their middle.
func (s *Subject) compare(original []byte, part Span, halvings int) {
	const anchor = 6 // seldom in both by chance
	d := Difference(original, s.Data[part.Start:part.End])
	original = original[d.Start : len(original)-(part.Len()-d.End)]
	if part = (Span{part.Start + d.Start, part.Start + d.End}); len(original) == 0 && part.Len() == 0 {
		return
	}
	for _, quarter := range []int{2, 1, 3} {
		if at := part.Start + (part.Len()-anchor)*quarter/4; halvings > 0 && part.Len() > anchor {
			if i := nearestIndex(original, s.Data[at:at+anchor], at-part.Start); i >= 0 {
				s.compare(original[:i], Span{part.Start, at}, halvings-1)
				s.compare(original[i:], Span{at, part.End}, halvings-1)
				return
			}
		}
	}
	s.Changed = append(s.Changed, part)
	s.moveSiteBytes(Span{part.Start, part.Start + len(original)}, part.Len())
}

// nearestIndex returns an offset of a pattern, the expected one if it is there, or -1.
func nearestIndex(data, pattern []byte, expected int) int {
	if expected < len(data) && bytes.HasPrefix(data[expected:], pattern) {
		return expected
	}
	return bytes.Index(data, pattern)
}

// WithSiteBytes returns the subject with other site bytes.
func (s *Subject) WithSiteBytes(source Source, spans []Span) *Subject {
	with := *s
	with.SiteBytes[source] = spans
	return &with
}

// Merged sorts spans, widens them to take in the rest of a field or a token, and joins those that then touch.
func (s *Subject) Merged(spans []Span) (merged []Span) {
	const margin = 2
	for _, span := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return a.Start - b.Start }) {
		if span = s.Around(span, margin); len(merged) > 0 && span.Start <= merged[len(merged)-1].End {
			merged[len(merged)-1] = merged[len(merged)-1].Join(span)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

// Without returns the subject less some bytes.
func (s *Subject) Without(cut Span) *Subject {
	changed := make([]Span, len(s.Changed))
	for i, span := range s.Changed {
		changed[i] = span.moved(cut, 0)
	}
	less := &Subject{slices.Concat(s.Data[:cut.Start], s.Data[cut.End:]), changed, s.SiteBytes}
	less.moveSiteBytes(cut, 0)
	return less
}

// Around returns a span with some bytes on each side.
func (s *Subject) Around(span Span, reach int) Span {
	return Span{max(span.Start-reach, 0), min(span.End+reach, len(s.Data))}
}

// moved returns where a span lies once n bytes have taken the place of an edited one. It takes in what is added at its end.
func (s Span) moved(edit Span, n int) Span {
	growth := n - edit.Len()
	if s.Start >= edit.End && s.Start > edit.Start {
		s.Start += growth
	} else {
		s.Start = min(s.Start, edit.Start+n)
	}
	if s.End >= edit.End {
		s.End += growth
	} else {
		s.End = min(s.End, edit.Start+n)
	}
	return s
}

// moved moves spans in place, and drops those that are left empty.
func moved(spans []Span, edit Span, n int) []Span {
	if n == edit.Len() {
		return spans
	}
	for i, s := range spans {
		spans[i] = s.moved(edit, n)
	}
	return slices.DeleteFunc(spans, func(s Span) bool { return s.Len() == 0 })
}
