package symex

import (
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
	likely, unlikely := a.resized(plain, answer.Changed, exact)
	if !exact {
		unlikely = append(a.mirrored(plain, answer.Changed), unlikely...)
	}
	return a.replayDrafts(exact, len(likely), slices.Concat(likely, []draft{plain}, unlikely)...)
}

// mirrored returns a draft in which the earlier indexes that equalled a changed byte have changed with it, if there
// are any. A command that names a slot often needs the one that filled the slot to name the same, and no term links the two.
func (a *attempt) mirrored(d draft, changed []int) []draft {
	old := a.trace.input
	if len(d.input) != len(old) || len(changed) > maxField {
		return nil
	}
	input := slices.Clone(d.input)
	for _, s := range a.trace.steps[:a.at] {
		if s.assumed == nil || s.assumed.Kind != semantics.PinAddress || a.trace.spans.of(s.cond).len() > maxField {
			continue
		}
		for _, offset := range expr.Inputs(s.cond) {
			i := slices.IndexFunc(changed, func(c int) bool { return old[c] == old[offset] })
			if i >= 0 && !slices.Contains(d.kept, offset) {
				input[offset] = d.input[changed[i]]
			}
		}
	}
	if slices.Equal(input, d.input) {
		return nil
	}
	return []draft{{input, d.kept}}
}

// replayDrafts is replay for the drafts of one answer, of which the one at index plain is the answer as it came.
func (a *attempt) replayDrafts(exact bool, plain int, drafts ...draft) bool {
	a.counts.Answers++
	for i, d := range drafts {
		met, repairs := a.follow(d)
		if met && (repairs > 0 || i != plain) {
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
		tr := a.run(d.input, a.trace.trackFrom, a.trace)
		a.last, a.kept = tr, d.kept
		if met = a.metBy(tr); met && a.choice.spot != nil {
			defer a.note(a.choice) // after planning, which judges the trace by what is new in it
			if tr.nearest.cost < a.trace.nearest.cost && a.compass.leads(tr.nearest) {
				a.agenda.lines[a.line].bonus = approachBonus
			}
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
	if at := a.counterpart(tr); at >= 0 {
		way := tr.steps[at].way
		return way == a.choice.way || !hasDestination(flipped, a.choice.way) && way != flipped.way
	}
	return !hasDestination(flipped, a.choice.way) && a.departure(tr) < 0
}

// counterpart returns the step of a run that is the same turn of the same place as the task's, or -1.
func (a *attempt) counterpart(tr *trace) int {
	flipped, turn := a.trace.steps[a.at], 0
	same := func(s step) bool { return s.spot.place == flipped.spot.place && s.kind == flipped.kind }
	for _, s := range a.trace.steps[:a.at] {
		if same(s) {
			turn++
		}
	}
	return slices.IndexFunc(tr.steps, func(s step) bool {
		if same(s) {
			turn--
		}
		return turn < 0
	})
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
		case passed[s.spot.place] && !made[mix(s.spot.place, s.way)] && (a.choice.spot == nil || s.spot.place != a.choice.spot.place || s.way != a.choice.way):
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
