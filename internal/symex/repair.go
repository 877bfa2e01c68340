package symex

import (
	"bytes"
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/solver"
)

const (
	// maxRepairs is enough for a few nested lengths, with a checksum again after each.
	maxRepairs = 8
	// maxRuns is the budget of runs for one task.
	maxRuns = 20
	// maxResize is the most bytes that are inserted for a length field.
	maxResize = 1 << 16
)

// draft is an answer on its way to becoming an input that follows the path.
type draft struct {
	input []byte
	// kept has the sorted offsets of the bytes that meet the goal, which no repair may change.
	kept []int
}

// splice returns the draft with some bytes replaced by any number of others.
func (d draft) splice(old span, replacement []byte) draft {
	kept := slices.Clone(d.kept)
	for i := range kept {
		if kept[i] >= old.hi {
			kept[i] += len(replacement) - old.len()
		}
	}
	return draft{slices.Concat(d.input[:old.lo], replacement, d.input[old.hi:]), kept}
}

// replay runs an answer, repairs it if it leaves the path early, and reports whether it met the goal.
// An exact answer is one that broke no condition of the path.
func (a *attempt) replay(g goal, answer solver.Answer, exact bool) bool {
	kept := slices.Concat(expr.Inputs(g.cond), answer.Changed)
	slices.Sort(kept)
	plain := draft{answer.Input, slices.Compact(kept)}
	return a.replayDrafts(exact, append(a.resized(plain, answer.Changed, exact), plain)...)
}

// replayDrafts is replay for the drafts of one answer, of which the last is the answer as it came.
func (a *attempt) replayDrafts(exact bool, drafts ...draft) bool {
	a.counts.Answers++
	for i, d := range drafts {
		met, repairs := a.follow(d)
		if met && (repairs > 0 || i < len(drafts)-1) {
			a.counts.Repaired++
		}
		if met {
			return true
		}
	}
	switch {
	case a.kind.asksForBug():
	case exact:
		a.counts.Diverged++
	default:
		a.counts.GuessesMissed++
	}
	return false
}

// follow runs a draft, and for as long as it turns off the task's path, solves the branch where it did.
// That computes checksums again, and corrects the lengths of whatever encloses a part that has grown.
func (a *attempt) follow(d draft) (met bool, repairs int) {
	for ; a.runs < maxRuns && a.ctx.Err() == nil; repairs++ {
		a.runs++
		a.try(d.input)
		tr := a.run(d.input, a.trace.trackFrom)
		if met = a.metBy(tr); met && a.choice.spot != nil {
			defer a.note(a.choice) // after planning, which judges the trace by what is new in it
		}
		var repaired []byte
		if !met && repairs < maxRepairs {
			repaired = a.repair(tr, d.kept)
		}
		if repaired == nil || tr.fresh {
			a.adopt(tr)
		}
		if repaired == nil {
			break
		}
		d.input = repaired
	}
	return met, repairs
}

// metBy reports whether a run did what the task wanted.
func (a *attempt) metBy(tr *trace) bool {
	if a.kind.asksForBug() {
		return tr.failed
	}
	flipped := a.trace.steps[a.at]
	if flipped.kind == assumedTask {
		// An assumption that no longer holds may leave no step behind, so it is enough to get that far.
		return a.departure(tr) < 0
	}
	turn := 0
	for _, s := range a.trace.steps[:a.at] {
		if s.spot.place == flipped.spot.place && s.kind == flipped.kind {
			turn++
		}
	}
	for _, s := range tr.steps {
		if s.spot.place == flipped.spot.place && s.kind == flipped.kind {
			if turn--; turn < 0 {
				return s.way == a.choice.way || !hasDestination(flipped, a.choice.way) && s.way != flipped.way
			}
		}
	}
	return !hasDestination(flipped, a.choice.way) && a.departure(tr) < 0
}

// departure returns the step at which a run left the task's path, or -1. That is the first choice that the path
// never made at a place that it passed, since loops may take other counts of turns. Failing that, it is the first difference.
func (a *attempt) departure(tr *trace) int {
	passed, made := map[uint64]bool{}, map[uint64]bool{}
	var path []step
	for _, s := range a.trace.steps[:a.at] {
		if s.isOwnChoice() {
			passed[s.spot.place], made[mix(s.spot.place, s.way)] = true, true
			path = append(path, s)
		}
	}
	different := -1
	for i, s := range tr.steps {
		switch {
		case !s.isOwnChoice():
		case len(path) == 0 && different < 0:
			return -1
		case passed[s.spot.place] && !made[mix(s.spot.place, s.way)] && (a.choice.spot == nil || mix(s.spot.place, s.way) != a.choice.key()):
			return i
		case different >= 0:
		case s.spot.place != path[0].spot.place || s.way != path[0].way:
			different = i
		default:
			path = path[1:]
		}
	}
	return different
}

