package linux

import (
	"debug/elf"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// tinyELF is a whole executable: headers, and the name of an interpreter that only some tests switch on.
type tinyELF struct {
	header       elf.Header64
	load, interp elf.Prog64
	name         [8]byte
}

func newTinyELF() *tinyELF {
	const base, headerSize = 0x40_0000, 64
	e := &tinyELF{name: [8]byte{'/', 'n', 'o', 'n', 'e'}}
	size := uint64(len(bytesOf(e)))
	e.header = elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Entry: base, Phoff: headerSize, Phentsize: programHeaderSize, Phnum: 2,
	}
	copy(e.header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	e.load = elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_W), Vaddr: base, Filesz: size, Memsz: size}
	e.interp = elf.Prog64{Off: size - 8, Filesz: 8}
	return e
}

func execBytes(t *testing.T, data []byte) (*guest, error) {
	path := filepath.Join(t.TempDir(), "program")
	writeHostFile(t, path, string(data))
	return tryExec(t, Config{Path: path})
}

func TestRefusedExecutables(t *testing.T) {
	for want, damage := range map[string]func(*tinyELF){
		"not an ELF file":            func(e *tinyELF) { e.header.Ident[0] = '#' },
		"not a 64-bit x86":           func(e *tinyELF) { e.header.Machine = uint16(elf.EM_AARCH64) },
		"ET_REL":                     func(e *tinyELF) { e.header.Type = uint16(elf.ET_REL) },
		"65535 program headers":      func(e *tinyELF) { e.header.Phnum = 65535 },
		"inside the program headers": func(e *tinyELF) { e.header.Phoff = 1<<64 - 8 },
		"nothing to load":            func(e *tinyELF) { e.load.Type = 0 },
		"entry point":                func(e *tinyELF) { e.header.Entry = 0 },
		"larger in the file":         func(e *tinyELF) { e.load.Memsz = 1 },
		"ends inside the segment":    func(e *tinyELF) { e.load.Off = mem.PageSize },
		"misaligned":                 func(e *tinyELF) { e.load.Vaddr++ },
		"outside the address space":  func(e *tinyELF) { e.load.Memsz = 1<<64 - 1 },
		"link it with -pie":          func(e *tinyELF) { e.load.Vaddr, e.header.Entry = mem.Limit, mem.Limit },
		"static data smaller":        func(e *tinyELF) { e.header.Type, e.load.Memsz = uint16(elf.ET_DYN), 1<<32 },
		"raise it with -m":           func(e *tinyELF) { e.load.Memsz = 2 * testMemoryLimit },
		`"/none", the dynamic link`:  func(e *tinyELF) { e.interp.Type = uint32(elf.PT_INTERP) },
		"has no end":                 func(e *tinyELF) { e.interp.Type, e.interp.Filesz = uint32(elf.PT_INTERP), 3 },
	} {
		e := newTinyELF()
		damage(e)
		if _, err := execBytes(t, bytesOf(e)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestFileBytesPastASegmentAreZeroed(t *testing.T) {
	e := newTinyELF()
	e.load.Filesz, e.load.Memsz = 3, 2*mem.PageSize
	g, err := execBytes(t, bytesOf(e))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(g.view(span{e.load.Vaddr, e.load.Memsz}, false)); got != "\x7fEL"+strings.Repeat("\x00", int(e.load.Memsz-3)) {
		t.Errorf("the segment starts %q", got[:16])
	}
}

func TestLayoutIgnoresArgumentsAndEnvironment(t *testing.T) {
	short := newGuest(t, Config{Args: []string{"a"}})
	long := newGuest(t, Config{Args: []string{"a", strings.Repeat("b", 100_000)}, Env: make([]string, 1000)})
	if *short.regs != *long.regs || short.regs.GPR[x86.RSP]%stackAlignment != 0 {
		t.Error("the first registers differ, or the stack is misaligned")
	}
	a, _ := short.readFile("/proc/self/maps")
	if b, _ := long.readFile("/proc/self/maps"); a != b || !strings.Contains(a, "[stack]") {
		t.Errorf("the mappings are\n%s\nand\n%s", a, b)
	}
	if len(short.mapped) != 2 {
		t.Errorf("want code from the program and from ld.so, got %q", short.mapped)
	}
	_, err := tryExec(t, Config{Path: ordinaryProgram, Env: []string{strings.Repeat("x", stringSpace)}})
	if err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v for a huge environment", err)
	}
}

func TestBindNowIsSeenOnlyBeforeTheEntry(t *testing.T) {
	environment := func(g *guest) (env []string) {
		for addr := uint64(initialSP + 2*wordSize); ; addr += wordSize {
			pointer, _ := copyIn[uint64](g.Kernel, addr)
			if pointer == 0 {
				return env
			}
			text, _ := g.pathAt(pointer)
			env = append(env, string(text))
		}
	}
	for lazy, want := range map[bool]string{false: "A=1 LD_BIND_NOW=1 LD_BIND_NOW=1", true: "A=1"} {
		g := newGuest(t, Config{Env: []string{"A=1"}, LazyBinding: lazy})
		before := strings.Join(environment(g), " ")
		g.AtEntry()
		if after := strings.Join(environment(g), " "); before != want || after != "A=1" {
			t.Errorf("lazy %v: the environment is %q, then %q", lazy, before, after)
		}
	}
}

func FuzzExec(f *testing.F) {
	f.Add(bytesOf(newTinyELF()))
	if data, err := os.ReadFile(ordinaryProgram); err == nil {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := execBytes(t, data)
		if err == nil && (g.Entry() >= mem.Limit || g.regs.RIP >= mem.Limit || g.space.Failure() != nil) {
			t.Errorf("loaded with entry %#x, RIP %#x and failure %v", g.Entry(), g.regs.RIP, g.space.Failure())
		}
	})
}
