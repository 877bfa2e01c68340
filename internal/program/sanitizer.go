package program

import (
	"debug/dwarf"
	"debug/elf"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// ASanInit is the function that every module built with AddressSanitizer calls first.
const ASanInit = "__asan_init"

// Instrumented reports whether the module is built with AddressSanitizer. Its own code then
// checks its accesses, and its frames and globals have redzones that debug information does not describe.
func (m *Module) Instrumented() bool { return m.sanitizer().instrumented }

// HoldsASan reports whether AddressSanitizer's runtime is the module, or is linked into it.
func (m *Module) HoldsASan() bool { return m.sanitizer().holdsASan }

// SanitizerFunctions returns the functions of AddressSanitizer's and UBSan's runtimes that the module holds, in order of address.
func (m *Module) SanitizerFunctions() []Symbol { return m.sanitizer().functions }

// SanitizerFunctionAt returns the name by which programs call the function of a sanitizer's runtime that holds an address.
func (m *Module) SanitizerFunctionAt(addr uint64) (string, bool) {
	all := m.SanitizerFunctions()
	i := sort.Search(len(all), func(i int) bool { return all[i].Addr > addr }) - 1
	if i < 0 || addr-all[i].Addr >= max(all[i].Size, 1) {
		return "", false
	}
	name, _ := all[i].Intercepts()
	return name, true
}

// InSanitizer reports whether an address lies in a function of a sanitizer's runtime.
func (m *Module) InSanitizer(addr uint64) bool {
	_, ok := m.SanitizerFunctionAt(addr)
	return ok
}

// hidesASan reports whether AddressSanitizer's runtime is linked into the module with no symbol to find it by.
func (m *Module) hidesASan() bool {
	return m.dynamicValue(elf.DT_PREINIT_ARRAYSZ) != 0 && !m.mentions(ASanInit) && m.holdsText("ASan shadow was supposed to be located")
}

// TrapsOnUndefined reports whether GCC has compiled the code at an address with UBSan's checks as traps.
// Only its debug information, which has the compiler's options, tells.
func (m *Module) TrapsOnUndefined(addr uint64) bool {
	u := m.debug().unitAt(addr)
	return u != nil && u.trapsOnUndefined
}

var trapOption = regexp.MustCompile(` -fsanitize-(undefined-trap-on-error|trap\b)`)

func trapsOnUndefined(unit *dwarf.Entry) bool {
	producer, _ := unit.Val(dwarf.AttrProducer).(string)
	return strings.HasPrefix(producer, "GNU") && strings.Contains(producer, " -fsanitize=") && trapOption.MatchString(producer)
}

// Intercepts returns the C library's function that a sanitizer's interceptor stands in for, or else the symbol's own name.
func (s Symbol) Intercepts() (string, bool) {
	for _, prefix := range []string{"__interceptor_trampoline_", "__interceptor_", "___interceptor_"} {
		if name, ok := strings.CutPrefix(s.Name, prefix); ok {
			return name, true
		}
	}
	return s.Name, false
}

// IsOperator reports whether the symbol is a form of C++'s global operator new or delete, placement forms included.
func (s Symbol) IsOperator() bool {
	return s.Kind == Func && len(s.Name) > 4 && slices.Contains([]string{"_Znw", "_Zna", "_Zdl", "_Zda"}, s.Name[:4])
}

type sanitizerInfo struct {
	instrumented, holdsASan bool
	functions               []Symbol
}

func (m *Module) readSanitizer() (info sanitizerInfo) {
	_, info.holdsASan = m.Function(ASanInit)
	info.instrumented = !m.runtime && m.mentions(ASanInit)
	isHandler := func(s Symbol) bool { return strings.HasPrefix(s.Name, "__ubsan_handle_") }
	if !info.holdsASan && !slices.ContainsFunc(m.Symbols(), isHandler) {
		return info
	}
	// AddressSanitizer's operators are weak, so that the program's own can take their place.
	weak := map[string]bool{}
	if info.holdsASan {
		for _, s := range slices.Concat(readQuietly(m.file.DynamicSymbols), readQuietly(m.file.Symbols)) {
			weak[s.Name] = elf.ST_BIND(s.Info) == elf.STB_WEAK
		}
	}
	for _, s := range m.Symbols() {
		if s.Kind == Func && (isSanitizerName(s) || s.IsOperator() && weak[s.Name]) {
			info.functions = append(info.functions, s)
		}
	}
	return info
}

func isSanitizerName(s Symbol) bool {
	_, intercepts := s.Intercepts()
	return intercepts || slices.ContainsFunc([]string{"asan", "lsan", "ubsan", "sanitizer", "sancov", "interception"}, func(scope string) bool {
		rest := strings.TrimLeft(strings.TrimPrefix(s.Name, "_Z"), "NK0123456789")
		return strings.HasPrefix(rest, "__") && strings.HasPrefix(rest[2:], scope)
	})
}

// readQuietly reads a symbol table again. The first reading has reported any damage.
func readQuietly(source func() ([]elf.Symbol, error)) (symbols []elf.Symbol) {
	_ = guard(func() (err error) { symbols, err = source(); return err })
	return symbols
}

// ExportedFunctions returns, by name, the functions that a new link would bind to: of several versions, the default one.
// Callers must not change them.
func (m *Module) ExportedFunctions() map[string]Symbol { return m.exported() }

func (m *Module) readExportedFunctions() map[string]Symbol {
	all := map[string]Symbol{}
	for _, s := range readQuietly(m.file.DynamicSymbols) {
		kind, known := symbolKinds[elf.ST_TYPE(s.Info)]
		_, taken := all[s.Name]
		if known && (kind == Func || kind == IFunc) && s.Section != elf.SHN_UNDEF && (!taken || !s.VersionIndex.IsHidden()) {
			all[s.Name] = Symbol{Name: s.Name, Addr: s.Value, Size: s.Size, Kind: kind, Exported: true}
		}
	}
	return all
}

// IsStandardOperator reports whether an operator new or delete is the C++ runtime's, and not the program's own.
// Where the runtime is linked in, only its lack of debug information tells.
func (m *Module) IsStandardOperator(s Symbol) bool {
	if m.runtime {
		return true
	}
	_, linkedIn := m.Function("_ZSt15get_new_handlerv")
	return linkedIn && m.HasDebugInfo() && m.debug().unitAt(s.Addr) == nil
}
