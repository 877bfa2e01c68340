package vm

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/jit"
	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// This file checks the bounds of variables. They cannot be moved apart as heap objects are, so an
// instruction is caught only in the padding that alignment has left. An access that the machine
// makes for the guest has a known start, and is held to the variable that it starts in.

// loadedGlobals is a module whose globals are checked.
type loadedGlobals struct {
	program.Range // in the guest
	bias          uint64
	module        *program.Module
}

// guardGlobals marks the padding in the modules that the program links, which are never unloaded.
func (m *Machine) guardGlobals() {
	for _, each := range m.mappings {
		if p := m.program; each.module != p.Main && !slices.Contains(p.Libraries, each.module) {
			continue
		}
		all := each.module.Globals()
		if len(all) == 0 {
			continue
		}
		extent := program.Range{Start: all[0].Start + each.bias, End: all[len(all)-1].End + each.bias}
		if known, _ := m.globalAt(extent.Start); known != nil {
			continue
		}
		m.globals = append(m.globals, loadedGlobals{extent, each.bias, each.module})
		for _, g := range all {
			m.space.SetShadow(g.End+each.bias, g.Padding, mem.Padding)
		}
		if m.config.Mode == Fast {
			m.markEnds(m.globals[len(m.globals)-1])
		}
	}
}

func (in *image) markEnds(of loadedGlobals) {
	for _, g := range of.module.Globals() {
		in.space.MarkEnd(g.End + of.bias)
	}
}

// globalAt returns the global that holds an address in itself or in its padding, and the bias of its module.
func (m *Machine) globalAt(addr uint64) (*program.Global, uint64) {
	for _, each := range m.globals {
		if each.Contains(addr) {
			return each.module.GlobalAt(addr - each.bias), each.bias
		}
	}
	return nil, 0
}

// checkGlobalPadding judges an instruction's access.
func (m *Machine) checkGlobalPadding(a access, from origin) {
	bad, found := m.space.FindShadow(a.addr, a.size, mem.Padding)
	if !found {
		return
	}
	// Compilers widen aligned loads, and collectors scan every word. An index is never in a fixed address.
	const word = 8
	operand, _ := from.inst.Memory()
	if !a.write && (a.addr%min(a.size, word) == 0 && bad > a.addr || a.size >= word) || x86.IsFixedAddress(operand) {
		return
	}
	if g, bias := m.globalAt(bad); g != nil && g.Padding > 0 && !g.PaddingIsUsed() {
		m.report(pastGlobal(a, bad, g, bias), from)
	} else {
		m.space.ClearShadow(a.addr, a.size, mem.Padding)
	}
}

func pastGlobal(a access, bad uint64, g *program.Global, bias uint64) Error {
	detail := fmt.Sprintf("%d bytes after the %d-byte global %s", bad-bias-g.End, g.End-g.Start, program.Demangle(g.Name))
	return Error{Kind: GlobalBufferOverflow, Write: a.write, Addr: bad, Size: a.size, Detail: detail}
}

func pastLocal(a access, v program.StackVariable, top uint64) Error {
	detail := fmt.Sprintf("past the end of the %d-byte local variable %s", v.Size, v.Name)
	return Error{Kind: StackBufferOverflow, Write: a.write, Addr: max(a.addr, top+uint64(v.Offset+v.Size)), Size: a.size, Detail: detail}
}

// checkVariable reports an access that starts in a variable and runs out of it.
func (m *Machine) checkVariable(a access, from origin) (reported bool) {
	if g, bias := m.globalAt(a.addr); g != nil {
		end := g.End + bias
		if reported = a.addr < end && a.size > end-a.addr; reported {
			m.report(pastGlobal(a, end, g, bias), from)
		}
		return reported
	}
	// Finding the frame is slow, so fuzzing does it only for data that comes in from the kernel.
	if a.addr-m.regs.GPR[x86.RSP] >= mem.StackSize || m.config.Mode == Fast && (!a.write || from.pc != m.syscallPC) {
		return false
	}
	frame, top := m.frameAround(a.addr, from.pc)
	if frame == nil {
		return false
	}
	for _, v := range frame.Variables {
		if a.addr-top-uint64(v.Offset) < uint64(v.Size) && a.size > top+uint64(v.Limit)-a.addr {
			m.report(pastLocal(a, v, top), from)
			return true
		}
	}
	return false
}

// frameAround returns the live frame that holds an address, and its top. The innermost one is at pc, unless that is 0.
func (m *Machine) frameAround(addr, pc uint64) (*program.StackFrame, uint64) {
	pc, sp, top := m.callAround(addr, pc)
	return m.frameOf(pc, sp, top), top
}

// callAround returns where the function whose frame holds an address now is, and the frame's extent. All are 0 if there is none.
func (m *Machine) callAround(addr, innermost uint64) (pc, sp, top uint64) {
	pc, sp = innermost, m.regs.GPR[x86.RSP]
	for call := range m.cpu.Frames(sp) {
		if top = call.Slot + 8; top > addr {
			return pc, sp, top
		}
		pc, sp = call.Return-1, top
	}
	return 0, 0, 0
}

// frameOf returns the frame of the function at pc, if that reaches from sp to top.
// A signal handler's or a coroutine's does not, since no call has made it.
func (m *Machine) frameOf(pc, sp, top uint64) *program.StackFrame {
	if loc, ok := m.Locate(pc); ok {
		if frame := loc.Module.StackFrameAt(loc.Addr); frame != nil && top-sp <= uint64(frame.Size) {
			return frame
		}
	}
	return nil
}

