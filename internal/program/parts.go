package program

// Distributions and build systems keep parts of a module's DWARF in other files: what dwz finds common to several modules, and
// each unit's entries under -gsplit-dwarf. Each such file gets a range of offsets of its own, so the rest of the package sees one tree.

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
)

// A part is the entries of one file.
type part struct {
	data *dwarf.Data
	base dwarf.Offset
	info []byte
	// strings is the section that other parts may refer to.
	strings []byte
	// lowPC is what a split unit's ranges count from.
	lowPC uint64
}

type parts struct {
	mu     sync.RWMutex
	all    []*part // in order of base; the module's own is first
	shared *part   // dwz's, or nil
}

func (p *parts) add(next *part) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.all); n > 0 {
		next.base = p.all[n-1].base + dwarf.Offset(len(p.all[n-1].info))
	}
	if int(next.base)+len(next.info) > maxDebugInfo {
		return fmt.Errorf("it takes more than the limit of %d MiB; keep it only for the files of interest", maxDebugInfo>>20)
	}
	p.all = append(p.all, next)
	return nil
}

func (p *parts) at(offset dwarf.Offset) *part {
	p.mu.RLock()
	defer p.mu.RUnlock()
	i, _ := slices.BinarySearchFunc(p.all, offset+1, func(each *part, offset dwarf.Offset) int { return int(each.base) - int(offset) })
	return p.all[i-1]
}

// An entryReader is a dwarf.Reader over all parts.
type entryReader struct {
	*dwarf.Reader
	in, shared *part
}

func (p *parts) entriesAt(offset dwarf.Offset) entryReader {
	in := p.at(offset)
	r := entryReader{in.data.Reader(), in, p.shared}
	r.Seek(offset - in.base)
	return r
}

// Next resolves what refers to another file.
func (r entryReader) Next() (*dwarf.Entry, error) {
	entry, err := r.Reader.Next()
	if entry == nil || r.in.base == 0 && r.shared == nil {
		return entry, err
	}
	entry.Offset += r.in.base
	for i := range entry.Field {
		f := &entry.Field[i]
		var foreign uint64
		switch value := f.Val.(type) {
		case dwarf.Offset:
			f.Val = value + r.in.base
			continue
		case int64:
			foreign = uint64(value)
		case uint32:
			foreign = uint64(value)
		default:
			continue
		}
		switch {
		case r.shared == nil:
		case f.Class == dwarf.ClassReferenceAlt, f.Class == dwarf.ClassReference:
			f.Val, f.Class = r.shared.base+dwarf.Offset(foreign), dwarf.ClassReference
		case f.Class == dwarf.ClassStringAlt, f.Class == dwarf.ClassString:
			c := cursor{data: r.shared.strings}
			c.take(foreign)
			f.Val, f.Class = c.string(), dwarf.ClassString
		}
	}
	return entry, err
}

// ranges is dwarf.Data.Ranges.
func (p *parts) ranges(entry *dwarf.Entry) ([][2]uint64, error) {
	in := p.at(entry.Offset)
	if in.base == 0 {
		return in.data.Ranges(entry)
	}
	local := dwarf.Entry{Offset: entry.Offset - in.base, Tag: dwarf.TagCompileUnit, Field: entry.Field}
	if list := entry.AttrField(dwarf.AttrRanges); list != nil {
		// A unit is its own base, and a split one leaves that to its skeleton.
		local.Field = []dwarf.Field{*list, {Attr: dwarf.AttrLowpc, Val: in.lowPC, Class: dwarf.ClassAddress}}
	}
	return in.data.Ranges(&local)
}

// sections holds those of debug information, by their names without ".debug_".
type sections map[string][]byte

// read adds sections of a file whose names have a suffix, and returns how much room is left.
func (s sections) read(file *elf.File, suffix string, room uint64, names ...string) (_ uint64, err error) {
	for _, name := range names {
		if s[name], err = readSection(file, name+suffix, room); err != nil {
			return 0, err
		}
		room -= uint64(len(s[name]))
	}
	return room, nil
}

var version5Sections = []string{"addr", "line_str", "str_offsets", "rnglists"}

func (s sections) part() (*part, error) {
	data, err := dwarf.New(s["abbrev"], nil, nil, s["info"], s["line"], nil, s["ranges"], s["str"])
	for i := 0; i < len(version5Sections) && err == nil; i++ {
		err = data.AddSection(".debug_"+version5Sections[i], s[version5Sections[i]])
	}
	return &part{data: data, info: s["info"], strings: s["str"]}, err
}

