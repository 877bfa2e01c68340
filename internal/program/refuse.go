package program

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strings"
)

const (
	headerSize    = 64 // of an ELF64 file
	machineOffset = 18 // of e_machine, in both ELF classes

	// maxHeaders holds over a hundred thousand sections, with their names.
	maxHeaders = 16 << 20
	unbounded  = math.MaxInt64
	// maxContents is about all that the machine has room to map, and maxSymbolTable more than a web browser's.
	maxContents    = 864 << 20
	maxSymbolTable = 512 << 20
)

func explainOpen(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%q does not exist; check the path, or build the program first", path)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%q cannot be read: permission denied; make it readable with chmod +r", path)
	}
	return fmt.Errorf("cannot open %q: %w", path, err)
}

// parseELF accepts only what the machine can load. Its errors continue a sentence that starts with the file's name.
func parseELF(r io.ReaderAt, size int64) (*elf.File, error) {
	head := make([]byte, headerSize)
	n, err := r.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	if err := checkFormat(head[:n]); err != nil {
		return nil, err
	}
	file, err := readHeaders(r)
	if err != nil {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, damaged("it is cut short")
		}
		return nil, damaged(err.Error())
	}
	return file, checkLayout(file, uint64(size))
}

// headerReader fails once it has given out all that real headers could need.
type headerReader struct {
	io.ReaderAt
	left int64
}