// firstDamagedGuard returns the innermost guard in the frames of the calls under way that has been overwritten, or the zero guard.
func (m *Machine) firstDamagedGuard() guard {
	var pc, sp uint64
	for call := range m.cpu.Frames(m.regs.GPR[x86.RSP]) {
		top := call.Slot + 8
		if frame := m.frameOf(pc, sp, top); frame != nil && len(frame.Points) > 0 {
			if damaged := m.damagedPadding(frame, top); damaged.addr >= sp {
				return damaged
			}
		}
		if !m.holds(returnAddressAt(call.Slot)) {
			if word, _ := m.space.Load64(call.Slot); m.movesFrames || m.isManaged(call.Return) || m.isReturnAddress(word) {
				break
			}
			return returnAddressAt(call.Slot)
		}
		pc, sp = call.Return-1, top
	}
	return guard{}
}

// paddingAfter returns the part of a variable's padding that generated code tends, as an offset from the frame's top.
func paddingAfter(v program.StackVariable) jit.Padding {
	p := jit.Padding{Offset: int32(v.Limit), Size: 1}
	if v.Padding >= 4 {
		p.Size = 4
	}
	return p
}

// paddingIn is jit.Region.Padding for the function at an address.
func (m *Machine) paddingIn(in mapping, addr uint64) func(uint64) []jit.Padding {
	frame := in.module.PaddedFrameAt(addr - in.bias)
	if frame == nil || !m.isUnchanged(in, addr) {
		return nil
	}
	return func(pc uint64) (all []jit.Padding) {
		point, ok := frame.Points[pc-in.bias]
		for _, v := range frame.Variables {
			if ok && v.Padding > 0 {
				p := paddingAfter(v)
				p.Base, p.Offset, p.Fill, p.Verify = point.Base, p.Offset+int32(point.Offset), point.Enters, point.Leaves
				all = append(all, p)
			}
		}
		return all
	}
}

// isUnchanged reports whether the code at an address is still its module's: generated code may have taken a plug-in's place.
func (m *Machine) isUnchanged(in mapping, addr uint64) bool {
	now, original := m.space.RestOfPage(addr), in.module.Bytes(addr-in.bias)
	return bytes.HasPrefix(now, original[:min(len(now), len(original))])
}

// framePoint returns the frame that the instruction at RIP makes or drops, or nil, and its top.
func (m *Machine) framePoint() (frame *program.StackFrame, top uint64, enters bool) {
	if loc, ok := m.Locate(m.regs.RIP); ok {
		if frame := loc.Module.PaddedFrameAt(loc.Addr); frame != nil {
			if point, ok := frame.Points[loc.Addr]; ok {
				return frame, m.regs.GPR[point.Base] + uint64(point.Offset), point.Enters
			}
		}
	}
	return nil, 0, false
}

// isIntact reports whether the padding after a variable holds its pattern.
func (m *Machine) isIntact(v program.StackVariable, top uint64) bool {
	p := paddingAfter(v)
	var now [4]byte
	data, _ := m.space.Readable(top+uint64(p.Offset), uint64(p.Size))
	copy(now[:], data)
	return int32(binary.LittleEndian.Uint32(now[:])) == p.Pattern()
}

// damagedPadding returns the first padding of a frame that has been written to, or the zero guard.
func (m *Machine) damagedPadding(frame *program.StackFrame, top uint64) guard {
	for _, v := range frame.Variables {
		if v.Padding > 0 && !m.isIntact(v, top) {
			return guard{addr: top + uint64(v.Limit), size: uint64(paddingAfter(v).Size), after: v}
		}
	}
	return guard{}
}

// badPadding reports a frame that is about to be dropped with its padding overwritten.
func (m *Machine) badPadding() {
	frame, top, _ := m.framePoint()
	if frame == nil {
		return // another plug-in with the same code has taken the place
	}
	damaged := m.damagedPadding(frame, top)
	if len(m.result.Errors) == 0 {
		m.damaged = damaged
	}
	m.crash(damaged.overwrittenBy(access{addr: damaged.addr, write: true}), origin{pc: m.regs.RIP})
}

// paddingFault explains a fault in filling a new frame's padding.
func (m *Machine) paddingFault(from origin) {
	frame, top, enters := m.framePoint()
	if !enters {
		return
	}
	for _, v := range frame.Variables {
		if a := (access{top + uint64(v.Limit), 1, true}); v.Padding > 0 && !m.accessible(a) {
			m.crash(Error{Kind: StackOverflow, Write: true, Addr: a.addr}, from)
		}
	}
}

// guard is bytes on the stack that the program must not write: a return address, or the padding after a variable.
type guard struct {
	addr, size uint64
	after      program.StackVariable // zero for a return address
}

func returnAddressAt(slot uint64) guard { return guard{addr: slot, size: 8} }

func (g guard) frameTop() uint64 { return g.addr - uint64(g.after.Limit) }

func (g guard) overwrittenBy(a access) Error {
	if g.after.Size != 0 {
		return pastLocal(a, g.after, g.frameTop())
	}
	return Error{Kind: StackBufferOverflow, Write: true, Addr: max(g.addr, a.addr), Size: a.size, Detail: "the write reaches a return address"}
}

// holds reports whether a guard is in place and not yet overwritten.
func (m *Machine) holds(g guard) bool {
	if g.after.Size != 0 {
		return m.isIntact(g.after, g.frameTop())
	}
	frame, live := m.cpu.FrameAt(g.addr)
	now, _ := m.space.Load64(g.addr)
	return live && now == frame.Return
}
