package program

import (
	"bytes"
	"debug/elf"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	// standardSource matches the headers of libstdc++ and libc++, glibc's inline wrappers, and Rust's standard
	// library, as its own releases and as distributions build it.
	standardSource = regexp.MustCompile(`/include/([^/]+/)?(c\+\+|bits)/|^/rustc/[0-9a-f]+/|^/rust/deps/|` +
		`(^|/)library/(std|core|alloc|panic_unwind|panic_abort)/src/`)
	// rustMangling matches Rust's symbols: in the older scheme they are C++ names that end in a hash.
	rustMangling = regexp.MustCompile(`^_R|^_ZN.*17h[0-9a-f]{16}E`)
	// standardRust matches a path in the standard crates, also as a type with or without one of their traits.
	standardRust = regexp.MustCompile(`^(<.* as |<)?(std|core|alloc|__rustc)::`)
)

// RuntimeAt reports whether an instruction belongs to the runtime of C, C++ or Rust, even one linked into this module:
// a runtime library, a PLT stub, a sanitizer's function, code from the standard library's source, or, in a static program
// with debug information, code that has none.
func (m *Module) RuntimeAt(addr uint64) bool {
	if m.runtime || m.InPLT(addr) || m.InSanitizer(addr) {
		return true
	}
	if d := m.debug(); d.unitAt(addr) == nil {
		e, _ := m.ExtentAt(addr)
		return isStandardRust(e.Symbol) || len(d.units) > 0 && len(m.dynamic[elf.DT_NEEDED]) == 0 && m.Soname == ""
	}
	return !slices.ContainsFunc(m.Symbolize(addr), func(f Frame) bool { return !f.InStandardLibrary() })
}

// InStandardLibrary reports whether the frame is code that a standard library has put into the program.
func (f Frame) InStandardLibrary() bool {
	standard, known := standardFiles.Load(f.File)
	if !known {
		standard = standardSource.MatchString(f.File)
		standardFiles.Store(f.File, standard)
	}
	return standard == true
}

// standardFiles has the answer for each source file, since the summary of a long list of targets asks for every frame of their paths.
var standardFiles sync.Map

func isStandardRust(symbol string) bool {
	if !rustMangling.MatchString(symbol) {
		return symbol == "rust_begin_unwind"
	}
	name := Demangle(symbol)
	return standardRust.MatchString(name) && standardRust.MatchString(strings.TrimLeft(name, "<&"))
}

// PanicEntry reports whether a symbol is the function that every panic of Rust's enters before its message is printed,
// whether it then unwinds or aborts. resume_unwind, which programs use for control flow, does not pass through it.
func (s Symbol) PanicEntry() bool {
	const name = "panic_with_hook"
	return s.Kind == Func && strings.Contains(s.Name, name) &&
		slices.Contains([]string{"std::panicking::" + name, "std::panicking::rust_" + name}, Demangle(s.Name))
}

// HoldsRustPanics reports whether the module has the text that Rust prints on a panic, which stripping leaves in place.
func (m *Module) HoldsRustPanics() bool {
	return m.holdsText("`RUST_BACKTRACE=1` environment variable")
}

func (m *Module) holdsText(text string) bool {
	return slices.ContainsFunc(m.Data(), func(r Range) bool {
		return bytes.Contains(m.Bytes(r.Start)[:r.End-r.Start], []byte(text))
	})
}
