// Package program reads executables and shared libraries: their segments, symbols, unwinding
// tables and debug information. Addresses are file addresses, as objdump prints them.
package program

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

const pageSize = 4096

// Location names an instruction whatever address its module is loaded at.
type Location struct {
	Module *Module
	Addr   uint64
}

// MaxStack is how many of a call stack's innermost locations are recorded.
const MaxStack = 48

// String gives the location in the form that a target takes.
func (l Location) String() string {
	if l.Module == nil {
		return fmt.Sprintf("%#x", l.Addr)
	}
	return fmt.Sprintf("%s!%#x", l.Module.Name, l.Addr)
}

// Range is the addresses from Start up to, but without, End.
type Range struct{ Start, End uint64 }

// Contains reports whether addr lies in the range.
func (r Range) Contains(addr uint64) bool { return r.Start <= addr && addr < r.End }

// Module is one ELF file. Its tables load on first use, and it is safe for concurrent use.
type Module struct {
	Path   string // with symbolic links resolved
	Name   string // the base name of Path
	Soname string // the name that other modules link it by, or ""
	Entry  uint64
	Fixed  bool // not position-independent: it holds addresses that no relocation points out
	IsGo   bool

	file     *elf.File
	text     SourceText
	segments []*segment
	plt      []Range
	dynamic  map[elf.DynTag][]uint64
	runtime  bool

	symbols     func() symbolTable
	extents     func() []Extent
	globals     func() []Global
	statics     func() Variables
	relocations func() []Relocation
	debugFile   func() (*elf.File, string)
	chosen      func() map[uint64]string
	debug       func() *debugInfo
	sanitizer   func() sanitizerInfo
	exported    func() map[string]Symbol
	callFrames  func() frame.FrameDescriptionEntries

	problemLock sync.Mutex
	problems    []string
}

// segment is the part of a loadable segment that the file holds.
type segment struct {
	Range
	offset uint64
	code   bool
	data   func() []byte
}

// fileKey tells a rebuilt file from the one that had its path before.
type fileKey struct {
	path           string
	inode          uint64
	size, modified int64
}

var opened = struct {
	sync.Mutex
	modules map[fileKey]*Module
}{modules: map[fileKey]*Module{}}

// Open reads the headers of an x86-64 ELF file. Every path to one file gives the same
// *Module, which makes Locations comparable; the file stays open for later reads.
func Open(path string) (*Module, error) {
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return nil, explainOpen(path, err)
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return nil, explainOpen(path, err)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a regular file; name the executable itself", path)
	}
	key := fileKey{resolved, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}

	opened.Lock()
	defer opened.Unlock()
	if m := opened.modules[key]; m != nil {
		return m, nil
	}
	f, err := os.Open(resolved)
	if err != nil {
		return nil, explainOpen(path, err)
	}
	file, err := parseELF(f, info.Size())
	if err != nil {
		_ = f.Close() // only read from
		return nil, fmt.Errorf("%q %w", path, err)
	}
	m := newModule(resolved, file)
	opened.modules[key] = m
	return m, nil
}

// runtimeName matches the files of the C and C++ runtimes: glibc, musl, and GCC's and LLVM's libraries, with the sanitizers that the machine replaces.
var runtimeName = regexp.MustCompile(`^(ld|ld-linux-x86-64|(ld-|libc\.)musl-x86_64|lib(c|m|mvec|pthread|dl|rt|util|anl|resolv|nss_\w+|` +
	`stdc\+\+|c\+\+|c\+\+abi|gcc_s|unwind|atomic|asan|ubsan|clang_rt\.(asan|ubsan_standalone|ubsan_minimal)(-x86_64)?))(-2\.[0-9.]+)?\.so(\.[0-9.]+)?$`)

func newModule(path string, file *elf.File) *Module {
	m := &Module{Path: path, Name: filepath.Base(path), Entry: file.Entry, Fixed: file.Type == elf.ET_EXEC, file: file}
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD && p.Filesz > 0 {
			m.segments = append(m.segments, m.newSegment(p))
		}
	}
	for _, s := range file.Sections {
		if s.Name == ".plt" || s.Name == ".iplt" || strings.HasPrefix(s.Name, ".plt.") {
			m.plt = append(m.plt, Range{s.Addr, s.Addr + s.Size})
		}
	}
	m.IsGo, m.dynamic = file.Section(".go.buildinfo") != nil, m.readDynamic()
	if names := m.dynamicStrings(elf.DT_SONAME); len(names) > 0 {
		m.Soname = names[0]
	}
	m.runtime = runtimeName.MatchString(m.Name) || runtimeName.MatchString(m.Soname)
	m.symbols = sync.OnceValue(m.readSymbols)
	m.extents = sync.OnceValue(m.readExtents)
	m.globals = sync.OnceValue(m.readGlobals)
	m.statics = sync.OnceValue(m.readStatics)
	m.relocations = sync.OnceValue(m.readRelocations)
	m.debugFile = sync.OnceValues(m.findDebugFile)
	m.chosen = sync.OnceValue(m.readChosen)
	m.debug = sync.OnceValue(m.readDebugInfo)
	m.sanitizer = sync.OnceValue(m.readSanitizer)
	m.exported = sync.OnceValue(m.readExportedFunctions)
	m.callFrames = sync.OnceValue(m.readCallFrames)
	return m
}

