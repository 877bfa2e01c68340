// Package x86 decodes x86-64 instructions and describes the CPU's state.
// It builds on x86asm, corrects what that gets wrong, and adds what a translator
// needs: where an encoding's parts lie, control flow, and the use of memory and flags.
package x86

import (
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// MaxLen is the length of the longest instruction.
const MaxLen = 15

// Operations that x86asm lacks, numbered clear of its own.
const (
	ADCX x86asm.Op = 1<<12 + iota
	ADOX
	RDSEED
)

// ErrInvalid means that the bytes are no instruction, or one that is cut short.
var ErrInvalid = errors.New("invalid instruction")

// Inst is an instruction at an address. A memory operand's Disp is sign-extended,
// its Segment is FS, GS or none, and MemBytes is its size.
type Inst struct {
	x86asm.Inst
	Addr   uint64
	Layout Layout
	raw    [MaxLen]byte
	memArg int8 // index in Args of the explicit memory operand, or -1
}

// Layout gives the offsets of an encoding's parts.
type Layout struct {
	// Prefixes counts the legacy prefixes, which a REX or VEX prefix may follow.
	Prefixes uint8
	// Opcode is where the opcode starts, with its escape bytes.
	Opcode uint8
	// ModRM is where the opcode ends, and so where a ModRM byte would be.
	ModRM uint8
	// Rest is where the operand that ModRM encodes ends. It is 0 unless that operand is memory.
	Rest uint8
	// REX holds the W, R, X and B bits, from either a REX or a VEX prefix.
	REX uint8
	// VEX is the length of the VEX prefix: 0, 2 or 3, or 4 for EVEX.
	VEX uint8
}

// The bits of a REX prefix.
const (
	RexB = 1 << iota
	RexX
	RexR
	RexW
)

// Prefix bytes.
const (
	PrefixFS       = 0x64
	PrefixGS       = 0x65
	PrefixDataSize = 0x66
	PrefixAddrSize = 0x67
	PrefixLock     = 0xf0
	PrefixRepNE    = 0xf2
	PrefixRep      = 0xf3
	PrefixREX      = 0x40
	PrefixVEX2     = 0xc5
	PrefixVEX3     = 0xc4
	prefixEVEX     = 0x62
	escape         = 0x0f
)

// IsSegmentPrefix reports whether b overrides the segment.
func IsSegmentPrefix(b byte) bool {
	return b == 0x26 || b == 0x2e || b == 0x36 || b == 0x3e || b == PrefixFS || b == PrefixGS
}

func isLegacyPrefix(b byte) bool {
	return IsSegmentPrefix(b) || b == PrefixDataSize || b == PrefixAddrSize || b == PrefixLock || b == PrefixRepNE || b == PrefixRep
}

// Decode decodes the instruction that starts code, which lies at addr.
func Decode(code []byte, addr uint64) (Inst, error) {
	// Padding spares every reader a bounds check; the length is checked once, at the end.
	var padded [3 * MaxLen]byte
	n := copy(padded[:MaxLen], code)
	inst := Inst{Addr: addr, Layout: parseLayout(padded[:]), memArg: -1}
	copy(inst.raw[:], padded[:])

	if !inst.decodeMissing(padded[:]) {
		skip := 0
		if inst.Layout.VEX != 0 {
			skip = int(inst.Layout.Prefixes) // x86asm sees a VEX prefix only at the start
		}
		var err error
		if inst.Inst, err = x86asm.Decode(padded[skip:], 64); err != nil || inst.Op == 0 {
			return Inst{}, ErrInvalid
		}
		inst.Len += skip
	}
	inst.correct(padded[:])
	if inst.Len > n || inst.Len < int(inst.Layout.ModRM) || inst.Len < int(inst.Layout.Rest) {
		return Inst{}, ErrInvalid
	}
	return inst, nil
}

func parseLayout(code []byte) Layout {
	var l Layout
	for l.Prefixes < MaxLen && isLegacyPrefix(code[l.Prefixes]) {
		l.Prefixes++
	}
	at := l.Prefixes
	switch b := code[at]; {
	case b&0xf0 == PrefixREX:
		l.REX = b & 0x0f
		at++
	case b == PrefixVEX2:
		l.VEX, l.REX = 2, ^code[at+1]>>5&RexR
	case b == PrefixVEX3:
		l.VEX, l.REX = 3, ^code[at+1]>>5|code[at+2]>>4&RexW
	case b == prefixEVEX:
		l.VEX, l.REX = 4, ^code[at+1]>>5|code[at+2]>>4&RexW
	}
	l.Opcode = at + l.VEX
	l.ModRM = l.Opcode + 1
	if l.VEX == 0 && code[l.Opcode] == escape {
		l.ModRM++
		if second := code[l.Opcode+1]; second == 0x38 || second == 0x3a {
			l.ModRM++
		}
	}
	return l
}

// decodeMissing decodes the instructions that x86asm does not know.
func (i *Inst) decodeMissing(code []byte) bool {
	l := i.Layout
	if l.VEX != 0 || code[l.Opcode] != escape {
		return false
	}
	opcode, modRM := code[l.Opcode+1:l.ModRM], code[l.ModRM]
	wide := l.REX&RexW != 0
	i.Inst = x86asm.Inst{Mode: 64, AddrSize: 64, DataSize: 32}
	if wide {
		i.DataSize = 64
	}
	rm, end := i.parseModRM(code)
	i.Len = end
	switch {
	case 0x19 <= opcode[0] && opcode[0] <= 0x1e, opcode[0] == 0x0d && modRM>>3&7 != 1:
		// Hints, which do nothing while CET and MPX are off: endbr64, rdssp and prefetch among them.
		i.Op = x86asm.NOP
	case opcode[0] == 0x38 && opcode[1] == 0xf6 && (i.HasPrefix(PrefixDataSize) || i.HasPrefix(PrefixRep)):
		i.Op, i.MemBytes = ADCX, i.DataSize/8
		if i.HasPrefix(PrefixRep) {
			i.Op = ADOX
		}
		i.Args[0], i.Args[1] = sizedReg(modRM>>3&7|l.REX&RexR<<1, wide), rm
	case opcode[0] == 0xc7 && modRM>>3 == 0x1f && !i.HasPrefix(PrefixRep):
		i.Op, i.Args[0] = RDSEED, rm
	default:
		return false
	}
	return true
}

func sizedReg(number byte, wide bool) x86asm.Reg {
	if wide {
		return x86asm.RAX + x86asm.Reg(number)
	}
	return x86asm.EAX + x86asm.Reg(number)
}

// parseModRM returns the operand in the r/m field, and the offset at which it ends.
func (i *Inst) parseModRM(code []byte) (x86asm.Arg, int) {
	if modRM := code[i.Layout.ModRM]; modRM>>6 == 3 {
		return sizedReg(modRM&7|i.Layout.REX&RexB<<3, i.Layout.REX&RexW != 0), int(i.Layout.ModRM) + 1
	}
	return i.parseMemory(code)
}

func (i *Inst) parseMemory(code []byte) (m x86asm.Mem, end int) {
	const useSIB, noIndex, noBase = 4, 4, 5
	rex, wide := i.Layout.REX, !i.HasPrefix(PrefixAddrSize)
	at := int(i.Layout.ModRM)
	mod, base := code[at]>>6, code[at]&7
	at++
	hasSIB := base == useSIB
	if hasSIB {
		if index := code[at]>>3&7 | rex&RexX<<2; index != noIndex {
			m.Index, m.Scale = sizedReg(index, wide), 1<<(code[at]>>6)
		}
		base = code[at] & 7
		at++
	}
	switch {
	case mod != 0 || base != noBase:
		m.Base = sizedReg(base|rex&RexB<<3, wide)
	case !hasSIB:
		m.Base = x86asm.RIP
	}
	switch {
	case mod == 1:
		m.Disp = int64(int8(code[at]))
		at++
	case mod == 2 || mod == 0 && base == noBase:
		m.Disp = int64(int32(binary.LittleEndian.Uint32(code[at:])))
		at += 4
	}
	m.Segment = i.segment()
	return m, at
}

func (i *Inst) segment() (segment x86asm.Reg) {
	for _, b := range i.raw[:i.Layout.Prefixes] {
		switch b {
		case PrefixFS:
			segment = x86asm.FS
		case PrefixGS:
			segment = x86asm.GS
		}
	}
	return segment
}

// correct mends x86asm's result. It reads the memory operand again, since x86asm
// leaves displacements unsigned, and drops RIP and the segment under a VEX prefix.
func (i *Inst) correct(code []byte) {
	if i.Op == x86asm.VZEROUPPER || i.Op == x86asm.VZEROALL {
		i.Len = int(i.Layout.ModRM)
	}
	if size, ok := i.StringSize(); ok {
		i.MemBytes = size
		return
	}
	for n, arg := range i.Args {
		old, ok := arg.(x86asm.Mem)
		if !ok || i.Op == x86asm.XLATB {
			continue
		}
		i.memArg = int8(n)
		if opcode := code[i.Layout.Opcode]; i.Layout.VEX == 0 && opcode&^3 == 0xa0 {
			// mov to or from an absolute address, which has no ModRM byte.
			i.Args[n] = x86asm.Mem{Segment: i.segment(), Disp: old.Disp}
			i.MemBytes = max(1, int(opcode&1)*i.DataSize/8)
			return
		}
		m, end := i.parseMemory(code)
		i.Layout.Rest = uint8(end)
		if old.Index >= x86asm.X0 {
			m.Index, m.Scale = old.Index, old.Scale
		}
		if i.Layout.VEX == 4 {
			m.Disp = old.Disp // scaled by the operand's size
		}
		if m != old {
			i.Args[n] = m
		}
		if size := fixedMemBytes(i); size != 0 {
			i.MemBytes = size
		}
		return
	}
}

// fixedMemBytes gives the operand sizes that x86asm leaves out or gets wrong.
func fixedMemBytes(i *Inst) int {
	switch i.Op {
	case x86asm.FLD, x86asm.FSTP, x86asm.FBLD, x86asm.FBSTP:
		if i.MemBytes == 0 {
			return 10
		}
	case x86asm.FLDCW, x86asm.FNSTCW, x86asm.FNSTSW:
		return 2
	case x86asm.FLDENV, x86asm.FNSTENV:
		return 28
	case x86asm.FRSTOR, x86asm.FNSAVE:
		return 108
	case x86asm.FXSAVE, x86asm.FXSAVE64, x86asm.FXRSTOR, x86asm.FXRSTOR64:
		return 512
	case x86asm.LDDQU:
		return 16
	}
	return 0
}

// Bytes returns the encoding.
func (i *Inst) Bytes() []byte { return i.raw[:i.Len] }

// Next returns the address after the instruction.
func (i *Inst) Next() uint64 { return i.Addr + uint64(i.Len) }

// HasPrefix reports whether the encoding has a given legacy prefix.
func (i *Inst) HasPrefix(prefix byte) bool {
	for _, b := range i.raw[:i.Layout.Prefixes] {
		if b == prefix {
			return true
		}
	}
	return false
}

// Mnemonic returns the operation's name in lower case.
func (i *Inst) Mnemonic() string {
	switch i.Op {
	case ADCX:
		return "adcx"
	case ADOX:
		return "adox"
	case RDSEED:
		return "rdseed"
	}
	return strings.TrimSuffix(strings.ToLower(i.Op.String()), "_xmm")
}
