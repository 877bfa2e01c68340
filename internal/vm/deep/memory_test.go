package deep

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func TestTheShadowAgreesWithAPlainArray(t *testing.T) {
	const size = 4 * pageSize
	r, m := rand.New(rand.NewPCG(5, 6)), newMemory()
	var model, saved [size + wordSize]byte
	place := func(length uint32) uint32 { // often at the edge of a page
		return min(size-length, []uint32{r.Uint32N(size), pageSize*(1+r.Uint32N(3)) - r.Uint32N(wordSize)}[r.IntN(2)])
	}
	for step := range 20000 {
		length := []uint32{1 + r.Uint32N(40), r.Uint32N(2 * pageSize), pageSize}[r.IntN(3)]
		switch at, word := place(length), uint32(1)<<r.IntN(4); r.IntN(40) {
		case 0:
			m.restore()
			model = saved
		case 1, 2, 3, 4:
			m.fill(at, length, clean)
			clear(model[at : at+length])
		case 5, 6, 7, 8:
			m.fill(at, length, allUnset|1)
			for i := range length {
				model[at+i] = 0xff
			}
		case 9, 10, 11, 12, 13, 14:
			from := place(length)
			m.move(at, from, length)
			copy(model[at:at+length], model[from:])
		default:
			at, unset := place(word), r.Uint64()&r.Uint64()
			m.store(at, word, cell{unset: unset, origin: 1})
			copy(model[at:at+word], binary.LittleEndian.AppendUint64(nil, unset))
		}
		if step == 100 {
			m.snapshot()
			saved = model
		}
		for range 8 {
			at := place(wordSize)
			if got, want := m.load(at, wordSize).unset, binary.LittleEndian.Uint64(model[at:]); got != want {
				t.Fatalf("step %d, at %#x: got %#x, want %#x", step, at, got, want)
			}
		}
	}
}
