package vm

import (
	"encoding/binary"

	"symfuzz/internal/x86"
)

// cpuid describes the same x86-64-v2 CPU on every host, so runs repeat across machines and libraries choose their SSE code.
// Code built for AVX2 still runs where the host has it. Only a program that is marked as needing x86-64-v3 is told of that.
func (m *Machine) cpuid(leaf, subleaf uint32) (eax, ebx, ecx, edx uint32) {
	const (
		fma, movbe, xsave, osxsave, avx, f16c = 1 << 12, 1 << 22, 1 << 26, 1 << 27, 1 << 28, 1 << 29
		bmi1, avx2, bmi2                      = 1 << 3, 1 << 5, 1 << 8
		lzcnt                                 = 1 << 5

		features, moreFeatures, stateLayout, extendedFeatures = 1, 7, 0xd, 0x8000_0001
		avxComponent, avxSize                                 = 2, 16 * 16
		stateSize                                             = uint32(len(x86.FPU{}))
	)
	switch eax, ebx, ecx, edx = cpuidV2(leaf); {
	case !m.needsV3:
	case leaf == 0:
		eax = stateLayout
	case leaf == features:
		ecx |= fma | movbe | xsave | osxsave | avx | f16c
	case leaf == moreFeatures && subleaf == 0:
		ebx = bmi1 | avx2 | bmi2
	case leaf == stateLayout && subleaf == 0:
		eax, ebx, ecx = m.stateComponents(), stateSize, stateSize
	case leaf == stateLayout && subleaf == avxComponent:
		eax, ebx = avxSize, stateSize-avxSize
	case leaf == extendedFeatures:
		ecx |= lzcnt
	}
	return eax, ebx, ecx, edx
}

// stateComponents returns the register XCR0.
func (m *Machine) stateComponents() uint32 {
	const x87AndSSE, avx = 3, 4
	if m.needsV3 {
		return x87AndSSE | avx
	}
	return x87AndSSE
}

func cpuidV2(leaf uint32) (eax, ebx, ecx, edx uint32) {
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
