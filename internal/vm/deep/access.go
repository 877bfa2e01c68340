package deep

import (
	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// access is a use of memory through a pointer.
type access struct {
	pointer tag
	source  *source
	// at is addr in the terms of the source's variables.
	addr, at, size int64
	write          bool
	pc             uint64 // 0 in a replaced function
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

func (c *Checker) newAccess(t tag, addr uint32, size int64) access {
	s := c.all[t.source()]
	return access{pointer: t, source: s, addr: int64(addr), at: int64(addr) - s.base(t), size: size}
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
	o.walk = walk{t &^ history, r.Addr, r.Addr - last.addr, c.run}
	a := c.newAccess(t, r.Addr, int64(o.inst.MemBytes))
	if v, _ := a.source.boundIn(c.run); v != nil && a.liesIn(v.Smallest()) && c.isLive(t) {
		return
	}
	a.op, a.pc, a.write = o, o.inst.Addr, o.inst.Access()&x86.Write != 0
	a.walks = last.pointer == o.walk.pointer && last.run == c.run && last.step == o.walk.step
	if e, bad := c.judge(&a); bad {
		c.report(e, o, r)
	}
}

func (a *access) liesIn(v *program.Variable) bool { return v.Start <= a.at && a.at+a.size <= v.End }

// distanceFrom returns the count of bytes between the access and a variable, which is negative if they overlap.
func (a *access) distanceFrom(v *program.Variable) int64 { return max(a.at-v.End, v.Start-a.at-a.size) }

// walksFrom reports whether the instruction's last access, a step away, was in a variable.
func (a *access) walksFrom(v *program.Variable) bool {
	return a.walks && (&access{at: a.at - int64(int32(a.op.walk.step)), size: a.size}).liesIn(v)
}

// isHandedOver reports whether the function that made the pointer has passed it on as it was. A compiler
// keeps an address into which it has folded a part of an index to itself, so this one is the program's own.
func (a *access) isHandedOver() bool {
	return a.pointer&movedByOwner == 0 && !a.source.open && (a.op == nil || !a.source.isOwnedBy(a.op))
}

// fault describes the access as an error.
func (a *access) fault(kind Kind, v *program.Variable) Error {
	first := a.at
	if kind == OutOfBounds && v.Contains(first) {
		first = v.End
	}
	return Error{Kind: kind, Variable: v, Write: a.write, Addr: uint64(a.addr + first - a.at), Size: uint64(a.size), Offset: first - v.Start}
}

// isLive reports whether a pointer is a static's, or the call that made its frame has not returned.
func (c *Checker) isLive(t tag) bool { return t.top() == 0 || c.isLiveFrame(t.top(), t.serial()) }

func (c *Checker) isLiveFrame(top, serial uint32) bool {
	call := c.load(top-wordSize, wordSize).tag
	return call.kind() == returnAddress && call.serial() == serial
}
