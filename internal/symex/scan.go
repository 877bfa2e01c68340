package symex

import (
	"slices"

	"symfuzz/internal/expr"
)

const (
	// maxEntries is how many entries of a table are told apart.
	maxEntries = 256
	// maxRounds is how many rounds of a challenge are.
	maxRounds = 12
)

// markScans finds the loops that look a field up in a table, and numbers their steps. Such a
// loop is a switch: it has one branch, and yet each entry that could match is another choice.
func (tr *trace) markScans() {
	open := map[uint64][]int{} // by place: the steps that have compared the latest field
	var places []uint64
	for i, s := range tr.steps {
		if s.kind != branchTask || !s.isOwnChoice() || !isMatch(positive(s.cond)) {
			continue
		}
		scan, known := open[s.spot.place]
		if !known {
			places = append(places, s.spot.place)
		} else if last := tr.steps[scan[len(scan)-1]].cond; isMatch(last) || !tr.sameField(last, s.cond) {
			tr.number(scan)
			scan = scan[:0]
		}
		open[s.spot.place] = append(scan, i)
	}
	for _, place := range places {
		tr.number(open[place])
	}
}

// sameField reports whether two conditions test one field, or more and less of one word.
func (tr *trace) sameField(x, y *expr.Term) bool {
	const longestWord = 32
	a, b := tr.spans.of(x), tr.spans.of(y)
	return a == b && a.len() <= maxField || a.lo == b.lo && b.len() <= longestWord && len(expr.Inputs(y)) == b.len()
}

func (tr *trace) number(scan []int) {
	if tr.isCounting(scan) {
		return
	}
	for entry, at := range scan[:min(len(scan), maxEntries)] {
		tr.steps[at].entry = entry
	}
}

// isCounting reports whether steps compare a value with evenly spaced numbers, as a counted loop does.
func (tr *trace) isCounting(scan []int) bool {
	var previous, stride uint64
	for i, at := range scan {
		cond := positive(tr.steps[at].cond)
		if cond.Op() != expr.OpEq {
			return false
		}
		gap := cond.Arg(0).Value() - cond.Arg(1).Value()
		// A comparison may be simplified to fewer bits on some turns than on others.
		change := (gap - previous) & expr.Mask(8)
		if i > 1 && change != stride {
			return false
		}
		previous, stride = gap, change
	}
	return true
}

// markRounds numbers the steps of a test that has to be passed again and again, with another
// answer each time. A program may only count the passes, and then no branch shows the progress.
func (tr *trace) markRounds() {
	type history struct {
		field   span
		answers []string
	}
	places := map[uint64]history{}
	for i := range tr.steps {
		s := &tr.steps[i]
		if s.kind != branchTask || s.entry > 0 || !s.isOwnChoice() || positive(s.cond).Op() != expr.OpEq {
			continue
		}
		h, field := places[s.spot.place], tr.spans.of(s.cond)
		if field != h.field && 1 < field.len() && field.len() <= maxField && field.hi <= len(tr.input) && len(h.answers) < maxRounds {
			answer := string(tr.input[field.lo:field.hi])
			switch known := slices.Index(h.answers, answer); {
			case !isMatch(s.cond):
				// One answer is no sign of rounds, unless it has just failed.
				if len(h.answers) > 1 || known >= 0 {
					s.entry = len(h.answers)
				}
			case known >= 0:
				s.entry = known
			default:
				s.entry, h.answers = len(h.answers), append(h.answers, answer)
			}
		}
		places[s.spot.place] = history{field, h.answers}
	}
}

// positive returns a condition without its negation.
func positive(cond *expr.Term) *expr.Term {
	if cond.Op() == expr.OpNot {
		return cond.Arg(0)
	}
	return cond
}