// newSegment reads its bytes rather than mapping them, so that a file overwritten during a
// campaign cannot raise SIGBUS.
func (m *Module) newSegment(p *elf.Prog) *segment {
	return &segment{
		Range:  Range{p.Vaddr, p.Vaddr + p.Filesz},
		offset: p.Off,
		code:   p.Flags&elf.PF_X != 0,
		data: sync.OnceValue(func() []byte {
			data := make([]byte, p.Filesz)
			if _, err := p.ReadAt(data, 0); err != nil {
				m.report("a segment", err)
			}
			return data
		}),
	}
}

// Runtime reports whether the module is the dynamic loader or a C or C++ runtime library.
func (m *Module) Runtime() bool { return m.runtime }

// Bias returns what loading added to the module's addresses, given that the file offset is mapped at addr.
func (m *Module) Bias(addr uint64, offset int64) (uint64, bool) {
	var found *segment
	for _, s := range m.segments {
		inFile := Range{s.offset &^ (pageSize - 1), s.offset + s.End - s.Start}
		// Segments may share a page of the file. Callers ask about code, so that one wins.
		if inFile.Contains(uint64(offset)) && (found == nil || s.code) {
			found = s
		}
	}
	if found == nil {
		return 0, false
	}
	return addr - (found.Start + uint64(offset) - found.offset), true
}

// InPLT reports whether addr lies in a stub that forwards calls to another module.
func (m *Module) InPLT(addr uint64) bool { return anyContains(m.plt, addr) }

// Bytes returns the file's contents from addr to the end of its segment, or nil. Callers must not change them.
func (m *Module) Bytes(addr uint64) []byte {
	for _, s := range m.segments {
		if s.Contains(addr) {
			return s.data()[addr-s.Start:]
		}
	}
	return nil
}

// Code returns the ranges that hold instructions.
func (m *Module) Code() []Range { return m.ranges(true) }

// Data returns the ranges that hold the program's constants and initialized variables.
func (m *Module) Data() []Range { return m.ranges(false) }

// ranges prefers sections to segments, since older linkers put constants in the code segment.
func (m *Module) ranges(code bool) []Range {
	var ranges []Range
	for _, s := range m.file.Sections {
		switch s.Type {
		case elf.SHT_PROGBITS, elf.SHT_INIT_ARRAY, elf.SHT_FINI_ARRAY, elf.SHT_PREINIT_ARRAY:
			if s.Flags&elf.SHF_ALLOC == 0 || code != (s.Flags&elf.SHF_EXECINSTR != 0) {
				continue
			}
			if home := m.segmentAt(s.Addr); home != nil {
				ranges = append(ranges, Range{s.Addr, s.Addr + min(s.Size, home.End-s.Addr)})
			}
		}
	}
	if ranges != nil {
		return ranges
	}
	for _, s := range m.segments {
		if s.code == code {
			ranges = append(ranges, s.Range)
		}
	}
	return ranges
}

func (m *Module) segmentAt(addr uint64) *segment {
	for _, s := range m.segments {
		if s.Contains(addr) {
			return s
		}
	}
	return nil
}

func (m *Module) executable(addr uint64) bool {
	s := m.segmentAt(addr)
	return s != nil && s.code
}

// Problems describes the tables found damaged so far. The module works on without them.
func (m *Module) Problems() []string {
	m.problemLock.Lock()
	defer m.problemLock.Unlock()
	return append([]string(nil), m.problems...)
}

// report records damage. One message for each table is enough to tell the user.
func (m *Module) report(table string, err error) {
	prefix := fmt.Sprintf("cannot read %s of %q", table, m.Name)
	m.problemLock.Lock()
	defer m.problemLock.Unlock()
	for _, p := range m.problems {
		if strings.HasPrefix(p, prefix) {
			return
		}
	}
	m.problems = append(m.problems, fmt.Sprintf("%s (%v); rebuild or reinstall the file", prefix, err))
}

// guard runs a reader built on debug/elf or debug/dwarf, which may panic on damaged data.
func guard(read func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	return read()
}

func anyContains(ranges []Range, addr uint64) bool {
	for _, r := range ranges {
		if r.Contains(addr) {
			return true
		}
	}
	return false
}
