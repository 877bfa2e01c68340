package program

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

// TestHugeFilesTakeLittleMemory makes one size in the headers huge, in a sparse file that is long enough to hold it.
func TestHugeFilesTakeLittleMemory(t *testing.T) {
	const huge, allowed = 24 << 30, 64 << 20
	original := readFile(t, testprog.Build(t, sample))
	file, err := elf.NewFile(bytes.NewReader(original))
	var header elf.Header64
	if _, headerErr := binary.Decode(original, binary.LittleEndian, &header); err != nil || headerErr != nil {
		t.Fatal(err, headerErr)
	}
	const sizeField, memorySizeField = 32, 40 // in the headers of both sections and segments
	section := func(name string) []uint64 {
		return []uint64{header.Shoff + uint64(slices.Index(file.Sections, file.Section(name)))*uint64(header.Shentsize) + sizeField}
	}
	var lastSegment uint64
	for i, p := range file.Progs {
		if p.Type == elf.PT_LOAD {
			lastSegment = header.Phoff + uint64(i)*uint64(header.Phentsize)
		}
	}
	for _, c := range []struct {
		fields []uint64
		want   string
	}{
		{[]uint64{lastSegment + sizeField, lastSegment + memorySizeField}, "is too large"},
		{section(".shstrtab"), "impossible size"},
		{section(".symtab"), "symbol table of over"},
		{section(".dynstr"), "symbol table of over"},
		{section(".debug_str"), "more than the limit"},
	} {
		data := slices.Clone(original)
		for _, field := range c.fields {
			binary.LittleEndian.PutUint64(data[field:], huge)
		}
		path := testprog.Source(t, "huge", string(data))
		if err := os.Truncate(path, 2*huge); err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var said string
		if m, err := Open(path); err != nil {
			said = err.Error()
		} else if !m.HasDebugInfo() {
			said = strings.Join(m.Problems(), "\n")
		}
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !strings.Contains(said, c.want) || used > allowed {
			t.Errorf("took %d MiB to say %q; want %q", used>>20, said, c.want)
		}
	}
}
