package fuzz

import (
	"bytes"
	"math/bits"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// onTheWayWeight is how much likelier a constant is to be used when its code leads to a target.
const onTheWayWeight = 4

// constantPool is the automatic dictionary: the numbers and words in the functions that inputs have run.
type constantPool struct {
	tokens  [][]byte // only appended to, so a fuzzer can keep using an earlier slice of it
	weights map[string]int
	scanned map[program.Location]bool // by the function's start
}

func newConstantPool() constantPool {
	return constantPool{weights: map[string]int{}, scanned: map[program.Location]bool{}}
}

// scan adds the constants of the function around an instruction, once.
func (p *constantPool) scan(at program.Location, onTheWay func(program.Location) bool) {
	if at.Module == nil {
		return
	}
	extent, ok := at.Module.ExtentAt(at.Addr)
	start := program.Location{Module: at.Module, Addr: extent.Start}
	if !ok || p.scanned[start] {
		return
	}
	p.scanned[start] = true
	for at = start; at.Addr < extent.End; {
		inst, err := x86.Decode(at.Module.Bytes(at.Addr), at.Addr)
		if err != nil {
			return
		}
		for _, token := range constantsOf(&inst, at.Module) {
			weight := 1
			if onTheWay(at) {
				weight = onTheWayWeight
			}
			for ; p.weights[string(token)] < weight; p.weights[string(token)]++ {
				p.tokens = append(p.tokens, token)
			}
		}
		at.Addr = inst.Next()
	}
}

// constantsOf returns the bytes that an instruction may be about to compare with the input.
func constantsOf(inst *x86.Inst, module *program.Module) [][]byte {
	value, immediate := inst.Args[1].(x86asm.Imm)
	operand, _ := inst.Memory()
	switch {
	case inst.Op == x86asm.LEA && operand.Base == x86asm.RIP:
		return wordAt(module, inst.Next()+uint64(operand.Disp))
	case !immediate:
		return nil
	case inst.Op == x86asm.CMP:
		return spellings(int64(value))
	case inst.Op == x86asm.MOV && int64(value) != int64(int32(value)) && int64(value) != int64(uint32(value)):
		return spellings(int64(value)) // a 64-bit constant is loaded before it is compared
	case inst.Op == x86asm.MOV && module.Fixed:
		return wordAt(module, uint64(value))
	}
	return nil
}

// spellings returns a number in the smallest field that holds it, in both byte orders.
func spellings(value int64) [][]byte {
	if -1 <= value && value <= 1 {
		return nil // havoc tries these all the time
	}
	significant := bits.Len64(uint64(value))
	if value < 0 {
		significant = bits.Len64(uint64(^value)) + 1
	}
	width := 1
	for 8*width < significant {
		width *= 2
	}
	little, big := make([]byte, width), make([]byte, width)
	putInteger(little, uint64(value), false)
	putInteger(big, uint64(value), true)
	return [][]byte{little, big}
}

// wordAt returns the string at an address if it looks like a keyword, and not like a message or a format.
func wordAt(module *program.Module, addr uint64) [][]byte {
	const shortest, longest = 2, 32
	if !slices.ContainsFunc(module.Data(), func(r program.Range) bool { return r.Contains(addr) }) {
		return nil
	}
	data := module.Bytes(addr)
	word, _, ended := bytes.Cut(data[:min(len(data), longest+1)], []byte{0})
	unusual := func(r rune) bool { return r < ' ' || r > '~' || r == '%' }
	if !ended || len(word) < shortest || bytes.ContainsFunc(word, unusual) || bytes.Count(word, []byte(" ")) > 1 {
		return nil
	}
	return [][]byte{word}
}
