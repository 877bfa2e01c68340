package finding

import (
	"bytes"
	"math"
	"slices"
	"time"

	"symfuzz/internal/vm"
)

const (
	// trialOverhead is about what a run with an error takes beyond its cost, mostly to unwind the stack.
	trialOverhead = 10 * time.Microsecond
	// filler stands for bytes that a program did not get. It is no terminator, digit or small number.
	filler = 0xa5
)

// trial asks whether variants of an input show its error, until a budget of work is spent.
// Work is the machine's own measure, so the answers do not depend on the computer's load.
type trial struct {
	machine *vm.Machine
	left    time.Duration

	signature uint64
	write     bool
	doubt     uint64
	stages    []int
}

// newTrial runs the input, and returns nil if it has no error. The caller holds the lock.
func (t *Triage) newTrial(input []byte, budget time.Duration) *trial {
	t.machine.SetLoopLimit(0)
	result := t.machine.Run(input)
	if len(result.Errors) == 0 {
		return nil
	}
	e := &result.Errors[0]
	tr := &trial{t.machine, budget, Signature(e), e.Write, Doubt(e), slices.Clone(result.Stages)}
	at := TargetsAt(e, t.targets)
	for i := range tr.stages {
		if !slices.Contains(at, i) {
			tr.stages[i] = 0 // the other targets that it passes on its way do not matter
		}
	}
	limitLoops(t.machine, result)
	return tr
}

// limitLoops cuts short the variants of an input that loop far more than it did.
func limitLoops(machine *vm.Machine, original *vm.Result) {
	const headroom = 1 << 10
	machine.SetLoopLimit(uint32(min(2*uint64(original.Peak)+headroom, math.MaxUint32)))
}

func (tr *trial) spent() bool { return tr.left <= 0 }

// run reports whether a variant has the same error, and with how much doubt.
func (tr *trial) run(variant []byte) (doubt uint64, same bool) {
	if tr.spent() {
		return 0, false
	}
	result := tr.machine.Run(variant)
	tr.left -= time.Duration(result.Cost) + trialOverhead + time.Duration(len(variant))
	if len(result.Errors) == 0 || result.End == vm.OutOfMemory {
		return 0, false
	}
	for i, stage := range tr.stages {
		if result.Stages[i] < stage {
			return 0, false
		}
	}
	e := &result.Errors[0]
	return Doubt(e), Signature(e) == tr.signature && e.Write == tr.write
}

// asGood reports whether a variant has the same error, no more likely to go unseen natively.
func (tr *trial) asGood(variant []byte) bool {
	doubt, same := tr.run(variant)
	return same && doubt <= tr.doubt
}

// withDirtyHeap reports whether a variant has the same error when new objects hold junk.
func (tr *trial) withDirtyHeap(variant []byte) bool {
	tr.machine.SetDirtyHeap(true)
	defer tr.machine.SetDirtyHeap(false)
	_, same := tr.run(variant)
	return same
}

// Minimize removes what it can from an input while its first error stays the same. It reports
// whether it finished within the budget; if not, the result is the shortest so far.
//
// A program that ignores a short read goes on with whatever its buffer held, and natively that differs.
// So if the input shows its error with junk after it, the result must do so too. The same goes for junk in new objects.
func (t *Triage) Minimize(input []byte, budget time.Duration) (shortest []byte, finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tr := t.newTrial(input, budget)
	if tr == nil {
		return input, true
	}
	const junkSize = 64
	junk := bytes.Repeat([]byte{filler}, junkSize)
	bearsJunk, bearsDirt := tr.asGood(slices.Concat(input, junk)), tr.withDirtyHeap(input)
	holds := func(variant []byte) bool {
		return tr.asGood(variant) && (!bearsJunk || tr.asGood(slices.Concat(variant, junk))) && (!bearsDirt || tr.withDirtyHeap(variant))
	}
	return shrink(input, holds, tr.spent), !tr.spent()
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
			for _, field := range lengthFields {
				best = field.shrinkBody(best, at, holds)
			}
		}
		for length := longestRecord; length > 1; length-- {
			remove(length, 1)
		}
	}
	return best
}

// lengthField is a way to store a length. Two bytes also serve for the low half of a longer field.
type lengthField struct{ size, low int }

var lengthFields = []lengthField{{1, 0}, {2, 0}, {2, 1}}

// shrinkBody supposes that the field at an offset gives the length of what follows. It lowers the
// field and cuts as much from the body, which neither a cut nor a changed byte can do alone.
func (l lengthField) shrinkBody(input []byte, at int, holds func([]byte) bool) []byte {
	body := at + l.size
	if body > len(input) {
		return input
	}
	low, high := at+l.low, at+l.size-1-l.low
	length := int(input[low])
	if l.size > 1 {
		if length |= int(input[high]) << 8; length <= math.MaxUint8 {
			return input // the low byte alone has been tried
		}
	}
	// The length may count the record's header too, so the body may be a little shorter.
	const longestHeader = 8
	if length > len(input)-body+longestHeader {
		return input
	}
	for cut := (length + 1) / 2; cut > 0; {
		// The cut is in the middle, clear of the rest of the header and of a terminator.
		start := body + (min(length, len(input)-body)-cut)/2
		if cut > length || start < body || start+cut > len(input) {
			cut /= 2
			continue
		}
		variant := slices.Concat(input[:start], input[start+cut:])
		variant[high] = byte((length - cut) >> 8)
		variant[low] = byte(length - cut)
		if holds(variant) {
			input, length = variant, length-cut
		} else {
			cut /= 2
		}
	}
	return input
}

// DecidingBytes returns the sorted offsets of the bytes that an input's first error depends on: those
// with which it goes away when they are changed. It reports false if the budget did not suffice.
func (t *Triage) DecidingBytes(input []byte, budget time.Duration) (offsets []int, finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tr := t.newTrial(input, budget)
	if tr == nil {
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
			_, same := tr.run(variant)
			return !same
		})
	}
	var search func(start, end int)
	search = func(start, end int) {
		switch {
		case start == end || tr.spent() || !matters(start, end):
		case end-start == 1:
			offsets = append(offsets, start)
		default:
			search(start, (start+end)/2)
			search((start+end)/2, end)
		}
	}
	if search(0, len(input)); tr.spent() {
		return nil, false
	}
	return offsets, true
}
