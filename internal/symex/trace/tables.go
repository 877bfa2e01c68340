package trace

import (
	"slices"

	"symfuzz/internal/expr"
)

// maxEntries is how many entries of a table are told apart: as many as a byte can choose from.
const maxEntries = 256

// NumberTableEntries finds the loops that look a field up in a table, numbers their steps, and reports whether there
// are any. Such a loop is a switch: it has one branch, and yet each entry that could match is another choice.
func (tr *Trace) NumberTableEntries() bool {
	open := map[uint64][]int{} // by place: the steps that have compared the latest field
	var places []uint64
	for i, s := range tr.Steps {
		if !s.IsBranch() || !s.IsOwnChoice() || !IsMatch(Positive(s.Cond)) {
			continue
		}
		scan, known := open[s.Place]
		if !known {
			places = append(places, s.Place)
		} else if last := tr.Steps[scan[len(scan)-1]].Cond; IsMatch(last) || !tr.sameField(last, s.Cond) {
			tr.number(scan)
			scan = scan[:0]
		}
		open[s.Place] = append(scan, i)
	}
	for _, place := range places {
		tr.number(open[place])
	}
	return slices.ContainsFunc(tr.Steps, func(s Step) bool { return s.Entry > 0 })
}

// sameField reports whether two conditions test one field, or more and less of one word.
func (tr *Trace) sameField(x, y *expr.Term) bool {
	const longestWord = 32 // of a keyword
	a, b := tr.BytesOf(x), tr.BytesOf(y)
	return a == b && a.Len() <= MaxField || a.Start == b.Start && b.Len() <= longestWord && len(expr.Inputs(y)) == b.Len()
}

func (tr *Trace) number(scan []int) {
	if tr.isCounting(scan) {
		return
	}
	for entry, at := range scan[:min(len(scan), maxEntries)] {
		tr.Steps[at].Entry = entry
	}
}

// isCounting reports whether steps compare a value with evenly spaced numbers, as a counted loop does.
func (tr *Trace) isCounting(scan []int) bool {
	var previous, stride uint64
	for i, at := range scan {
		cond := Positive(tr.Steps[at].Cond)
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
