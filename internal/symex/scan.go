package symex

import "symfuzz/internal/expr"

// maxEntries is how many entries of a table are told apart.
const maxEntries = 256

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

// positive returns a condition without its negation.
func positive(cond *expr.Term) *expr.Term {
	if cond.Op() == expr.OpNot {
		return cond.Arg(0)
	}
	return cond
}