// loadShared adds the file that dwz has made, if the debug file at a path names one.
func (d *debugInfo) loadShared(file *elf.File, path string, room uint64) error {
	link := smallSection(file, ".gnu_debugaltlink")
	name, id := link.string(), link.data
	same := func(_ io.Reader, f *elf.File) bool { return bytes.Equal(buildID(f), id) }
	if link.failed {
		if name, id = supplement(file); name == "" {
			return nil
		}
		same = func(_ io.Reader, f *elf.File) bool { _, sum := supplement(f); return bytes.Equal(sum, id) }
	}
	paths := []string{name}
	if real, err := filepath.EvalSymlinks(path); err == nil && !filepath.IsAbs(name) {
		paths[0] = filepath.Join(filepath.Dir(real), name)
	}
	if text := hex.EncodeToString(id); len(id) > 1 {
		paths = append(paths, filepath.Join(debugRoot, ".build-id", text[:2], text[2:]+".debug"))
	}
	for _, path := range paths {
		shared := openDebugFile(path, same)
		if shared == nil {
			continue
		}
		s := sections{}
		if _, err := s.read(shared, "", room, "abbrev", "info", "str", "line_str"); err != nil {
			return err
		}
		p := &part{strings: s["str"]} // it may hold nothing else
		if s["info"] != nil {
			var err error
			if p, err = s.part(); err != nil {
				return err
			}
		}
		d.shared = p
		return d.add(p)
	}
	return fmt.Errorf("its part in %q is missing, or from another build", name)
}

// supplement reads .debug_sup, which is DWARF 5's form of the link.
func supplement(file *elf.File) (name string, checksum []byte) {
	c := smallSection(file, ".debug_sup")
	c.take(3) // the version, and whether this is the supplement
	name = c.string()
	return name, c.take(c.uleb()).data
}

// What GCC and Clang write for split units of DWARF 4.
const (
	attrGNUDwoName    dwarf.Attr = 0x2130
	attrGNUDwoID      dwarf.Attr = 0x2131
	attrGNURangesBase dwarf.Attr = 0x2132
	attrGNUAddrBase   dwarf.Attr = 0x2133
)

// splitUnit returns the full entry of a unit, which for a skeleton is in its .dwo file.
func (d *debugInfo) splitUnit(skeleton *dwarf.Entry) (*dwarf.Entry, error) {
	name, isVersion5 := skeleton.Val(dwarf.AttrDwoName).(string)
	if !isVersion5 {
		if name, _ = skeleton.Val(attrGNUDwoName).(string); name == "" {
			return skeleton, nil
		}
	}
	folder, _ := skeleton.Val(dwarf.AttrCompDir).(string)
	home := filepath.Dir(d.module.Path)
	for _, path := range []string{filepath.Join(folder, name), name, filepath.Join(home, name), filepath.Join(home, filepath.Base(name))} {
		file := openDebugFile(path, func(io.Reader, *elf.File) bool { return true })
		if file == nil {
			continue
		}
		p, err := d.readSplit(file, skeleton, isVersion5)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		unit, err := p.data.Reader().Next()
		if unit != nil && unitID(p, unit) == unitID(d.at(0), skeleton) {
			if err = d.add(p); err == nil {
				return d.entryAt(p.base + unit.Offset), nil
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil, fmt.Errorf("its part in %q is missing, or from another build", name)
}

// unitID returns what ties a skeleton to its split unit. In DWARF 5 it ends the unit's header.
func unitID(in *part, unit *dwarf.Entry) uint64 {
	if id, ok := unit.Val(attrGNUDwoID).(int64); ok {
		return uint64(id)
	}
	return binary.LittleEndian.Uint64(in.info[unit.Offset-wordSize:])
}

// readSplit cuts each table down to the unit's own entries, since debug/dwarf looks for their bases only in the unit itself.
func (d *debugInfo) readSplit(file *elf.File, skeleton *dwarf.Entry, isVersion5 bool) (*part, error) {
	s := sections{}
	if _, err := s.read(file, ".dwo", maxDebugInfo, "abbrev", "info", "str", "str_offsets", "rnglists"); err != nil {
		return nil, err
	} else if s["info"] == nil {
		return nil, errors.New("it holds no split unit")
	}
	from := func(data []byte, offset int) []byte { return data[min(max(offset, 0), len(data)):] }
	if isVersion5 {
		const offsetsHeader, listsHeader = 8, 12
		s["addr"], s["str_offsets"], s["rnglists"] = from(d.addresses, number(skeleton, dwarf.AttrAddrBase)), from(s["str_offsets"], offsetsHeader), from(s["rnglists"], listsHeader)
	} else {
		s["addr"], s["ranges"] = from(d.addresses, number(skeleton, attrGNUAddrBase)), from(d.oldRanges, number(skeleton, attrGNURangesBase))
		standardizeForms(s["abbrev"])
	}
	p, err := s.part()
	p.lowPC, _ = skeleton.Val(dwarf.AttrLowpc).(uint64)
	return p, err
}

// standardizeForms puts DWARF 5's forms for indexes in the place of the extensions that they came from.
func standardizeForms(abbreviations []byte) {
	const gnuAddrIndex, gnuStrIndex, addrx, strx, implicitConst = 0x1f01, 0x1f02, 0x1b, 0x1a, 0x21
	for c := (cursor{data: abbreviations}); c.more(); {
		if c.uleb() == 0 {
			continue
		}
		c.uleb() // the tag
		c.byte() // whether it has children
		for attr, form := uint64(1), uint64(1); attr != 0 || form != 0; {
			attr = c.uleb()
			at := c.data
			switch form = c.uleb(); form {
			case gnuAddrIndex:
				at[0], at[1] = 0x80|addrx, 0 // as long as before
			case gnuStrIndex:
				at[0], at[1] = 0x80|strx, 0
			case implicitConst:
				c.leb()
			}
		}
	}
}
