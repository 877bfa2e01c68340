// Package asan is the part of AddressSanitizer's runtime that code built with it depends on: the
// meaning of its shadow, the descriptions of frames and globals, and the fake stack.
//
// The heap's redzones are not in this shadow. The machine's own checks see those, in any module.
package asan

import (
	"bytes"

	"symfuzz/internal/program"
	"symfuzz/internal/vm/mem"
)

const granule = mem.ASanGranule

// A byte of the shadow is 0 if its granule is addressable, from 1 to 7 if only so many of its first bytes are, or else one of these.
const (
	ArrayCookie       = 0xac
	IntraObject       = 0xbb
	allocaLeft        = 0xca
	allocaRight       = 0xcb
	stackLeft         = 0xf1
	stackMiddle       = 0xf2
	stackRight        = 0xf3
	afterReturn       = 0xf5
	UserPoisoned      = 0xf7
	AfterScope        = 0xf8
	globalRedzone     = 0xf9
	ContainerOverflow = 0xfc
)

// Shadow is AddressSanitizer's shadow in a space that has one. Its methods take any address.
type Shadow struct{ *mem.Space }

// addressable returns how many of a granule's first bytes a byte of the shadow allows.
func addressable(value byte) uint64 {
	switch {
	case value == 0:
		return granule
	case value < granule:
		return uint64(value)
	}
	return 0
}

// clip returns the end of the part of a range that lies in the guest.
func clip(addr, size uint64) uint64 { return addr + min(size, mem.Limit-min(addr, mem.Limit)) }

// at returns the byte that describes an address.
func (s Shadow) at(addr uint64) byte {
	if addr >= mem.Limit {
		return 0
	}
	return s.ASan()[addr/granule]
}

var blank [512]byte

// FirstPoisoned returns the first byte of a range that is not addressable.
func (s Shadow) FirstPoisoned(addr, size uint64) (uint64, bool) {
	const stride = uint64(len(blank))
	shadow, end := s.ASan(), clip(addr, size)
	for addr < end {
		number := addr / granule
		if end-addr >= stride*granule && bytes.Equal(shadow[number:number+stride], blank[:]) {
			addr = (number + stride) * granule
			continue
		}
		if n := addressable(shadow[number]); n < granule {
			bad := max(addr, number*granule+n)
			return bad, bad < end
		}
		addr = (number + 1) * granule
	}
	return 0, false
}

// Poison forbids a range. The shadow cannot forbid the start of a granule and allow its end, so such a start stays addressable.
func (s Shadow) Poison(addr, size uint64, why byte) {
	s.change(addr, size, why, func(allowed, from, to uint64) uint64 {
		if allowed > to {
			return allowed
		}
		return min(allowed, from)
	})
}

// Unpoison allows a range, and with it the start of its first granule.
func (s Shadow) Unpoison(addr, size uint64) {
	s.change(addr, size, 0, func(allowed, _, to uint64) uint64 { return max(allowed, to) })
}

// change fills the granules that a range covers. For one that it covers in part, from one
// offset up to another, part returns how many bytes are to be addressable.
func (s Shadow) change(addr, size uint64, value byte, part func(allowed, from, to uint64) uint64) {
	for end := clip(addr, size); addr < end; {
		number, from := addr/granule, addr%granule
		if whole := (end - addr) / granule; from == 0 && whole > 0 {
			s.FillASan(number, whole, value)
			addr += whole * granule
			continue
		}
		before := addressable(s.at(addr))
		switch after := part(before, from, min(granule, end-number*granule)); after {
		case before:
		case 0:
			s.FillASan(number, 1, value)
		default:
			s.FillASan(number, 1, byte(after%granule))
		}
		addr = (number + 1) * granule
	}
}

// allocaRedzone is the room that the compiler leaves on each side of an alloca, after rounding its size up to as much.
const allocaRedzone = 32

// PoisonAlloca puts redzones around an alloca or an array of variable length.
func (s Shadow) PoisonAlloca(addr, size uint64) {
	s.Poison(addr-allocaRedzone, allocaRedzone, allocaLeft)
	s.Unpoison(addr+size&^(granule-1), size%granule)
	s.Poison(addr+size, -size%allocaRedzone+allocaRedzone, allocaRight)
}

// Extent returns the addressable bytes around an address, if poison ends them within a reach.
func (s Shadow) Extent(addr uint64) (program.Range, bool) {
	const reach = 256 << 10
	end, found := s.FirstPoisoned(addr, reach)
	if !found || end == addr {
		return program.Range{}, false
	}
	start := addr &^ (granule - 1)
	for start >= granule && addr-start < reach && s.at(start-granule) == 0 {
		start -= granule
	}
	return program.Range{Start: start, End: end}, true
}
