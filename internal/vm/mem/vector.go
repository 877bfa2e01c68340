package mem

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var hasAVX2 = cpu.X86.HasAVX2 //nolint:unused // read by the assembly

// The loops over page tables and shadows, which may be megabytes long. Their element types are bytes under other names.

func asBytes[T ~uint8](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

// leading counts the elements at the start of s that have a value in some bits.
func leading[T ~uint8](s []T, bits, value T) int {
	n := leadingBlocks(asBytes(s), byte(bits), byte(value))
	for n < len(s) && s[n]&bits == value {
		n++
	}
	return n
}

// trailing is leading for the end of s.
func trailing[T ~uint8](s []T, bits, value T) int {
	const stride = 256
	end := len(s)
	for end >= stride && leadingBlocks(asBytes(s[end-stride:end]), byte(bits), byte(value)) == stride {
		end -= stride
	}
	for end > 0 && s[end-1]&bits == value {
		end--
	}
	return len(s) - end
}

// alike yields the longest ranges of indexes, from first to end, at which s has the same value in some bits.
func alike[T ~uint8](s []T, first, end uint64, bits T) func(yield func(from, to uint64) bool) {
	return func(yield func(from, to uint64) bool) {
		for from := first; from < end; {
			to := from + uint64(leading(s[from:end], bits, s[from]&bits))
			if !yield(from, to) {
				return
			}
			from = to
		}
	}
}

// fill sets every element.
func fill[T ~uint8](s []T, value T) { fillBytes(asBytes(s), byte(value)) }

// leadingBlocks is leading, but may stop within the last 16 bytes.
//
//go:noescape
func leadingBlocks(s []byte, bits, value byte) int

//go:noescape
func fillBytes(s []byte, value byte)
