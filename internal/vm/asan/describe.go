package asan

import (
	"fmt"
	"strconv"
	"strings"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/mem"
)

// kinds has AddressSanitizer's name for an access to each kind of poison.
var kinds = map[byte]string{
	ArrayCookie: "heap-buffer-overflow", IntraObject: "intra-object-overflow",
	allocaLeft: "dynamic-stack-buffer-overflow", allocaRight: "dynamic-stack-buffer-overflow",
	stackLeft: "stack-buffer-underflow", stackMiddle: "stack-buffer-overflow", stackRight: "stack-buffer-overflow",
	afterReturn: "stack-use-after-return", AfterScope: "stack-use-after-scope",
	UserPoisoned: "use-after-poison", ContainerOverflow: "container-overflow", globalRedzone: "global-buffer-overflow",
}

// Describe returns the kind of an access to a poisoned byte, and where that lies. The kind is "" if the shadow does not tell.
func (r *Runtime) Describe(addr uint64) (kind, detail string) {
	why := r.at(addr)
	if why < granule {
		why = r.at(addr + granule) // the rest of a granule belongs to what follows
	}
	switch why {
	case stackLeft, stackMiddle, stackRight, afterReturn, AfterScope:
		if v, ok := r.localAt(addr); ok {
			detail = v.relation(addr)
		}
	case globalRedzone:
		if v, ok := r.globalAt(addr); ok {
			detail = v.relation(addr)
		}
	case allocaLeft, allocaRight:
		detail = "outside an alloca or an array of variable length"
	case UserPoisoned:
		detail = "the program has poisoned this memory"
	case ContainerOverflow:
		detail = "within a container's capacity, but outside its elements"
	}
	if why == afterReturn && detail != "" {
		detail += ", whose function has returned"
	}
	return kinds[why], detail
}

// variable is a local or a global that the compiler has described.
type variable struct {
	mem.Span
	name string // with its kind
}

func (v variable) distance(addr uint64) uint64 {
	if addr < v.Addr {
		return v.Addr - addr
	}
	return max(addr-v.Addr, v.Size) - v.Size
}

func (v variable) relation(addr uint64) string {
	place := "in"
	if addr < v.Addr {
		place = fmt.Sprintf("%d bytes before", v.distance(addr))
	} else if addr-v.Addr >= v.Size {
		place = fmt.Sprintf("%d bytes after", v.distance(addr))
	}
	return fmt.Sprintf("%s the %d-byte %s", place, v.Size, v.name)
}

// nearest keeps the variable that is closest to an address. Of two as close, that is the one met first.
type nearest struct {
	variable
	addr  uint64
	found bool
}

func (n *nearest) consider(v variable) {
	if !n.found || v.distance(n.addr) < n.distance(n.addr) {
		n.variable, n.found = v, true
	}
}

// maxText bounds a name or a frame's description.
const maxText = 1 << 16

// text returns the string that a word points to.
func (s Shadow) text(pointer uint64) string {
	addr, _ := s.Load64(pointer)
	text, _ := s.CString(addr, maxText)
	return string(text)
}

// A frame starts with one of these words, and then a pointer to its description.
const liveFrame, retiredFrame = 0x41b58ab3, 0x45e0360e

func (r *Runtime) localAt(addr uint64) (variable, bool) {
	base, isFake := r.Stack.frameAt(addr)
	if !isFake {
		for base = addr &^ (granule - 1); base >= granule && addr-base < mem.StackSize && r.at(base) != stackLeft; {
			base -= granule
		}
		for r.at(base-granule) == stackLeft {
			base -= granule
		}
	}
	best := nearest{addr: addr}
	if mark, _ := r.Load64(base); mark == liveFrame || mark == retiredFrame {
		for _, v := range parseFrame(r.text(base + wordSize)) {
			v.Addr += base
			best.consider(v)
		}
	}
	return best.variable, best.found
}

// parseFrame reads a count, and then for each variable its offset, its size, and the length of
// its name before the name itself, which may end in a colon and a line. It stops at anything else.
func parseFrame(description string) (all []variable) {
	_, rest, _ := strings.Cut(description, " ")
	for {
		var numbers [3]uint64
		for i := range numbers {
			var field string
			var err error
			field, rest, _ = strings.Cut(rest, " ")
			if numbers[i], err = strconv.ParseUint(field, 10, 32); err != nil {
				return all
			}
		}
		if numbers[2] > uint64(len(rest)) {
			return all
		}
		name := rest[:numbers[2]]
		rest = strings.TrimPrefix(rest[len(name):], " ")
		if colon := strings.LastIndexByte(name, ':'); colon >= 0 && strings.Trim(name[colon+1:], "0123456789") == "" {
			name = name[:colon]
		}
		if name == "<unknown>" {
			name = "" // GCC's word for a temporary
		}
		all = append(all, variable{mem.Span{Addr: numbers[0], Size: numbers[1]}, strings.TrimSpace("local variable " + name)})
	}
}

// The layout of a global's descriptor.
const (
	wordSize                             = 8
	globalSize, globalPadded, globalName = 1 * wordSize, 2 * wordSize, 3 * wordSize
	// DescriptorSize is that of the whole.
	DescriptorSize = 8 * wordSize
)

// global reads a descriptor. A linker leaves one of zeros for a global that it has discarded.
func (r *Runtime) global(descriptor uint64) (span mem.Span, padded uint64) {
	span.Addr, _ = r.Load64(descriptor)
	span.Size, _ = r.Load64(descriptor + globalSize)
	padded, _ = r.Load64(descriptor + globalPadded)
	return span, max(padded, span.Size)
}

// RegisterGlobals puts a redzone after each global of an array of descriptors. It lasts until its module is unmapped.
func (r *Runtime) RegisterGlobals(descriptors mem.Span) {
	if _, ok := r.Readable(descriptors.Addr, descriptors.Size); !ok {
		return
	}
	r.globals = append(r.globals, descriptors)
	for offset := uint64(0); offset < descriptors.Size; offset += DescriptorSize {
		span, padded := r.global(descriptors.Addr + offset)
		r.Poison(span.Addr+span.Size, padded-span.Size, globalRedzone)
	}
}

func (r *Runtime) globalAt(addr uint64) (variable, bool) {
	const before = 64 // how far before a global an access is still put down to it
	best, descriptor := nearest{addr: addr}, uint64(0)
	for _, array := range r.globals {
		for at := array.Addr; at < array.Addr+array.Size; at += DescriptorSize {
			if span, padded := r.global(at); addr+before-span.Addr < padded+before {
				if best.consider(variable{Span: span}); best.Span == span {
					descriptor = at
				}
			}
		}
	}
	// Clang names a literal so, and GCC by its label.
	if name := r.text(descriptor + globalName); name == "<string literal>" || strings.HasPrefix(name, "*.LC") || strings.HasPrefix(name, ".str") {
		best.name = "string literal"
	} else {
		best.name = "global " + program.Demangle(name)
	}
	return best.variable, best.found
}