func (r *headerReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.left == unbounded {
		return r.ReaderAt.ReadAt(p, offset)
	}
	if r.left -= int64(len(p)); r.left < 0 {
		return 0, errors.New("its headers claim an impossible size")
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// readHeaders is elf.NewFile with a bound on the memory that it takes.
func readHeaders(r io.ReaderAt) (file *elf.File, err error) {
	bounded := &headerReader{r, maxHeaders}
	err = guard(func() (err error) { file, err = elf.NewFile(bounded); return err })
	bounded.left = unbounded
	return file, err
}

// symbolsFit reports whether the tables that debug/elf reads whole are of a size to do so.
func symbolsFit(file *elf.File) bool {
	return !slices.ContainsFunc(file.Sections, func(s *elf.Section) bool {
		switch s.Type {
		case elf.SHT_SYMTAB, elf.SHT_DYNSYM:
			return s.Size > maxSymbolTable || int(s.Link) < len(file.Sections) && file.Sections[s.Link].Size > maxSymbolTable
		case elf.SHT_GNU_VERSYM, elf.SHT_GNU_VERNEED, elf.SHT_GNU_VERDEF:
			return s.Size > maxSymbolTable
		}
		return false
	})
}

func damaged(cause string) error {
	return fmt.Errorf("is a damaged ELF file (%s); rebuild it or copy it again", cause)
}

func checkFormat(head []byte) error {
	switch {
	case len(head) == 0:
		return errors.New("is empty; rebuild it or copy it again")
	case bytes.HasPrefix(head, []byte("#!")):
		return errors.New("is a script, not a binary; name the program that it starts (libtool keeps that in .libs/)")
	case bytes.HasPrefix(head, []byte("MZ")):
		return errors.New("is a Windows program; build it for x86-64 Linux")
	case bytes.HasPrefix(head, []byte("\xcf\xfa\xed\xfe")):
		return errors.New("is a macOS program; build it for x86-64 Linux")
	case !bytes.HasPrefix(head, []byte(elf.ELFMAG)):
		return errors.New("is not an ELF executable; name a program compiled for x86-64 Linux")
	case len(head) < headerSize:
		return damaged("it is cut short")
	}
	machine := elf.Machine(binary.LittleEndian.Uint16(head[machineOffset:]))
	if elf.Data(head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		machine = elf.Machine(binary.BigEndian.Uint16(head[machineOffset:]))
	}
	switch {
	case machine != elf.EM_X86_64 && machine != elf.EM_386:
		return fmt.Errorf("is built for another CPU (%s); build it for x86-64", strings.TrimPrefix(machine.String(), "EM_"))
	case machine == elf.EM_386 || elf.Class(head[elf.EI_CLASS]) == elf.ELFCLASS32:
		return errors.New("is a 32-bit program; build it for x86-64, without -m32 or -mx32")
	}
	return nil
}

func checkLayout(file *elf.File, size uint64) error {
	switch file.Type {
	case elf.ET_EXEC, elf.ET_DYN:
	case elf.ET_REL:
		return errors.New("is an object file; link it into a program first")
	case elf.ET_CORE:
		return errors.New("is a core dump; name the program that crashed")
	default:
		return damaged("its type is unknown")
	}
	if text := file.Section(".text"); text != nil && text.Type == elf.SHT_NOBITS {
		return errors.New("holds only debug information; name the program that it belongs to")
	}
	var code bool
	var end, contents uint64
	for _, p := range file.Progs {
		if p.Type != elf.PT_LOAD {
			continue
		}
		if p.Filesz > 0 && (p.Off > size || p.Filesz > size-p.Off) {
			return damaged("it is cut short")
		}
		if p.Filesz > p.Memsz || p.Vaddr+p.Memsz < p.Vaddr || p.Vaddr < end {
			return damaged("its segments overlap or have impossible sizes")
		}
		end, contents = p.Vaddr+p.Memsz, contents+p.Filesz
		code = code || p.Flags&elf.PF_X != 0
	}
	// A library of data alone is legitimate, but has no entry point.
	if end == 0 || !code && file.Type == elf.ET_EXEC {
		return damaged("it has no code to load")
	}
	if contents > maxContents {
		return fmt.Errorf("is too large: it has %d MiB of code and data, and the limit is %d; test a smaller part of it through a harness", contents>>20, maxContents>>20)
	}
	if !symbolsFit(file) {
		return fmt.Errorf("has a symbol table of over %d MiB; strip it, or rebuild it if it is damaged", maxSymbolTable>>20)
	}
	return nil
}

// instrumentation lists the builds that the machine cannot run or would misjudge: these sanitizers reserve
// terabytes of address space and replace the allocator, and AFL++ adds a fork server.
var instrumentation = []struct{ symbol, library, name, remedy string }{
	{"__hwasan_init", "hwasan", "HWAddressSanitizer", "without -fsanitize=hwaddress"},
	{"__msan_init", "msan", "MemorySanitizer", "without -fsanitize=memory"},
	{"__tsan_init", "tsan", "ThreadSanitizer", "without -fsanitize=thread"},
	{"__lsan_init", "lsan", "LeakSanitizer", "without -fsanitize=leak"},
	{"__afl_area_ptr", "", "AFL++'s instrumentation", "with plain gcc or clang"},
}

var sanitizerLibrary = regexp.MustCompile(`^lib(?:clang_rt\.)?([a-z]+san)[.-]`)

func checkInstrumentation(m *Module) error {
	if m.hidesASan() {
		return fmt.Errorf("%q has AddressSanitizer's runtime linked in, and is stripped of its symbols; do not strip it, or build it without -static-libasan", m.Path)
	}
	if m.neededISA()&needsV4 != 0 {
		return fmt.Errorf("%q is built for x86-64-v4, and AVX-512 is not supported; build it for -march=x86-64-v3 or lower", m.Path)
	}
	linked := map[string]bool{}
	for _, name := range m.dynamicStrings(elf.DT_NEEDED) {
		if match := sanitizerLibrary.FindStringSubmatch(name); match != nil {
			linked[match[1]] = true
		}
	}
	for _, kind := range instrumentation {
		if linked[kind.library] || m.mentions(kind.symbol) {
			return fmt.Errorf("%q is built with %s, and of instrumented builds SymFuzz runs only AddressSanitizer's and UBSan's; rebuild it %s",
				m.Path, kind.name, kind.remedy)
		}
	}
	return nil
}
