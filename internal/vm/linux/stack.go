package linux

import (
	"encoding/binary"
	"fmt"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// The top of the stack has a fixed layout, so that the length of the arguments and the environment
// moves neither the stack pointer nor anything else that the program computes with.
const (
	stackBottom = mem.StackTop - mem.StackSize
	stringSpace = 448 << 10 // room for three strings of the greatest length that Linux allows
	vectorSpace = 64 << 10  // argc, argv, envp and auxv: about 8,000 entries
	stringBase  = mem.StackTop - stringSpace
	initialSP   = stringBase - vectorSpace

	wordSize = 8
)

// Keys of the auxiliary vector, from <linux/auxvec.h>.
const (
	atNull        = 0
	atIgnore      = 1
	atPhdr        = 3
	atPhent       = 4
	atPhnum       = 5
	atPageSize    = 6
	atBase        = 7
	atFlags       = 8
	atEntry       = 9
	atUID         = 11
	atEUID        = 12
	atGID         = 13
	atEGID        = 14
	atPlatform    = 15
	atHWCap       = 16
	atClockTick   = 17
	atSecure      = 23
	atRandom      = 25
	atHWCap2      = 26
	atExecFn      = 31
	atMinSigStack = 51
)

// baselineHWCap is EDX of CPUID leaf 1 as every x86-64 processor has it: FPU, TSC, CX8, CMOV, MMX, FXSR, SSE, SSE2.
const baselineHWCap = 1<<0 | 1<<4 | 1<<8 | 1<<15 | 1<<23 | 1<<24 | 1<<25 | 1<<26

// stringArea collects the strings at the top of the stack.
type stringArea []byte

func (s *stringArea) add(text string) uint64 {
	addr := s.end()
	*s = append(append(*s, text...), 0)
	return addr
}

// addAll appends the texts' addresses to words, and returns the span of the texts too.
func (s *stringArea) addAll(words []uint64, texts []string) ([]uint64, span) {
	start := s.end()
	for _, text := range texts {
		words = append(words, s.add(text))
	}
	return words, span{start, s.end() - start}
}

func (s *stringArea) end() uint64 { return stringBase + uint64(len(*s)) }

func (k *Kernel) buildStack(c command, exe *object, interpBase, start uint64) error {
	strings := make(stringArea, 16) // the bytes of AT_RANDOM
	k.random.fill(strings)
	platform, bindNow := strings.add("x86_64"), strings.add("LD_BIND_NOW=1")

	words := []uint64{uint64(len(c.args))}
	words, k.cmdline = strings.addAll(words, c.args)
	words, k.environ = strings.addAll(append(words, 0), c.env)
	room := stringSpace
	if c.holdsInput {
		room -= int(InputString.Size) + len(c.prefix)
		words[len(words)-c.inputFromEnd] = InputString.Addr - uint64(len(c.prefix))
	}
	if exe.interp != nil && c.bindNow {
		k.bindNowSlots, k.bindNowString = initialSP+wordSize*uint64(len(words)), bindNow
		words = append(words, bindNow, bindNow)
	}
	words = append(words, 0)

	uid, gid := uint64(k.user.uid.effective), uint64(k.user.gid.effective)
	auxv := []uint64{
		atMinSigStack, minSignalStack, atHWCap, baselineHWCap, atHWCap2, 0,
		atPageSize, mem.PageSize, atClockTick, clockTicksPerSecond,
		atPhdr, exe.headerAddress(), atPhent, programHeaderSize, atPhnum, uint64(exe.header.Phnum),
		atBase, interpBase, atFlags, 0, atEntry, k.entry,
		atUID, uid, atEUID, uid, atGID, gid, atEGID, gid, atSecure, 0,
		atRandom, stringBase, atExecFn, strings.add(c.path), atPlatform, platform, atNull, 0,
	}
	k.auxv = span{initialSP + wordSize*uint64(len(words)), wordSize * uint64(len(auxv))}
	var vectors []byte
	for _, word := range append(words, auxv...) {
		vectors = binary.LittleEndian.AppendUint64(vectors, word)
	}
	if len(strings) > room || len(vectors) > vectorSpace {
		return fmt.Errorf("the arguments and the environment are too large (%d strings, %d KiB; the limits are about %d and %d KiB); "+
			"unset some variables", len(c.args)+len(c.env), len(strings)>>10, vectorSpace/wordSize, room>>10)
	}

	perm := mem.Read | mem.Write
	if exe.execStack {
		perm |= mem.Exec
	}
	if err := k.space.Map(stackBottom, mem.StackSize, perm); err != nil {
		return fmt.Errorf("the stack does not fit the memory limit; raise it with -m: %w", err)
	}
	k.space.Poke(stringBase, strings)
	k.space.Poke(initialSP, vectors)
	if c.holdsInput {
		k.space.Poke(InputString.Addr-uint64(len(c.prefix)), []byte(c.prefix))
		if err := k.space.Protect(InputString.Addr, InputString.Size, 0); err != nil {
			return err
		}
	}
	*k.regs = x86.Regs{RIP: start}
	k.regs.FPU.Reset()
	k.regs.GPR[x86.RSP] = initialSP
	return nil
}

// AtEntry must be called when Entry is first reached. It takes LD_BIND_NOW back out of the environment.
//
// ld.so has kept a pointer to the auxiliary vector, which other code finds just past the environment's end.
// So the vector stays put, and the two extra entries make way for the terminator and one pair that is ignored.
func (k *Kernel) AtEntry() {
	if k.started = true; k.bindNowSlots == 0 {
		return
	}
	// A library's constructor may have edited the environment already.
	if slots, _ := copyIn[[3]uint64](k, k.bindNowSlots); slots == [3]uint64{k.bindNowString, k.bindNowString, 0} {
		k.space.Poke(k.bindNowSlots, bytesOf(&[3]uint64{0, atIgnore, 0}))
	}
}
