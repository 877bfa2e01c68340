package x86

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// GPR numbers a general-purpose register as instructions encode it.
type GPR uint8

// The general-purpose registers.
const (
	RAX GPR = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// Regs is the user-mode state of one thread.
type Regs struct {
	// FPU comes first, so that aligning a Regs aligns it for XSAVE.
	FPU    FPU
	GPR    [16]uint64
	RIP    uint64
	Flags  Flags
	FSBase uint64
	// InertFlags has AC and ID, which programs toggle to identify the CPU. They never reach the host's.
	InertFlags Flags
}

// argumentRegs carry a function's first integer arguments in the System V ABI.
var argumentRegs = [...]GPR{RDI, RSI, RDX, RCX, R8, R9}

// Arg returns the nth integer argument, from 0, of the function about to run.
func (r *Regs) Arg(n int) uint64 { return r.GPR[argumentRegs[n]] }

// SetArg sets what Arg returns.
func (r *Regs) SetArg(n int, value uint64) { r.GPR[argumentRegs[n]] = value }

// Get returns the zero-extended value of a general-purpose register of any width, or 0 for no register.
func (r *Regs) Get(name x86asm.Reg) uint64 {
	reg, offset, size, ok := Locate(name)
	if !ok {
		return 0
	}
	return r.GPR[reg] >> (8 * offset) & (^uint64(0) >> (64 - 8*size))
}

// Set writes a general-purpose register of any width as an instruction would: a 32-bit write clears the high half.
func (r *Regs) Set(name x86asm.Reg, value uint64) {
	reg, offset, size, ok := Locate(name)
	if !ok {
		return
	}
	mask := ^uint64(0) >> (64 - 8*size) << (8 * offset)
	if size == 4 {
		r.GPR[reg] = 0
	}
	r.GPR[reg] = r.GPR[reg]&^mask | value<<(8*offset)&mask
}

// Locate says which bytes of which general-purpose register a name stands for.
func Locate(r x86asm.Reg) (reg GPR, offset, size int, ok bool) {
	switch {
	case x86asm.AL <= r && r <= x86asm.BL:
		return GPR(r - x86asm.AL), 0, 1, true
	case x86asm.AH <= r && r <= x86asm.BH:
		return GPR(r - x86asm.AH), 1, 1, true
	case x86asm.SPB <= r && r <= x86asm.R15B:
		return RSP + GPR(r-x86asm.SPB), 0, 1, true
	case x86asm.AX <= r && r <= x86asm.R15W:
		return GPR(r - x86asm.AX), 0, 2, true
	case x86asm.EAX <= r && r <= x86asm.R15L:
		return GPR(r - x86asm.EAX), 0, 4, true
	case x86asm.RAX <= r && r <= x86asm.R15:
		return GPR(r - x86asm.RAX), 0, 8, true
	}
	return 0, 0, 0, false
}

// FPU is the x87, SSE and AVX state, in the standard format of XSAVE. Its first
// 512 bytes are the format of FXSAVE.
type FPU [832]byte

// Offsets into an FPU.
const (
	ControlWordOffset = 0
	MXCSROffset       = 24
	XMMOffset         = 160
	componentsOffset  = 512
	ymmHighOffset     = 576
)

// XSAVE's state components. One whose bit is clear in the header is in its
// initial state, whatever its bytes hold.
const (
	componentX87 = 1 << iota
	componentSSE
	componentAVX
)

// Reset gives the state in which Linux starts a process or a signal handler.
func (f *FPU) Reset() {
	const allMaskedX87, allMaskedSSE = 0x037f, 0x1f80
	*f = FPU{}
	binary.LittleEndian.PutUint16(f[ControlWordOffset:], allMaskedX87)
	binary.LittleEndian.PutUint32(f[MXCSROffset:], allMaskedSSE)
	f[componentsOffset] = componentX87 | componentSSE
}

// Sanitize clears the reserved bits that would make XRSTOR fault, since the state may come from guest memory.
func (f *FPU) Sanitize() {
	clear(f[MXCSROffset+2 : MXCSROffset+4])
	f[componentsOffset] &= componentX87 | componentSSE | componentAVX
	clear(f[componentsOffset+1 : ymmHighOffset])
}

// Vector returns YMMn, whose low half is XMMn.
func (r *Regs) Vector(n int) (v [32]byte) {
	if r.FPU[componentsOffset]&componentSSE != 0 {
		copy(v[:16], r.FPU[XMMOffset+16*n:])
	}
	if r.FPU[componentsOffset]&componentAVX != 0 {
		copy(v[16:], r.FPU[ymmHighOffset+16*n:])
	}
	return v
}

// SetVector sets YMMn.
func (r *Regs) SetVector(n int, v [32]byte) {
	copy(r.FPU.component(componentSSE, XMMOffset)[16*n:], v[:16])
	if [16]byte(v[16:]) != [16]byte{} || r.FPU[componentsOffset]&componentAVX != 0 {
		copy(r.FPU.component(componentAVX, ymmHighOffset)[16*n:], v[16:])
	}
}

// component returns the sixteen 16-byte registers of a component, and takes it out of its initial state.
func (f *FPU) component(bit byte, offset int) []byte {
	regs := f[offset : offset+16*16]
	if f[componentsOffset]&bit == 0 {
		clear(regs)
		f[componentsOffset] |= bit
	}
	return regs
}
