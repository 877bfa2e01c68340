package program

import (
	"cmp"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// The bits of GNU_PROPERTY_X86_ISA_1_NEEDED, which the loader holds against the CPU.
const needsV3, needsV4 = 1 << 2, 1 << 3

// NeedsV3 reports whether the module is marked as needing x86-64-v3.
func (m *Module) NeedsV3() bool { return m.neededISA()&needsV3 != 0 }

func (m *Module) neededISA() (levels uint64) {
	const isaNeeded = 0xc000_8002
	for notes := smallSection(m.file, ".note.gnu.property"); notes.more(); {
		ownerSize, size := notes.uint(4), notes.uint(4)
		notes.take(4 + (ownerSize+3)&^3) // the note's type and its padded owner
		for properties := notes.take(size); properties.more(); {
			kind, size := properties.uint(4), properties.uint(4)
			if value := properties.take((size + wordSize - 1) &^ (wordSize - 1)); kind == isaNeeded {
				levels |= value.uint(4)
			}
		}
	}
	return levels
}

// ChosenFor returns the name of the IFUNC whose resolver may choose the function at an address, or "".
func (m *Module) ChosenFor(addr uint64) string {
	extent, _ := m.ExtentAt(addr)
	return m.chosen()[extent.Start]
}

// readChosen gives each function whose address a resolver takes the shortest of that one's names.
func (m *Module) readChosen() map[uint64]string {
	resolvers := slices.DeleteFunc(slices.Clone(m.Symbols()), func(s Symbol) bool { return s.Kind != IFunc })
	slices.SortStableFunc(resolvers, func(a, b Symbol) int { return cmp.Compare(len(b.Name), len(a.Name)) })
	names := map[uint64]string{}
	for _, s := range resolvers {
		for inst := range m.Instructions(Range{s.Addr, s.Addr + s.Size}) {
			if operand, _ := inst.Memory(); inst.Op == x86asm.LEA && operand.Base == x86asm.RIP {
				names[inst.Next()+uint64(int64(int32(operand.Disp)))] = s.Name
			}
		}
	}
	return names
}
