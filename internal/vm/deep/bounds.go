package deep

import (
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

const (
	// near is how far out an access may start and still be laid to a variable: AddressSanitizer's usual redzone.
	near = 32
	// nearBound is that for a variable which the same source has been seen to stand for.
	nearBound = 4096
	// longestMisfit is the longest access that is laid to a scalar. Continuations copy whole stacks from a scalar's address.
	longestMisfit = 256
)

// access is a use of memory through a pointer.
type access struct {
	pointer    tag
	addr, size int64
	write      bool
	// op is nil for an access by a replaced function or the kernel, and isText then says that it goes by a terminator.
	op     *op
	isText bool
	// walks says that the instruction has come here in even steps.
	walks bool
}

// walk is an instruction's last access.
type walk struct {
	pointer    tag
	addr, step uint32
	run        uint32
}

func (c *Checker) checkAccess(o *op, r *jit.Record) {
	base, index := c.parts(&o.address)
	if base.unset|index.unset != 0 {
		c.reportUse(AsAddress, blame(base, index), o, r)
		for _, reg := range [...]x86.GPR{o.address.base, o.address.index} {
			if reg != none {
				c.gpr[reg].unset = 0
			}
		}
	}
	t := c.addressTag(o, r, base.tag, index.tag)
	if t.kind() == pointer && o.address.source == 0 && o.address.displacement != 0 {
		t = c.displace(t, o.address.displacement, o)
	}
	if t.kind() != pointer {
		return
	}
	last := o.walk
	o.walk = walk{t, r.Addr, r.Addr - last.addr, c.run}
	s, a := c.all[t.source()], access{pointer: t, addr: int64(r.Addr), size: int64(o.inst.MemBytes), op: o}
	if v, _ := s.boundIn(c.run); v != nil && a.liesIn(v, s) && c.isLive(t) {
		return
	}
	a.write, a.walks = o.inst.Access()&x86.Write != 0, last.pointer == t && last.run == c.run && last.step == o.walk.step
	if e, bad := c.judge(a); bad {
		c.report(e, o, r)
	}
}

func (a *access) liesIn(v *program.Variable, s *source) bool {
	at := a.addr - s.base(a.pointer)
	return v.Start <= at && at+a.size <= v.End
}

// isLive reports whether a pointer is a static's, or the call that made its frame has not returned.
func (c *Checker) isLive(t tag) bool {
	if t.top() == 0 {
		return true
	}
	call := c.load(t.top()-wordSize, wordSize).tag
	return call.kind() == returnAddress && call.serial() == t.serial()
}

func (c *Checker) judge(a access) (e Error, bad bool) {
	s := c.all[a.pointer.source()]
	c.resolve(s)
	var home *program.Variable
	if i := slices.IndexFunc(s.meant, func(v *program.Variable) bool { return a.liesIn(v, s) }); i >= 0 {
		home = s.meant[i]
	}
	v := home
	switch {
	case !c.isLive(a.pointer):
		e.Kind = UseAfterReturn
	case home != nil:
		v = c.leftFor(home, s, a)
	default:
		if v = c.left(s, a); v != nil && c.isExcused(v, s, a) {
			v = nil
		}
	}
	if v == nil {
		return e, false
	}
	base := s.base(a.pointer)
	e.Variable, e.Write, e.Addr, e.Size = v, a.write, uint64(a.addr), uint64(a.size)
	if e.Kind == OutOfBounds && v.Contains(a.addr-base) {
		e.Addr = uint64(base + v.End)
	}
	e.Offset = int64(e.Addr) - base - v.Start
	return e, true
}

// leftFor returns the variable that an access has left for another that its source may stand for, or nil.
func (c *Checker) leftFor(home *program.Variable, s *source, a access) *program.Variable {
	bound, used := s.boundIn(c.run)
	switch {
	case bound != nil && bound.Start != home.Start && s.means(bound):
		// One instruction can serve two locals, since the compiler knows that they touch, but not two statics.
		previous := access{pointer: a.pointer, size: a.size}
		if a.walks {
			previous.addr = a.addr - int64(int32(a.op.walk.step))
		}
		if s.layout == nil && a.distanceFrom(bound, s) < near || previous.liesIn(bound, s) {
			return bound
		}
	case !used && a.stepsBackFrom(s.anchor, s):
		return s.anchor
	}
	s.bind(home, c.run)
	return nil
}

// stepsBackFrom reports whether a negative index has taken the access from an array's start to just before it.
func (a *access) stepsBackFrom(v *program.Variable, s *source) bool {
	return v != nil && a.pointer&steppedBack != 0 && s.parent == nil && isIndexable(v) &&
		a.addr < s.base(a.pointer)+v.Start && a.distanceFrom(v, s) < reach(v)
}

func isIndexable(v *program.Variable) bool {
	return v.Shape == program.Array || v.Shape == program.AnyShape
}

// reach is how far out an index that is off by a little takes an access.
func reach(v *program.Variable) int64 { return max(near, v.Element) }

// distanceFrom returns the count of bytes between the access and a variable, which is negative if they overlap.
func (a *access) distanceFrom(v *program.Variable, s *source) int64 {
	at := a.addr - s.base(a.pointer)
	return max(at-v.End, v.Start-at-a.size)
}

// left returns the variable that an access was meant for, given that it lies in none that its source may stand for, or nil.
func (c *Checker) left(s *source, a access) *program.Variable {
	at := a.addr - s.base(a.pointer)
	if i := slices.IndexFunc(s.meant, func(v *program.Variable) bool { return v.Contains(at) }); i >= 0 {
		return s.meant[i]
	}
	bound, used := s.boundIn(c.run)
	if used {
		if bound != nil && isLeftAfterUse(bound, s, a) {
			return bound
		}
		return nil
	}
	_, landing, _ := c.around(s, at)
	if v := s.anchor; v != nil && a.distanceFrom(v, s) < reach(v) && v.Shape != program.Scalar {
		if at >= v.End && s.at >= v.Start && !isFolded(v, landing, s, a) || at < v.Start && isUnderflow(v, landing, s, a) {
			return v
		}
	}
	if landing == nil || !isIndexable(landing) || !a.liesIn(landing, s) {
		landing = nil
	}
	s.bind(landing, c.run)
	return nil
}

func isLeftAfterUse(v *program.Variable, s *source, a access) bool {
	distance, below := a.distanceFrom(v, s), a.addr-s.base(a.pointer) < v.Start
	switch {
	case v.Shape == program.Scalar:
		return a.walks && distance <= 0 && (a.write || a.size < wordSize) // collectors read every word from a scalar's address on
	case !s.means(v):
		return distance < reach(v)
	case s.layout == nil:
	case below && (v.Shape != program.Array || v.Adjoined && !a.walks && a.pointer&steppedBack == 0):
		return false // a structure may be a part of a larger one, and a start may be an end too
	case !below && s.at >= v.End && !a.walks:
		return false // and an end may be a start
	}
	return distance < max(nearBound, v.Element)
}

// isUnderflow judges a first access before the array whose start its source is. That start may also be the end of something else.
func isUnderflow(v, landing *program.Variable, s *source, a access) bool {
	if a.stepsBackFrom(v, s) {
		return true
	}
	return isIndexable(v) && s.parent == nil && !v.Adjoined && (landing == nil || landing.Shape == program.Scalar)
}

// foldedIndexes are what programs subtract from a character to index a table, and compilers from the table's address instead.
var foldedIndexes = []int64{1, '0', 'A', 'a', 'A' - 10, 'a' - 10}

// isFolded reports whether a first access beyond a variable is rather one into what lies there, from an address with a part of the index in it.
func isFolded(v, landing *program.Variable, s *source, a access) bool {
	if s.function == 0 {
		return false // the source is a word of data
	}
	stride := a.size
	if a.op != nil && a.op.address.index != none {
		stride = max(stride, int64(a.op.address.scale))
	}
	if landing == nil {
		// Among the statics, that may be a table with no name.
		return s.layout == nil && !isPaddingAfter(v, a.addr-s.base(a.pointer), s)
	}
	if !isIndexable(landing) {
		return false
	}
	if a.op != nil && v.Element%stride != 0 && landing.Element%stride == 0 {
		return true
	}
	const widestElement = 64 // of an array whose type is unknown
	if landing.Element == 0 && landing.Start-s.at <= widestElement {
		return true
	}
	stride = max(landing.Element, stride)
	return slices.Contains(foldedIndexes, (landing.Start-s.at+stride-1)/stride)
}

func isPaddingAfter(v *program.Variable, at int64, s *source) bool {
	g := s.module.GlobalAt(uint64(at))
	return g != nil && int64(g.Start) == v.Start && !g.PaddingIsUsed()
}

// isExcused reports whether correct code may make an access that leaves a variable.
func (c *Checker) isExcused(v *program.Variable, s *source, a access) bool {
	const vector = 16
	at := a.addr - s.base(a.pointer)
	startsInside := v.Contains(at)
	switch {
	case v.Shape == program.Scalar && a.size > longestMisfit:
		return true
	case a.op != nil && !a.write && startsInside && a.addr%min(a.size, vector) == 0:
		return true // compilers widen aligned loads
	case a.op != nil && !a.write && a.size >= wordSize && c.isLibraryCode(a.op.inst.Addr):
		return true // it scans a word at a time
	case s.layout == nil:
		return s.function != 0 && c.isLibraryCode(s.pc)
	}
	return at >= v.Start && at+a.size <= v.Limit && c.mayBeRival(v, s, a)
}

// isLibraryCode reports whether an instruction is the runtime's, and not from a header.
func (c *Checker) isLibraryCode(pc uint64) bool {
	loc, ok := c.host.Locate(pc)
	return !ok || loc.Module.Runtime() || loc.Module.RuntimeAt(loc.Addr) && loc.Module.Symbolize(loc.Addr)[0].File == ""
}

// mayBeRival reports whether an access between a local's end and its limit may be to a larger thing that has its place for now.
func (c *Checker) mayBeRival(v *program.Variable, s *source, a access) bool {
	start := s.base(a.pointer) + v.Start
	// Most temporaries that are indexed hold a pointer first, as a string or a stream does.
	if first, _ := c.host.Load64(uint64(start)); v.Shape == program.Opaque || v.Shape == program.Record ||
		c.load(uint32(start), wordSize).tag.isAddress() || c.isPointer(first) {
		return true
	}
	switch {
	case a.op == nil && a.isText:
		return v.Shape != program.Array
	case a.op == nil:
		return s.layout.MayBeTemporary(v, a.addr+a.size-start)
	case v.Shape != program.Array || v.Element%a.size != 0:
		return true
	}
	return !a.walks && a.op.address.index == none && a.op.address.displacement != 0
}

func (c *Checker) isPointer(value uint64) bool {
	_, readable := c.host.Load64(value)
	return readable && value >= mem.MinAddr
}
