package vm

import "encoding/binary"

// cpuid describes the same x86-64-v2 CPU on every host, so runs repeat across machines
// and libraries choose their SSE code. Code built for AVX2 still runs where the host has it.
func cpuid(leaf uint32) (eax, ebx, ecx, edx uint32) {
	const (
		extended = 0x8000_0000
		// glibc reads the features only of vendors that it knows, and needs the fewest leaves from this one.
		vendor    = "AuthenticAMD"
		signature = 0x0060_0f12 // family 15h
		cacheLine = 64

		sse3, ssse3, cx16, sse41, sse42, popcnt = 1 << 0, 1 << 9, 1 << 13, 1 << 19, 1 << 20, 1 << 23
		fpu, tsc, cx8, cmov, clflush            = 1 << 0, 1 << 4, 1 << 8, 1 << 15, 1 << 19
		mmx, fxsr, sse, sse2                    = 1 << 23, 1 << 24, 1 << 25, 1 << 26
		lahf, syscall, noExecute, longMode      = 1 << 0, 1 << 11, 1 << 20, 1 << 29
	)
	word := func(at int) uint32 { return binary.LittleEndian.Uint32([]byte(vendor[at:])) }
	switch leaf {
	case 0:
		return 1, word(0), word(8), word(4)
	case 1:
		return signature, cacheLine / 8 << 8, sse3 | ssse3 | cx16 | sse41 | sse42 | popcnt, fpu | tsc | cx8 | cmov | clflush | mmx | fxsr | sse | sse2
	case extended:
		return extended + 6, word(0), word(8), word(4)
	case extended + 1:
		return signature, 0, lahf, syscall | noExecute | longMode
	case extended + 5:
		const level1 = 32<<24 | 8<<16 | 1<<8 | cacheLine // 32 KiB, 8 ways
		return 0, 0, level1, level1
	case extended + 6:
		const level2, level3 = 512<<16 | 6<<12 | 1<<8 | cacheLine, 16<<18 | 8<<12 | 1<<8 | cacheLine // 512 KiB and 8 MiB
		return 0, 0, level2, level3
	}
	return 0, 0, 0, 0
}
