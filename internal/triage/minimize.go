package triage

import (
	"bytes"
	"math"
	"slices"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/mutate"
)

// filler stands for bytes that a program did not get. It is no terminator, digit or small number.
const filler = 0xa5

// Minimize removes what it can from an input while it keeps some findings. It reports
// whether it finished within the budget; if not, the result is the shortest so far.
//
// A program that ignores a short read goes on with whatever its buffer held, and natively that differs.
// So if the input shows its error with junk after it, the result must do so too. The same goes for junk in unset memory.
func (x *Examiner) Minimize(input []byte, budget time.Duration, findings ...*finding.Finding) (shortest []byte, finished bool) {
	v := x.variantsOf(input, budget, findings...)
	if v == nil {
		return input, true
	}
	const junkSize = 64 // more than a record
	junk := bytes.Repeat([]byte{filler}, junkSize)
	bearsTail, bearsJunk := v.holds(slices.Concat(input, junk)), v.holdsWithJunk(input)
	holds := func(variant []byte) bool {
		return v.holds(variant) && (!bearsTail || v.holds(slices.Concat(variant, junk))) && (!bearsJunk || v.holdsWithJunk(variant))
	}
	return shrink(input, holds, v.spent), !v.spent()
}

// shrink returns a shorter input for which holds is true, and from which no short stretch can be removed.
// The passes that gain the most for their runs come first, since it may be told to stop at any point.
func shrink(input []byte, holds func([]byte) bool, stop func() bool) []byte {
	// Records have any size and alignment, so up to this length every stretch is tried.
	const longestRecord = 32
	best := input
	remove := func(length, step int) {
		for end := len(best); end >= length && !stop(); {
			if variant := slices.Concat(best[:end-length], best[end:]); holds(variant) {
				best, end = variant, end-length
			} else {
				end -= step
			}
		}
	}
	for before := math.MaxInt; len(best) < before && !stop(); {
		before = len(best)
		for length := (len(best) + 1) / 2; length > 0; length /= 2 {
			for len(best) >= length && holds(best[:len(best)-length]) {
				best = best[:len(best)-length]
			}
		}
		for length := len(best) / 2; length > 0; length /= 2 {
			remove(length, length)
		}
		for at := 0; at < len(best) && !stop(); at++ {
			best = shrinkBodies(best, at, holds)
		}
		for length := longestRecord; length > 1; length-- {
			remove(length, 1)
		}
	}
	return best
}

// shrinkBodies supposes that a field at an offset gives the length of what follows. It lowers the
// field and cuts as much from the body, which neither a cut nor a changed byte can do alone.
func shrinkBodies(input []byte, at int, holds func([]byte) bool) []byte {
	for f := range mutate.LengthsAt(input, at, len(input)) {
		if f.Value > len(input)-f.End+mutate.MaxFraming || f.Len() > 1 && f.Value <= math.MaxUint8 {
			continue // it is no length, or its low byte alone will be tried
		}
		shortest := input
		for cut := (f.Value + 1) / 2; cut > 0; {
			// The cut is in the middle, clear of the rest of the header and of a terminator.
			if body := min(f.Value, len(shortest)-f.End); cut <= body {
				start := f.End + (body-cut)/2
				variant := slices.Concat(shortest[:start], shortest[start+cut:])
				if f.Write(variant, f.Value-cut); holds(variant) {
					shortest, f.Value = variant, f.Value-cut
					continue
				}
			}
			cut /= 2
		}
		if len(shortest) < len(input) {
			return shortest
		}
	}
	return input
}

// DecidingBytes returns the sorted offsets of the bytes that an input's findings depend on: those
// with which one goes away when they are changed. It reports false if the budget did not suffice.
func (x *Examiner) DecidingBytes(input []byte, budget time.Duration, findings ...*finding.Finding) (offsets []int, finished bool) {
	v := x.variantsOf(input, budget, findings...)
	if v == nil {
		return nil, false
	}
	variant := slices.Clone(input)
	// A large change can leave an index out of range, where a small one brings it back.
	changes := []func(byte) byte{
		func(b byte) byte { return ^b }, func(b byte) byte { return b ^ 1 }, func(b byte) byte { return b - 1 },
	}
	matters := func(start, end int) bool {
		defer copy(variant[start:end], input[start:end])
		return slices.ContainsFunc(changes, func(change func(byte) byte) bool {
			for i := start; i < end; i++ {
				variant[i] = change(input[i])
			}
			return !v.isSame(v.try(variant))
		})
	}
	var search func(start, end int)
	search = func(start, end int) {
		switch {
		case start == end || v.spent() || !matters(start, end):
		case end-start == 1:
			offsets = append(offsets, start)
		default:
			search(start, (start+end)/2)
			search((start+end)/2, end)
		}
	}
	if search(0, len(input)); v.spent() {
		return nil, false
	}
	return offsets, true
}
