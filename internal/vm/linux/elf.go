package linux

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

// image is what loading settles until the next exec.
type image struct {
	exe           *inode
	entry         uint64
	brkStart      uint64
	cmdline       span
	environ       span
	auxv          span
	bindNowSlots  uint64 // the address of the two extra entries of envp, or 0
	bindNowString uint64 // what they point to
	started       bool   // the dynamic linker has handed over
}

// An object is an ELF file whose headers have been checked.
type object struct {
	node      *inode
	header    elf.Header64
	segments  []elf.Prog64 // the loadable ones that take up memory
	low, high uint64       // the pages that they span, before relocation
	align     uint64
	interp    []byte
	execStack bool
	bias      uint64
}

const (
	programHeaderSize = 56
	maxProgramHeaders = 65536 / programHeaderSize // Linux's limit
)

// Entry returns the program's own entry point, as opposed to its interpreter's.
func (k *Kernel) Entry() uint64 { return k.entry }

// openExecutable reads the headers of a command's program and of its dynamic linker, which may be nil. It changes nothing but the
// command, which for a script becomes that of its interpreter.
func (k *Kernel) openExecutable(c *command) (exe, interp *object, err error) {
	node, errno := k.followScripts(c)
	if err = errno; errno == 0 {
		exe, err = k.openObject(node)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot load %q: %w", cmp.Or(c.interpreter, c.path), err)
	}
	if exe.interp == nil {
		return exe, nil, nil
	}
	node, errno = k.find(k.cwd, exe.interp, followLast)
	if err = errno; errno == 0 {
		interp, err = k.openObject(node)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot load %q, the dynamic linker that %q asks for: %w", exe.interp, c.path, err)
	}
	return exe, interp, nil
}

func (k *Kernel) openObject(node *inode) (*object, error) {
	if !node.is(unix.S_IFREG) {
		return nil, errors.New("it is not a regular file")
	}
	o := &object{node: node, low: math.MaxUint64, align: mem.PageSize}
	return o, k.readHeaders(o)
}

// load fills the empty space of the running process, which has one thread.
func (k *Kernel) load(c command, exe, interp *object) error {
	if err := k.mapObject(exe, true); err != nil {
		return fmt.Errorf("cannot load %q: %w", c.path, err)
	}
	k.image = image{exe: exe.node, entry: exe.bias + exe.header.Entry, brkStart: exe.bias + exe.high}
	k.brk, k.thread().name = k.brkStart, threadName(c.path)
	if interp == nil {
		return k.buildStack(c, exe, 0, k.entry)
	}
	if err := k.mapObject(interp, false); err != nil {
		return fmt.Errorf("cannot load %q, the dynamic linker that %q asks for: %w", exe.interp, c.path, err)
	}
	return k.buildStack(c, exe, interp.bias, interp.bias+interp.header.Entry)
}

