package gdbserver

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/x86"
)

// register is one of a target description's.
type register struct {
	feature, name, kind string
	size                int
	read                func(*x86.Regs) []byte // what it leaves out is zero
}

// registers has those that GDB requires of x86-64 Linux, in the order of a g packet.
var registers = func() (all []register) {
	word := func(feature, name, kind string, size int, value func(*x86.Regs) uint64) {
		all = append(all, register{feature, name, kind, size, func(r *x86.Regs) []byte { return binary.LittleEndian.AppendUint64(nil, value(r))[:size] }})
	}
	saved := func(feature, name, kind string, size, offset, stored int) { // in FXSAVE's format
		all = append(all, register{feature, name, kind, size, func(r *x86.Regs) []byte { return r.FPU[offset : offset+stored] }})
	}
	constant := func(value uint64) func(*x86.Regs) uint64 { return func(*x86.Regs) uint64 { return value } }

	general := []x86.GPR{x86.RAX, x86.RBX, x86.RCX, x86.RDX, x86.RSI, x86.RDI, x86.RBP, x86.RSP, x86.R8, x86.R9, x86.R10, x86.R11, x86.R12, x86.R13, x86.R14, x86.R15}
	for _, number := range general {
		kind := "int64"
		if number == x86.RBP || number == x86.RSP {
			kind = "data_ptr"
		}
		word("core", strings.ToLower((x86asm.RAX + x86asm.Reg(number)).String()), kind, 8, func(r *x86.Regs) uint64 { return r.GPR[number] })
	}
	const alwaysSet, userCode, userData = 0x202, 0x33, 0x2b
	word("core", "rip", "code_ptr", 8, func(r *x86.Regs) uint64 { return r.RIP })
	word("core", "eflags", "int32", 4, func(r *x86.Regs) uint64 { return uint64(r.Flags&(x86.Status|x86.DF)) | alwaysSet })
	word("core", "cs", "int32", 4, constant(userCode))
	word("core", "ss", "int32", 4, constant(userData))
	for _, name := range []string{"ds", "es", "fs", "gs"} {
		word("core", name, "int32", 4, constant(0))
	}
	const statusAt, tagsAt, stackAt = 2, 4, 32
	for n := range 8 {
		saved("core", fmt.Sprint("st", n), "i387_ext", 10, stackAt+16*n, 10)
	}
	saved("core", "fctrl", "int", 4, x86.ControlWordOffset, 2)
	saved("core", "fstat", "int", 4, statusAt, 2)
	word("core", "ftag", "int", 4, func(r *x86.Regs) (tags uint64) {
		const empty = 3
		for n := range 8 {
			tags |= uint64(^r.FPU[tagsAt]>>n&1) * empty << (2 * n)
		}
		return tags
	})
	for _, name := range []string{"fiseg", "fioff", "foseg", "fooff", "fop"} {
		word("core", name, "int", 4, constant(0))
	}
	for n := range 16 {
		all = append(all, register{"sse", fmt.Sprint("xmm", n), "vec128", 16, func(r *x86.Regs) []byte { v := r.Vector(n); return v[:16] }})
	}
	saved("sse", "mxcsr", "int", 4, x86.MXCSROffset, 4)
	word("linux", "orig_rax", "int", 8, constant(math.MaxUint64))
	word("segments", "fs_base", "int", 8, func(r *x86.Regs) uint64 { return r.FSBase })
	word("segments", "gs_base", "int", 8, constant(0))
	return all
}()

const vectorTypes = `<vector id="v4f" type="ieee_single" count="4"/><vector id="v2d" type="ieee_double" count="2"/>` +
	`<vector id="v16i8" type="int8" count="16"/><vector id="v4i32" type="int32" count="4"/><vector id="v2i64" type="int64" count="2"/>` +
	`<union id="vec128"><field name="v4_float" type="v4f"/><field name="v2_double" type="v2d"/><field name="v16_int8" type="v16i8"/>` +
	`<field name="v4_int32" type="v4i32"/><field name="v2_int64" type="v2i64"/><field name="uint128" type="uint128"/></union>`

func targetDescription() string {
	var text strings.Builder
	text.WriteString(`<target version="1.0"><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>`)
	for i, r := range registers {
		if i == 0 || registers[i-1].feature != r.feature {
			if fmt.Fprintf(&text, `<feature name="org.gnu.gdb.i386.%s">`, r.feature); r.feature == "sse" {
				text.WriteString(vectorTypes)
			}
		}
		fmt.Fprintf(&text, `<reg name="%s" bitsize="%d" type="%s"/>`, r.name, 8*r.size, r.kind)
		if i+1 == len(registers) || registers[i+1].feature != r.feature {
			text.WriteString("</feature>")
		}
	}
	return text.String() + "</target>"
}

func encodeRegisters(regs *x86.Regs) string {
	var data []byte
	for _, r := range registers {
		value := r.read(regs)
		data = append(append(data, value...), make([]byte, r.size-len(value))...)
	}
	return hex.EncodeToString(data)
}
