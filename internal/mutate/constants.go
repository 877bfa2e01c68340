package mutate

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"sync"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/technique"
	"symfuzz/internal/x86"
)

// autoDictionary takes tokens from the numbers and words in the functions that inputs have run.
var autoDictionary = technique.New("constants")

// siteConstants prefers the tokens of the functions that hold the targets.
var siteConstants = technique.New("site-constants")

// Constants collects those tokens. It is safe for concurrent use, and its zero value is ready.
type Constants struct {
	mu      sync.Mutex
	tokens  [][]byte
	learned int
	known   map[string]bool
	scanned map[program.Location]bool // by the function's start
}

// Tokens returns those found so far.
func (c *Constants) Tokens() [][]byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tokens
}

// Scan adds the constants of the function around an instruction, once.
func (c *Constants) Scan(at program.Location) {
	if at.Module == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scanned == nil {
		c.scanned = map[program.Location]bool{}
	}
	extent, ok := at.Module.ExtentAt(at.Addr)
	if at.Addr = extent.Start; !ok || c.scanned[at] {
		return
	}
	c.scanned[at] = true
	for inst := range at.Module.Instructions(extent.Range) {
		for _, token := range constantsOf(inst, at.Module) {
			c.add(token)
		}
	}
}

// Learn adds a string that a run has compared its input with. Some are computed, so their number is bounded.
func (c *Constants) Learn(token []byte) {
	const mostLearned = 2048
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(token) > 1 && c.learned < mostLearned && c.add(slices.Clone(token)) {
		c.learned++
	}
}

func (c *Constants) add(token []byte) (isNew bool) {
	if c.known == nil {
		c.known = map[string]bool{}
	}
	if isNew = !c.known[string(token)]; isNew {
		c.known[string(token)], c.tokens = true, append(c.tokens, token)
	}
	return isNew
}

// constantsOf returns the bytes that an instruction may be about to compare with the input.
func constantsOf(inst *x86.Inst, module *program.Module) [][]byte {
	value, immediate := inst.Args[1].(x86asm.Imm)
	operand, _ := inst.Memory()
	switch {
	case inst.Op == x86asm.LEA && operand.Base == x86asm.RIP:
		return wordsAt(module, inst.Next()+uint64(operand.Disp))
	case !immediate:
		return nil
	case inst.Op == x86asm.CMP:
		return spellings(int64(value))
	case inst.Op == x86asm.MOV && int64(value) != int64(int32(value)) && int64(value) != int64(uint32(value)):
		return spellings(int64(value)) // a 64-bit constant is loaded before it is compared
	case inst.Op == x86asm.MOV && module.Fixed:
		return wordsAt(module, uint64(value))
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

// wordsAt returns the keyword at an address, or those that a table there points to.
func wordsAt(module *program.Module, addr uint64) [][]byte {
	const pointerSize, largestRow, mostWords = 8, 64, 512
	words := wordAt(module, addr)
	if words != nil || addr%pointerSize != 0 {
		return words
	}
	end := uint64(math.MaxUint64)
	if table := module.GlobalAt(addr); table != nil {
		end = table.End
	}
	for at, last := addr, addr; at < end && at-last <= largestRow && len(words) < mostWords; at += pointerSize {
		if to, ok := module.PointerAt(at); ok {
			if word := wordAt(module, to); word != nil {
				words, last = append(words, word...), at
			}
		}
	}
	return words
}

// wordAt returns the string at an address if it looks like a keyword, and not like a message or a format.
func wordAt(module *program.Module, addr uint64) [][]byte {
	const shortest, longest = 2, 32 // havoc guesses one byte by itself, and AFL's automatic tokens are no longer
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
