// Package bindiff compares the machine code of two builds of a module.
package bindiff

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

// Identical reports whether two modules have the same code and data at the same addresses, whatever their debug information says.
func Identical(a, b *program.Module) bool {
	ranges := func(m *program.Module) []program.Range { return slices.Concat(m.Code(), m.Data()) }
	return slices.Equal(ranges(a), ranges(b)) && slices.Equal(a.Relocations(), b.Relocations()) && slices.Equal(sizes(a), sizes(b)) &&
		!slices.ContainsFunc(ranges(a), func(r program.Range) bool { return !bytes.Equal(content(a, r), content(b, r)) })
}

// sizes has the extents of the globals, since those that start as zero are in no range of data.
func sizes(m *program.Module) (all []program.Range) {
	for _, g := range m.Globals() {
		all = append(all, g.Range)
	}
	return all
}

func content(m *program.Module, r program.Range) []byte {
	data := m.Bytes(r.Start)
	return data[:min(uint64(len(data)), r.End-r.Start)]
}

// Changed returns the named functions of a module that an older build lacks, or has with other code or other data behind that.
func Changed(m, old *program.Module) (changed []program.Extent) {
	before := map[string][]program.Extent{}
	for _, e := range old.Extents() {
		before[program.Demangle(e.Symbol)] = append(before[program.Demangle(e.Symbol)], e)
	}
	ours, theirs := &describer{m, map[uint64]string{}}, &describer{old, map[uint64]string{}}
	for _, e := range m.Extents() {
		if e.Symbol == "" || e.Cold() {
			continue
		}
		// Reading the line table is slow, and seldom needed.
		same := func(other program.Extent) bool {
			return ours.describe(e, false) == theirs.describe(other, false) || ours.describe(e, true) == theirs.describe(other, true)
		}
		if !slices.ContainsFunc(before[program.Demangle(e.Symbol)], same) && isOwn(m, e) {
			changed = append(changed, e)
		}
	}
	return changed
}

// isOwn leaves out the runtime's functions, such as the start-up code that has the address of the data's end.
func isOwn(m *program.Module, e program.Extent) bool {
	return !m.RuntimeAt(e.Start) && (!m.HasDebugInfo() || m.Symbolize(e.Start)[0].File != "")
}

// describer writes code in a form that does not depend on where anything lies.
type describer struct {
	*program.Module
	globals map[uint64]string
}

// describe can also leave out the constants that are their own line's number, as assert passes it.
func (d *describer) describe(e program.Extent, withoutLines bool) string {
	var text strings.Builder
	for inst := range d.Instructions(e.Range) {
		if inst.Op == x86asm.NOP {
			continue
		}
		fmt.Fprint(&text, "\n", inst.Op, inst.MemBytes)
		for _, arg := range inst.Args {
			switch arg := arg.(type) {
			case nil:
			case x86asm.Rel:
				text.WriteString(" " + d.name(inst.Target(), e, 0))
			case x86asm.Mem:
				if addr, disp := uint64(arg.Disp), arg.Disp; arg.Base == x86asm.RIP || d.Fixed && d.isAddress(addr) {
					if arg.Disp = 0; arg.Base == x86asm.RIP {
						addr = inst.Next() + uint64(int32(disp))
					}
					text.WriteString(" " + d.name(addr, e, inst.MemBytes))
				}
				fmt.Fprint(&text, " ", arg)
			case x86asm.Imm:
				if d.Fixed && d.isAddress(uint64(arg)) {
					text.WriteString(" " + d.name(uint64(arg), e, 0))
				} else if !withoutLines || inst.Op != x86asm.MOV || d.Symbolize(inst.Addr)[0].Line != int(arg) {
					fmt.Fprint(&text, " ", arg)
				}
			default:
				fmt.Fprint(&text, " ", arg)
			}
		}
	}
	return text.String()
}

func (d *describer) isAddress(addr uint64) bool {
	return d.Bytes(addr) != nil || d.GlobalAt(addr) != nil
}

// name describes what a function has the address of, or reads so many bytes of.
func (d *describer) name(addr uint64, in program.Extent, size int) string {
	if in.Contains(addr) {
		return fmt.Sprint("+", addr-in.Start)
	}
	if d.InPLT(addr) {
		for inst := range d.Instructions(program.Range{Start: addr, End: addr + 2*wordSize}) {
			if inst.Flow() == x86.FlowIndirectJump {
				addr = inst.Address(&x86.Regs{})
				break
			}
		}
	}
	if g := d.GlobalAt(addr); g != nil {
		return fmt.Sprint(d.global(g), "+", addr-g.Start)
	}
	if r, ok := d.RelocationAt(addr); ok {
		return d.pointee(r)
	}
	if e, ok := d.ExtentAt(addr); ok {
		return program.Demangle(e.Symbol)
	}
	if data := d.Bytes(addr); size > 0 {
		return string(data[:min(size, len(data))])
	}
	return d.text(addr)
}

const wordSize = 8

// text returns the string at an address, or "" for other data, such as a jump table.
func (d *describer) text(addr uint64) string {
	text, _, _ := bytes.Cut(d.Bytes(addr), []byte{0})
	if !utf8.Valid(text) {
		return ""
	}
	return string(text)
}

func (d *describer) pointee(r program.Relocation) string {
	if r.Symbol != "" {
		return r.Symbol
	} else if e, ok := d.ExtentAt(r.Addend); ok {
		return program.Demangle(e.Symbol)
	} else if g := d.GlobalAt(r.Addend); g != nil {
		return serial.ReplaceAllString(g.Name, "")
	}
	return d.text(r.Addend)
}

// serial matches the number that a compiler gives to a static local.
var serial = regexp.MustCompile(`\.[0-9]+$`)

// global describes one by its name, its size and its first value.
func (d *describer) global(g *program.Global) string {
	if _, known := d.globals[g.Start]; !known {
		hash, data := fnv.New64a(), content(d.Module, g.Range)
		for at := 0; at < len(data); at += wordSize {
			r, isPointer := d.RelocationAt(g.Start + uint64(at))
			if !isPointer {
				r.Addend, isPointer = d.PointerAt(g.Start + uint64(at))
				isPointer = isPointer && d.isAddress(r.Addend)
			}
			if isPointer {
				hash.Write([]byte(d.pointee(r)))
			} else {
				hash.Write(data[at:min(at+wordSize, len(data))])
			}
		}
		d.globals[g.Start] = fmt.Sprint(serial.ReplaceAllString(g.Name, ""), " ", g.End-g.Start, " ", hash.Sum64())
	}
	return d.globals[g.Start]
}
