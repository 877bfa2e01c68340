package program

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/ulikunitz/xz"
)

// debugRoot is where distributions install separate debug files.
var debugRoot = "/usr/lib/debug"

func hasDWARF(file *elf.File) bool { return debugSection(file, "info") != nil }

func debugSection(file *elf.File, name string) *elf.Section {
	for _, prefix := range []string{".debug_", ".zdebug_"} {
		if s := file.Section(prefix + name); s != nil && s.Type != elf.SHT_NOBITS {
			return s
		}
	}
	return nil
}

// findDebugFile looks for a separate debug file where GDB does: by build id, then by debug link.
// Those of the runtime libraries are left alone. They take longer to unpack than a small campaign
// runs, and would make results depend on which packages a machine has.
func (m *Module) findDebugFile() (_ *elf.File, path string) {
	if m.runtime {
		return nil, ""
	}
	if id := buildID(m.file); len(id) > 1 {
		name := hex.EncodeToString(id)
		path := filepath.Join(debugRoot, ".build-id", name[:2], name[2:]+".debug")
		if file := openDebugFile(path, func(_ io.Reader, f *elf.File) bool { return bytes.Equal(buildID(f), id) }); file != nil {
			return file, path
		}
	}
	link := smallSection(m.file, ".gnu_debuglink")
	name := link.string()
	link.take(-link.addr % 4)
	checksum := uint32(link.uint(4))
	if link.failed {
		return nil, ""
	}
	sameChecksum := func(r io.Reader, _ *elf.File) bool {
		sum := crc32.NewIEEE()
		_, err := io.Copy(sum, r)
		return err == nil && sum.Sum32() == checksum
	}
	home := filepath.Dir(m.Path)
	for _, dir := range []string{home, filepath.Join(home, ".debug"), filepath.Join(debugRoot, home)} {
		path := filepath.Join(dir, filepath.Base(name))
		if file := openDebugFile(path, sameChecksum); file != nil {
			return file, path
		}
	}
	return nil, ""
}

// miniDebugSymbols returns those of MiniDebugInfo: the functions that are not exported, which Fedora and its like keep in a stripped file.
func (m *Module) miniDebugSymbols() ([]elf.Symbol, error) {
	packed := m.file.Section(".gnu_debugdata")
	if packed == nil || m.runtime {
		return nil, elf.ErrNoSymbols
	}
	r, err := xz.NewReader(packed.Open())
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, maxSymbolTable))
	if err != nil {
		return nil, err
	}
	file, err := readHeaders(bytes.NewReader(data))
	if err != nil || !symbolsFit(file) {
		return nil, cmp.Or(err, errors.New("its MiniDebugInfo is too large"))
	}
	return file.Symbols()
}

// openDebugFile returns the file at path if it comes from the same build, and otherwise nil.
func openDebugFile(path string, sameBuild func(io.Reader, *elf.File) bool) *elf.File {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	file, err := readHeaders(f)
	if err != nil || !symbolsFit(file) || !sameBuild(f, file) {
		_ = f.Close() // only read from
		return nil
	}
	return file
}

// BuildID returns the linker's hash of the module in hexadecimal, or "".
func (m *Module) BuildID() string { return fmt.Sprintf("%x", buildID(m.file)) }

func buildID(file *elf.File) []byte {
	note := smallSection(file, ".note.gnu.build-id")
	ownerSize, size := note.uint(4), note.uint(4)
	note.take(4 + (ownerSize+3)&^3) // the note's type and its padded owner
	return note.take(size).data
}

// smallSection returns a section of up to a page. It is empty if missing or unreadable.
func smallSection(file *elf.File, name string) *cursor {
	s := file.Section(name)
	if s == nil || s.Size > pageSize {
		return &cursor{}
	}
	data, err := s.Data()
	if err != nil {
		return &cursor{}
	}
	return &cursor{data: data}
}
