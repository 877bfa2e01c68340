package deep

import (
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/vm/jit"
	"symfuzz/internal/x86"
)

// Of the vector instructions, only those that move whole words and scalar arithmetic are followed.
// Vector code computes on unset bytes and throws the results away, so the rest give set values.

// word names a word of an operand, or a zero.
type word struct{ operand, lane int }

var zero = word{operand: -1}

// vector builds an SSE instruction, or a move in its VEX form.
func (b *builder) vector() bool {
	inst, name := b.inst, b.inst.Mnemonic()
	if inst.Args[1] == nil {
		return b.zeroUpper()
	}
	first, _ := inst.Args[0].(x86asm.Reg)
	second, _ := inst.Args[1].(x86asm.Reg)
	if !isVector(first) && !isVector(second) && !strings.HasPrefix(name, "cvt") {
		return false
	}
	if inst.Layout.VEX != 0 {
		if name = name[1:]; inst.Args[2] != nil || !strings.HasPrefix(name, "mov") {
			return false
		}
	}
	toMemory, fromMemory := inst.Access() == x86.Write, inst.Access() == x86.Read
	lane, _ := inst.Args[2].(x86asm.Imm)
	switch name {
	case "movaps", "movups", "movapd", "movupd", "movdqa", "movdqu", "lddqu", "movntdq", "movntps":
		b.moveWords(wordSize, []word{{1, 0}, {1, 1}, {1, 2}, {1, 3}}[:max(inst.Size(0), inst.Size(1))/wordSize]...)
	case "movq", "movsd", "movd", "movss":
		size := uint32(wordSize)
		if name == "movd" || name == "movss" {
			size = 4
		}
		if isVector(first) && (fromMemory || name == "movq" || name == "movd") {
			b.moveWords(size, word{1, 0}, zero)
		} else {
			b.moveWords(size, word{1, 0})
		}
	case "movlps", "movlpd":
		b.moveWords(wordSize, word{1, 0})
	case "movhps", "movhpd", "movlhps", "punpcklqdq", "unpcklpd":
		if toMemory {
			b.moveWords(wordSize, word{1, 1})
		} else {
			b.moveWords(wordSize, word{0, 0}, word{1, 0})
		}
	case "movhlps":
		b.moveWords(wordSize, word{1, 1})
	case "punpckhqdq", "unpckhpd":
		b.moveWords(wordSize, word{0, 1}, word{1, 1})
	case "pextrq":
		b.moveWords(wordSize, word{1, int(lane & 1)})
	case "pinsrq":
		all := []word{{0, 0}, {0, 1}}
		all[lane&1] = word{1, 0}
		b.moveWords(wordSize, all...)
	default:
		return b.uninitialized && b.scalar(name)
	}
	return true
}

func (b *builder) zeroUpper() bool {
	c := b.Checker
	switch b.inst.Op {
	case x86asm.VZEROUPPER:
		b.step = func(*jit.Record) {
			for i := range c.vectors {
				clear(c.vectors[i][2:])
			}
		}
	case x86asm.VZEROALL, x86asm.FXRSTOR, x86asm.FXRSTOR64:
		b.step = func(*jit.Record) { clear(c.vectors[:]) }
	}
	return b.step != nil
}

func (b *builder) lane(w word, size uint32) operand {
	if w == zero {
		return operand{}
	}
	o := b.operand(w.operand)
	o.size, o.lane, o.constant = size, uint32(w.lane), uint64(w.lane*wordSize)
	return o
}

// moveWords sets the first operand's words, from the lowest, to the low bytes of others. Before a zero, those are zero-extended.
func (b *builder) moveWords(size uint32, from ...word) {
	c := b.Checker
	var sources, destinations []operand
	for i, w := range from {
		dst := b.lane(word{0, i}, size)
		if from[len(from)-1] == zero {
			dst.size = wordSize
		}
		sources, destinations = append(sources, b.lane(w, size)), append(destinations, dst)
	}
	// The VEX forms clear the rest of a register.
	for i := len(from); i < len(c.vectors[0]) && b.inst.Layout.VEX != 0 && destinations[0].kind == inVector; i++ {
		sources, destinations = append(sources, operand{}), append(destinations, b.lane(word{0, i}, wordSize))
	}
	b.step = func(r *jit.Record) {
		var values [4]cell
		for i := range sources {
			values[i] = c.read(&sources[i], r)
		}
		for i := range destinations {
			c.write(&destinations[i], r, values[i])
		}
	}
}

var floatSizes = map[string]uint32{"ss": 4, "sd": 8}

// scalar builds floating-point arithmetic, whose result is unset if any bit of an operand is.
func (b *builder) scalar(name string) bool {
	c, dst, src := b.Checker, b.operand(0), b.operand(1)
	operation, size := name[:len(name)-2], floatSizes[name[len(name)-2:]]
	readsFirst, compares := true, false
	switch operation {
	case "comi", "ucomi":
		compares = true
		fallthrough
	case "add", "sub", "mul", "div", "min", "max":
		dst.size, src.size = size, size
	case "cvtsi2":
		dst.size, readsFirst = size, false
	case "cvtss2", "cvtsd2", "cvttss2", "cvttsd2":
		if src.size, readsFirst = floatSizes[operation[len(operation)-3:len(operation)-1]], false; size != 0 {
			dst.size = size
		}
		size = src.size
	default:
		return false
	}
	if size == 0 {
		return false // the packed form
	}
	b.step = func(r *jit.Record) {
		v := c.read(&src, r)
		if v.unset == 0 && readsFirst {
			v = c.read(&dst, r)
		}
		if v.tag = plain; v.unset != 0 {
			v.unset = ^uint64(0)
		}
		if compares {
			c.flags = flags{conditions(v.unset), v.origin}
		} else {
			c.write(&dst, r, v)
		}
	}
	return true
}