// repair returns the input of a run with the branch flipped at which it left the task's path, or nil.
func (a *attempt) repair(tr *trace, kept []int) []byte {
	at := a.departure(tr)
	if at < 0 || tr.steps[at].kind != branchTask {
		return nil
	}
	cond := tr.terms.Not(tr.steps[at].cond)
	field, isChecksum := tr.storedChecksum(cond)
	answer := a.solver.Solve(a.ctx, solver.Query{
		Path: tr.path, Prefix: at, Goal: cond, Budget: a.queryBudget(), Strict: true, Cheap: !isChecksum,
		Frozen: func(offset int) bool {
			_, isKept := slices.BinarySearch(kept, offset)
			return isKept || isChecksum && !field.has(offset)
		},
		Ignore: func(i int) bool {
			s := tr.steps[i]
			_, ok := tr.storedChecksum(s.cond)
			return ok || s.assumed != nil && s.assumed.Kind == semantics.PinLength
		},
	})
	if answer.Status != solver.Sat {
		return nil
	}
	return answer.Input
}

// resized returns drafts in which the data has followed a length that the answer changed, the likeliest first.
func (a *attempt) resized(d draft, changed []int, exact bool) []draft {
	if exact && a.kind != assumedTask || len(d.input) != len(a.trace.input) {
		return nil
	}
	steps := a.trace.steps[:a.at]
	if a.kind == assumedTask {
		steps = a.trace.steps[:a.at+1]
	}
	ev := a.trace.evaluator(d.input, changed)
	var broken []step
	for _, s := range steps {
		if _, isChecksum := a.trace.storedChecksum(s.cond); !isChecksum && ev.value(s.cond) == 0 {
			broken = append(broken, s)
		}
	}
	for _, s := range broken {
		if s.assumed != nil && s.assumed.Covers.Len > 0 {
			covers, length := s.assumed.Covers, s.assumed.Pinned
			return d.resize(int64(ev.value(length)-length.Value()), covers.Offset+covers.Len)
		}
	}
	for _, s := range broken {
		if !boundsLength(s) {
			continue
		}
		field := fieldAround(expr.Inputs(s.cond), changed)
		if before, after, ok := readLengths(a.trace.input, d.input, field); ok {
			// The data follows the field, or the rest of a header.
			return d.resize(after-before, field.hi+int(before), field.hi+int(before)+maxField/2, len(d.input))
		}
	}
	return nil
}

// boundsLength reports whether a step could be there because of a length: a pin, or a test of order.
func boundsLength(s step) bool {
	cond := s.cond
	if cond.Op() == expr.OpNot {
		cond = cond.Arg(0)
	}
	return s.assumed != nil && s.assumed.Pinned != nil || cond.Op() == expr.OpUlt || cond.Op() == expr.OpSlt
}

// fieldAround returns the run of consecutive offsets that holds a changed one. Both lists are sorted.
func fieldAround(offsets, changed []int) span {
	for i, offset := range offsets {
		if _, ok := slices.BinarySearch(changed, offset); !ok {
			continue
		}
		field := span{offset, offset + 1}
		for j := i - 1; j >= 0 && offsets[j] == field.lo-1; j-- {
			field.lo--
		}
		for j := i + 1; j < len(offsets) && offsets[j] == field.hi; j++ {
			field.hi++
		}
		return field
	}
	return noSpan
}

// readLengths reads a field of two inputs, in the byte order that makes it a likely length.
func readLengths(old, changed []byte, field span) (before, after int64, ok bool) {
	if field.len() == 0 || field.len() > maxField {
		return 0, 0, false
	}
	read := func(input []byte) (little, big uint64) {
		for i, c := range input[field.lo:field.hi] {
			little, big = little|uint64(c)<<(8*i), big<<8|uint64(c)
		}
		return little, big
	}
	x, xBig := read(old)
	y, yBig := read(changed)
	if xBig < x || xBig == x && yBig < y {
		x, y = xBig, yBig
	}
	return int64(x), int64(y), x <= uint64(len(old)) && y <= x+maxResize
}

// resize returns, for each place at which some data may end, the draft with that data longer or shorter by delta.
func (d draft) resize(delta int64, ends ...int) []draft {
	if delta == 0 || delta > maxResize || delta < -maxResize || len(d.input)+int(delta) > maxInput {
		return nil
	}
	for i := range ends {
		ends[i] = min(ends[i], len(d.input))
	}
	var drafts []draft
	for _, end := range slices.Compact(ends) {
		cut := span{end + min(0, int(delta)), end}
		if cut.lo < 1 || slices.ContainsFunc(d.kept, cut.has) {
			continue
		}
		// More of the last byte is likelier to be valid than any constant.
		drafts = append(drafts, d.splice(cut, bytes.Repeat(d.input[end-1:end], max(0, int(delta)))))
	}
	return drafts
}