func (k *Kernel) mapObject(o *object, isMain bool) error {
	if err := k.chooseBias(o, isMain); err != nil {
		return err
	}
	for _, segment := range o.segments {
		if err := k.mapSegment(o, segment); errors.Is(err, mem.ErrOutOfMemory) {
			return fmt.Errorf("its segments pass the memory limit; raise it with -m: %w", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func damaged(format string, values ...any) error {
	return fmt.Errorf("the ELF file is damaged (%s); rebuild it or copy it again", fmt.Sprintf(format, values...))
}

// readPart fills a buffer from the file, and calls the part by name if the file ends too soon.
func (k *Kernel) readPart(o *object, to []byte, offset uint64, name string) error {
	if size := uint64(k.sizeOf(o.node)); offset > size || uint64(len(to)) > size-offset {
		return damaged("it ends inside %s", name)
	}
	if errno := k.readContent(o.node, to, int64(offset)); errno != 0 {
		return errno
	}
	return nil
}

func (k *Kernel) readHeaders(o *object) error {
	h := &o.header
	if err := k.readPart(o, bytesOf(h), 0, "the file header"); err != nil {
		return err
	}
	if err := checkHeader(h); err != nil {
		return err
	}
	for i := range uint64(h.Phnum) {
		var p elf.Prog64
		if err := k.readPart(o, bytesOf(&p), h.Phoff+i*programHeaderSize, "the program headers"); err != nil {
			return err
		}
		var err error
		switch elf.ProgType(p.Type) {
		case elf.PT_LOAD:
			err = o.addSegment(p, uint64(k.sizeOf(o.node)))
		case elf.PT_INTERP:
			err = k.readInterp(o, p)
		case elf.PT_GNU_STACK:
			o.execStack = elf.ProgFlag(p.Flags)&elf.PF_X != 0
		}
		if err != nil {
			return err
		}
	}
	if len(o.segments) == 0 {
		return damaged("it has nothing to load")
	}
	if h.Entry < o.low || h.Entry >= o.high {
		return damaged("its entry point %#x is outside its segments", h.Entry)
	}
	return nil
}

func checkHeader(h *elf.Header64) error {
	switch kind := elf.Type(h.Type); {
	case !bytes.HasPrefix(h.Ident[:], []byte(elf.ELFMAG)):
		return errors.New("it is not an ELF file; name a compiled program")
	case elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64, elf.Data(h.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB,
		elf.Machine(h.Machine) != elf.EM_X86_64:
		return errors.New("it is not a 64-bit x86 program; build it for x86-64")
	case kind != elf.ET_EXEC && kind != elf.ET_DYN:
		return fmt.Errorf("it is of type %v, which cannot be run; name a linked program", kind)
	case h.Phentsize != programHeaderSize || h.Phnum > maxProgramHeaders:
		return damaged("it claims %d program headers of %d bytes", h.Phnum, h.Phentsize)
	}
	return nil
}

func (o *object) addSegment(p elf.Prog64, size uint64) error {
	switch {
	case p.Filesz > p.Memsz:
		return damaged("the segment at %#x is larger in the file than in memory", p.Vaddr)
	case p.Memsz == 0:
		return nil
	case p.Filesz > 0 && (p.Off > size || p.Filesz > size-p.Off):
		return damaged("it ends inside the segment at %#x", p.Vaddr)
	case p.Filesz > 0 && (p.Vaddr-p.Off)%mem.PageSize != 0:
		return damaged("the segment at %#x is misaligned", p.Vaddr)
	case p.Vaddr > userSpaceEnd || p.Memsz > userSpaceEnd-p.Vaddr:
		return damaged("the segment at %#x is outside the address space", p.Vaddr)
	}
	o.segments = append(o.segments, p)
	o.low, o.high = min(o.low, mem.PageDown(p.Vaddr)), max(o.high, mem.PageUp(p.Vaddr+p.Memsz))
	if p.Align&(p.Align-1) == 0 && p.Align < mem.Limit {
		o.align = max(o.align, p.Align)
	}
	return nil
}

func (k *Kernel) readInterp(o *object, p elf.Prog64) error {
	if p.Filesz < 2 || p.Filesz > unix.PathMax {
		return damaged("the name of its dynamic linker is %d bytes long", p.Filesz)
	}
	name := make([]byte, p.Filesz)
	if err := k.readPart(o, name, p.Off, "the name of its dynamic linker"); err != nil {
		return err
	}
	name, _, terminated := bytes.Cut(name, []byte{0})
	if !terminated {
		return damaged("the name of its dynamic linker has no end")
	}
	o.interp = name
	return nil
}

func (k *Kernel) chooseBias(o *object, isMain bool) error {
	size := o.high - o.low
	if elf.Type(o.header.Type) == elf.ET_DYN {
		base := k.space.ExeBase()
		if !isMain {
			base, _ = k.space.FindFree(size + o.align - mem.PageSize)
		}
		o.bias = (base+o.align-1)&^(o.align-1) - o.low
	}
	if start := o.bias + o.low; start+size > stackBottom || !k.space.IsFree(start, size) {
		return fmt.Errorf("it needs the addresses %#x to %#x, but programs must fit between %#x and %#x; "+
			"link it with -pie, or make its static data smaller", start, start+size, mem.MinAddr, mem.BrkLimit)
	}
	return nil
}

func (k *Kernel) mapSegment(o *object, p elf.Prog64) error {
	var perm mem.Perm
	for flag, bit := range map[elf.ProgFlag]mem.Perm{elf.PF_R: mem.Read, elf.PF_W: mem.Write, elf.PF_X: mem.Exec} {
		if elf.ProgFlag(p.Flags)&flag != 0 {
			perm |= bit
		}
	}
	addr := o.bias + p.Vaddr
	next, end := mem.PageDown(addr), mem.PageUp(addr+p.Memsz)
	if p.Filesz > 0 {
		fileEnd := addr + p.Filesz
		m := mapping{span: span{next, mem.PageUp(fileEnd) - next}, node: o.node, offset: int64(mem.PageDown(p.Off))}
		if err := k.establish(m, perm); err != nil {
			return err
		}
		next = mem.PageUp(fileEnd)
		if p.Memsz > p.Filesz && next > fileEnd {
			k.space.Poke(fileEnd, make([]byte, next-fileEnd))
		}
	}
	if next < end {
		return k.establish(mapping{span: span{next, end - next}}, perm)
	}
	return nil
}

// headerAddress returns where the program headers lie in memory, or 0 if no segment holds them.
func (o *object) headerAddress() uint64 {
	for _, p := range o.segments {
		if o.header.Phoff-p.Off < p.Filesz {
			return o.bias + p.Vaddr + o.header.Phoff - p.Off
		}
	}
	return 0
}
