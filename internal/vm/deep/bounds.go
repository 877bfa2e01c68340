package deep

import (
	"slices"

	"symfuzz/internal/program"
)

// This file decides which variable an access was meant for, where its source leaves that open.

const (
	// Near is how far out an access may start and still be laid to a variable: AddressSanitizer's usual redzone.
	Near = 32
	// nearBound is that for a variable which the same source has been seen to stand for.
	nearBound = 4096
)

func (c *Checker) judge(a *access) (e Error, bad bool) {
	s := a.source
	if s.dynamic {
		return c.judgeDynamic(a)
	}
	c.resolve(s)
	bound, used := s.boundIn(c.run)
	var home, left *program.Variable
	if bound != nil && a.liesIn(bound) {
		home = bound
	} else if i := slices.IndexFunc(s.meant, a.liesIn); i >= 0 {
		home = s.meant[i]
	}
	switch {
	case !c.isLive(a.pointer):
		if home == nil {
			return e, false
		}
		return a.fault(UseAfterReturn, home), true
	case home == nil:
		left = c.left(a, bound, used)
	case !used || bound != nil && bound != home:
		left = leftFor(home, a, bound)
	}
	if left != nil && !c.isExcused(left, left, a) {
		return a.fault(OutOfBounds, c.liveIn(left, a)), true
	}
	if home != nil {
		s.bind(home, c.run)
		if live := c.liveIn(home, a); !a.liesIn(live) && a.distanceFrom(live) < reach(live) && !c.isExcused(live, home, a) {
			return a.fault(OutOfBounds, live), true
		}
	}
	return e, false
}

// liveIn returns the one of the locals in a place that is in scope where their function now is.
func (c *Checker) liveIn(v *program.Variable, a *access) *program.Variable {
	if len(v.Sharers) == 0 {
		return v
	}
	return v.LiveAt(c.ownerAt(a))
}

// ownerAt returns the instruction that the function with the access's frame is at.
func (c *Checker) ownerAt(a *access) uint64 {
	var at code
	if a.op != nil {
		at = a.op.code
	} else {
		at = c.codeAt(a.pc)
	}
	if at.layout == a.source.layout {
		return a.pc - at.bias
	}
	return c.callSites[a.pointer.top()]
}

// reach is how far out an index that is off by a little takes an access.
func reach(v *program.Variable) int64 { return max(Near, 3*v.Element()) }

// leftFor returns the variable that an access has left for another that its source may stand for, or nil.
func leftFor(home *program.Variable, a *access, bound *program.Variable) *program.Variable {
	s := a.source
	if bound != nil && bound.Start != home.Start && s.means(bound) {
		// One instruction can serve two locals, since the compiler knows that they touch, but not two statics.
		if s.layout == nil && a.distanceFrom(bound) < Near || a.walksFrom(bound) {
			return bound
		}
	}
	return a.firstStray(home, bound)
}

// left returns the variable that an access was meant for, given that it lies in none that its source may stand for, or nil.
func (c *Checker) left(a *access, bound *program.Variable, used bool) *program.Variable {
	s := a.source
	if i := slices.IndexFunc(s.meant, func(v *program.Variable) bool { return v.Contains(a.at) }); i >= 0 {
		return s.meant[i]
	}
	if bound != nil && isLeftAfterUse(bound, a) {
		return bound
	}
	if used && bound == nil {
		return nil
	}
	_, landing, _ := c.around(s, a.at)
	if landing != nil && !a.liesIn(landing) {
		landing = nil
	}
	if v := a.firstStray(landing, bound); v != nil {
		return v
	}
	if landing != nil && landing.ArrayAt(a.at) == nil {
		landing = nil
	}
	s.bind(landing, c.run)
	return nil
}

func isLeftAfterUse(v *program.Variable, a *access) bool {
	s, distance, below := a.source, a.distanceFrom(v), a.at < v.Start
	switch {
	case v.Shape == program.Scalar:
		return a.walks && distance <= 0 && (a.write || a.size < wordSize) // collectors read every word from a scalar's address on
	case !s.means(v):
		return distance < reach(v)
	case s.layout == nil:
	case below && (len(v.Arrays) == 0 || v.Adjoined && !a.walks && !a.pointer.followsData()):
		return false // a structure may be a part of a larger one, and a start may be an end too
	case !below && s.at >= v.End && !a.walks:
		return false // and an end may be a start
	}
	return distance < max(nearBound, reach(v))
}

