package vm

import (
	"debug/elf"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/linux"
	"symfuzz/internal/vm/mem"
)

// A library that was built for libFuzzer leaves some symbols to it. The loader gets them from a small library that exists only in the guest.

const (
	fuzzerRuntimePath = "/dev/symfuzz/libfuzzer.so"
	lowestStack       = "__sancov_lowest_stack" // a thread-local variable
)

// withFuzzerRuntime adds that library to the command of a harness that needs it.
func (m *Machine) withFuzzerRuntime(c linux.Config) linux.Config {
	if m.program.Loader == "" {
		return c
	}
	values := map[string]uint64{}
	for _, name := range m.program.Undefined() {
		switch {
		case name == program.BuiltInMutator:
			values[name] = m.stubs + mutateOffset
		case name == lowestStack:
			values[name] = 0
		case strings.HasPrefix(name, "__sanitizer_cov_"), strings.HasPrefix(name, "__sanitizer_weak_hook_"):
			values[name] = m.stubs + returnOffset // the machine sees edges and comparisons for itself
		}
	}
	if len(values) > 0 {
		c.Args = slices.Clone(c.Args)
		c.Args[preloadArgument] += " " + fuzzerRuntimePath
		c.Files = map[string][]byte{fuzzerRuntimePath: symbolLibrary(values)}
	}
	return c
}

func encodedSize[T any](part T) uint64 { return uint64(binary.Size(part)) }

// symbolLibrary returns a shared library with no code. Its symbols are absolute addresses, but for a zero, which is a thread-local word.
func symbolLibrary(values map[string]uint64) []byte {
	symbols, names := []elf.Sym64{{}}, []byte{0}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s := elf.Sym64{Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: uint16(elf.SHN_ABS), Value: values[name]}
		if s.Value == 0 {
			s.Info, s.Shndx, s.Size = elf.ST_INFO(elf.STB_GLOBAL, elf.STT_TLS), 1, pointerSize
		}
		symbols, names = append(symbols, s), append(append(names, name...), 0)
	}
	// The hash table has one bucket, whose chain goes down through all symbols.
	hash := []uint32{1, uint32(len(symbols)), uint32(len(symbols) - 1), 0}
	for i := range uint32(len(symbols) - 1) {
		hash = append(hash, i)
	}
	var file struct {
		Header   elf.Header64
		Segments [4]elf.Prog64
		Dynamic  [6]elf.Dyn64
	}
	dynamicAt, symbolsAt := encodedSize(file.Header)+encodedSize(file.Segments), encodedSize(file)
	hashAt := symbolsAt + encodedSize(symbols)
	namesAt := hashAt + encodedSize(hash)
	end, writable := namesAt+encodedSize(names), uint32(elf.PF_R|elf.PF_W)
	file.Header = elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Phoff: encodedSize(file.Header), Ehsize: uint16(encodedSize(file.Header)), Phentsize: uint16(encodedSize(elf.Prog64{})), Phnum: uint16(len(file.Segments)),
	}
	copy(file.Header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	file.Segments = [...]elf.Prog64{
		{Type: uint32(elf.PT_LOAD), Flags: writable, Filesz: end, Memsz: end, Align: mem.PageSize},
		{Type: uint32(elf.PT_DYNAMIC), Flags: writable, Off: dynamicAt, Vaddr: dynamicAt, Filesz: encodedSize(file.Dynamic), Memsz: encodedSize(file.Dynamic), Align: pointerSize},
		{Type: uint32(elf.PT_TLS), Flags: uint32(elf.PF_R), Memsz: pointerSize, Align: pointerSize},
		{Type: uint32(elf.PT_GNU_STACK), Flags: writable},
	}
	file.Dynamic = [...]elf.Dyn64{
		{Tag: int64(elf.DT_HASH), Val: hashAt}, {Tag: int64(elf.DT_SYMTAB), Val: symbolsAt}, {Tag: int64(elf.DT_SYMENT), Val: elf.Sym64Size},
		{Tag: int64(elf.DT_STRTAB), Val: namesAt}, {Tag: int64(elf.DT_STRSZ), Val: encodedSize(names)}, {Tag: int64(elf.DT_NULL)},
	}
	// Values of a fixed size cannot fail to be encoded.
	data, _ := binary.Append(nil, binary.LittleEndian, file)
	data, _ = binary.Append(data, binary.LittleEndian, symbols)
	data, _ = binary.Append(data, binary.LittleEndian, hash)
	return append(data, names...)
}
