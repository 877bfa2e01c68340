package program

import "symfuzz/internal/x86"

// frameRule says where the frame's top lies, from an address on: at a register plus an offset.
// The top, DWARF's canonical frame address, is the end of the return address.
type frameRule struct {
	from   uint64
	base   x86.GPR // RSP or RBP
	offset int64
}

// The call frame instructions of DWARF 5, section 6.4.2. The first three hold an operand in their low six bits.
const (
	cfaAdvance        = 0x40
	cfaOffset         = 0x80
	cfaRestore        = 0xc0
	cfaNop            = 0x00
	cfaAdvance1       = 0x02
	cfaAdvance2       = 0x03
	cfaAdvance4       = 0x04
	cfaRememberState  = 0x0a
	cfaRestoreState   = 0x0b
	cfaDefine         = 0x0c
	cfaDefineRegister = 0x0d
	cfaDefineOffset   = 0x0e
	cfaArgumentsSize  = 0x2e

	cfaOperandMask = 0x3f
)

// maxFrameSize keeps offsets within a displacement.
const maxFrameSize = 1 << 30

// frameRegisters maps DWARF's register numbers.
var frameRegisters = map[uint64]x86.GPR{6: x86.RBP, 7: x86.RSP}

// frameRules returns an extent's rules in order, or nil unless they are all of the kinds that an ordinary function has.
func (m *Module) frameRules(e Extent) []frameRule {
	if e.rules.Start == 0 {
		return nil
	}
	c := m.cursor(e.rules.Start).take(e.rules.End - e.rules.Start)
	now := frameRule{e.Start, x86.RSP, wordSize}
	var rules, remembered []frameRule
	advance := func(by uint64) { rules, now.from = append(rules, now), now.from+by }
	for known := true; c.more(); {
		switch op := c.byte(); {
		case op&^cfaOperandMask == cfaAdvance:
			advance(uint64(op & cfaOperandMask))
		case op&^cfaOperandMask == cfaOffset, op == cfaArgumentsSize:
			c.leb()
		case op&^cfaOperandMask == cfaRestore, op == cfaNop:
		case op == cfaAdvance1, op == cfaAdvance2, op == cfaAdvance4:
			advance(c.uint(1 << (op - cfaAdvance1)))
		case op == cfaRememberState:
			remembered = append(remembered, now)
		case op == cfaRestoreState && len(remembered) > 0:
			last := remembered[len(remembered)-1]
			now.base, now.offset, remembered = last.base, last.offset, remembered[:len(remembered)-1]
		case op == cfaDefine:
			now.base, known = frameRegisters[c.uleb()]
			now.offset = int64(c.uleb())
		case op == cfaDefineRegister:
			now.base, known = frameRegisters[c.uleb()]
		case op == cfaDefineOffset:
			now.offset = int64(c.uleb())
		default:
			known = false
		}
		if !known || c.failed || uint64(now.offset) > maxFrameSize {
			return nil
		}
	}
	return append(rules, now)
}