// firstStray judges an access by itself. It returns the variable, of those that the source may stand for or else the one that
// it is bound to, for which no correct code would make it. Landing is the variable that the access lies in, or nil.
func (a *access) firstStray(landing, bound *program.Variable) *program.Variable {
	for _, v := range a.source.meant {
		if len(v.Arrays) == 0 || a.liesIn(v) || a.distanceFrom(v) >= reach(v) || bound != nil && bound.Start != v.Start {
			continue
		}
		if a.at < v.Start && a.underflows(v, landing) || a.at >= v.End && a.overflows(v, landing) {
			return v
		}
	}
	return nil
}

func (a *access) overflows(v, landing *program.Variable) bool {
	s := a.source
	switch {
	case s.at >= v.End:
		return false // the end of v may be the start of anything
	case s.parent != nil && s.at < s.parent.at && landing != nil && landing.Contains(s.parent.at):
		return false // a loop has stepped on, and reaches back to the element that it is at
	case a.isHandedOver():
		return v.Contains(s.at) && (v == s.anchor || !s.meansLanding(landing))
	case v == s.anchor:
		return !a.isFolded(v, landing)
	case !v.Contains(s.at):
		return false
	case landing != nil:
		return landing.ArrayAt(a.at) == nil
	}
	return s.layout != nil || a.isInPaddingAfter(v)
}

func (s *source) meansLanding(landing *program.Variable) bool {
	return landing != nil && s.means(landing)
}

func (a *access) underflows(v, landing *program.Variable) bool {
	s := a.source
	var other *program.ArrayPart
	if landing != nil {
		other = landing.ArrayAt(a.at)
	}
	isNameless := landing == nil && v.Adjoined
	switch {
	case s.at > v.Start && a.isHandedOver():
		return true
	case s.at > v.Start && (v != s.anchor || s.at >= v.End):
		return a.pointer&indexed != 0 && other == nil && !isNameless
	case s.at >= v.Start && a.pointer.followsData():
		return other == nil || !a.isOfSignedCharacter(landing, other)
	case s.at >= v.Start:
		// The start of v is also the end of whatever lies before it.
		return s.parent == nil && !isNameless && (landing == nil || other == nil && landing.End < s.at)
	case !a.pointer.followsData() || isNameless:
		return false
	case s.parent != nil && s.parent.anchor == v && a.at == s.at:
		return true
	}
	// The source lies an element before v.
	isFolded := a.op != nil && a.op.address.source != 0 || landing == nil || landing.Start != s.at
	first := v.ArrayAt(v.Start)
	fitsOnlyV := other == nil || first != nil && other.Cell != 0 && a.size == first.Cell && a.size != other.Cell
	return a.pointer&movedByOwner != 0 && isFolded && a.size <= v.Element() && fitsOnlyV
}

// isOfSignedCharacter reports whether the access may be to table[c + 128], for a negative c.
func (a *access) isOfSignedCharacter(landing *program.Variable, table *program.ArrayPart) bool {
	const half = 128
	return a.pointer&movedByOwner != 0 && landing.End == a.source.at && table.Size == half*max(table.Element, a.size)
}

// foldedIndexes are what programs subtract from a character to index a table, and compilers from the table's address instead.
var foldedIndexes = []int64{1, '0', 'A', 'a', 'A' - 10, 'a' - 10}

// isFolded reports whether a first access beyond an array is rather one into what lies there, from an address with a part of the index in it.
func (a *access) isFolded(v, landing *program.Variable) bool {
	s, stride := a.source, a.size
	if a.op != nil && a.op.address.index != none {
		stride = max(stride, int64(a.op.address.scale))
	}
	if landing == nil {
		// Among the statics, that may be a table with no name, which starts somewhere between v and the access.
		return s.layout == nil && !a.isInPaddingAfter(v) && (v.Element() == 0 || slices.ContainsFunc(foldedIndexes, func(index int64) bool {
			return v.End <= s.at+index*stride && s.at+index*stride <= a.at
		}))
	}
	table := landing.ArrayAt(a.at)
	if table == nil {
		return false
	}
	gap := landing.Start + table.Offset - s.at
	const widestElement = 64 // of an array whose type is unknown
	if a.op != nil && v.Element()%stride != 0 && table.Element%stride == 0 || table.Element == 0 && gap <= widestElement {
		return true
	}
	stride = max(table.Element, stride)
	return gap%max(table.Cell, 1) == 0 && slices.Contains(foldedIndexes, (gap+stride-1)/stride)
}

func (a *access) isInPaddingAfter(v *program.Variable) bool {
	g := a.source.module.GlobalAt(uint64(a.at))
	return g != nil && int64(g.Start) == v.Start && !g.PaddingIsUsed()
}
