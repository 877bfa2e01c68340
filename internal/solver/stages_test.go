package solver

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"symfuzz/internal/expr"
)

// example is a kind of check that programs make.
type example struct {
	name  string
	input []byte
	goal  func(r run) *expr.Term // also records the path that leads to it
}

func filler(n int) []byte { return bytes.Repeat([]byte("A0z"), n)[:n] }

func (r run) xorShift(x *expr.Term, n uint64) *expr.Term { return r.Xor(x, r.shr(x, n)) }
func (r run) rotl(x *expr.Term, n uint64) *expr.Term     { return r.RotL(x, r.like(x, n)) }
func (r run) wide(offset, width int) *expr.Term          { return r.ZExt(r.Input(offset), width) }
func (r run) double(f float64) *expr.Term                { return r.Const(math.Float64bits(f), 64) }

func (r run) bigEndian(offset, size int) *expr.Term {
	t := r.Const(0, 8*size)
	for i := range size {
		t = r.Or(r.shl(t, 8), r.wide(offset+i, 8*size))
	}
	return t
}

func (r run) between(offset int, lo, hi byte) {
	r.branch(r.below(r.plus(r.wide(offset, 32), -uint64(lo)), uint64(hi-lo)+1))
}

func (r run) decimal(offset, digits int) *expr.Term {
	t := r.Const(0, 64)
	for i := range digits {
		r.between(offset+i, '0', '9')
		t = r.Add(r.times(t, 10), r.plus(r.wide(offset+i, 64), math.MaxUint64-'0'+1))
	}
	return t
}

func (r run) crc(offset, n int) *expr.Term {
	values := make([]uint64, 256)
	for i, v := range crc32.IEEETable {
		values[i] = uint64(v)
	}
	table, c := expr.NewTable(values, 32), r.Const(math.MaxUint32, 32)
	for i := range n {
		c = r.Xor(r.Lookup(table, r.And(r.Xor(c, r.wide(offset+i, 32)), r.like(c, 0xff))), r.shr(c, 8))
	}
	return r.Not(c)
}

func (r run) base64(chars int) []*expr.Term {
	values := make([]uint64, 256)
	for i := range values {
		values[i] = uint64(bytes.IndexByte([]byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"), byte(i)))
	}
	table, pending, have := expr.NewTable(values, 8), r.Const(0, 32), uint64(0)
	var out []*expr.Term
	for i := range chars {
		digit := r.SExt(r.Lookup(table, r.wide(i, 64)), 32)
		r.branch(r.Slt(digit, r.Const(0, 32)))
		pending = r.Or(r.shl(pending, 6), digit)
		if have += 6; have >= 8 {
			have -= 8
			out = append(out, r.Extract(r.shr(pending, have), 0, 8))
		}
	}
	return out
}

// linearSystem is n equations in n words, with a solution by construction.
func (r run) linearSystem(matrix [][]uint64, size int) []*expr.Term {
	var differences []*expr.Term
	for _, row := range matrix {
		sum, target := r.Const(0, 8*size), uint64(0)
		for i, c := range row {
			sum = r.Add(sum, r.times(r.word(size*i, size), c))
			target += c * expr.Mix(1, uint64(i))
		}
		differences = append(differences, r.Xor(sum, r.like(sum, target)))
	}
	return differences
}

func (r run) allZero(differences []*expr.Term) *expr.Term {
	all := r.Const(0, 64)
	for _, d := range differences {
		all = r.Or(all, r.ZExt(d, 64))
	}
	return r.is(all, 0)
}

func withCRC(data []byte, seal uint32) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)*seal)
}

// coupled is two equations in four bytes: beyond the built-in stages, and easy for Z3.
func (r run) coupled() *expr.Term {
	return r.allZero(r.linearSystem([][]uint64{{3, 82}, {10, 25}}, 2))
}

// invertible checks take no method but the inversion of one operator after another.
var invertible = []example{
	{"narrow result of wide arithmetic", filler(8), func(r run) *expr.Term {
		a, b := r.ZExt(r.word(0, 4), 64), r.word(4, 4)
		return r.is(r.Sub(r.Extract(r.times(a, 0x45d9f3b), 0, 32), r.times(r.Xor(b, r.shl(b, 5)), 76)), 0xc0ffee11)
	}},
	{"earlier condition on a shared word", filler(12), func(r run) *expr.Term {
		a, b, c := r.word(0, 4), r.word(4, 4), r.word(8, 4)
		first := r.Xor(r.times(a, 0x1234567), r.rotl(r.times(b, 0x9abd), 9))
		r.branch(r.is(first, first.Value()))
		return r.is(r.Add(r.times(r.rotl(r.Xor(c, a), 13), 0x7654321), r.times(b, 11)), 0x600df00d)
	}},
	{"remainder by multiplying", filler(4), func(r run) *expr.Term {
		x := r.word(0, 4)
		quotient := r.Extract(r.shr(r.times(r.ZExt(x, 64), 0x10624dd3), 38), 0, 32)
		return r.is(r.Sub(x, r.times(quotient, 1000)), 777)
	}},
	{"signed quotient and remainder", filler(8), func(r run) *expr.Term {
		x, y := r.word(0, 4), r.word(4, 4)
		return r.And(r.is(r.SDiv(x, r.like(x, 1234)), math.MaxUint32-4321), r.is(r.SRem(y, r.like(y, 99991)), 31337))
	}},
	{"residue in a range", filler(4), func(r run) *expr.Term {
		x := r.word(0, 4)
		r.branch(r.above(x, 1000000))
		return r.And(r.is(r.URem(x, r.like(x, 9973)), 17), r.below(x, 2000000))
	}},
	{"wrapped size under a sealed CRC", withCRC([]byte("X\x02\x00\x00\x00\x10\x00"), 0x2c1b3c6d), func(r run) *expr.Term {
		r.branch(r.Eq(r.crc(0, 7), r.times(r.word(7, 4), inverse(0x2c1b3c6d))))
		r.branch(r.is(r.Input(0), 'X'))
		size := r.times(r.word(1, 4), 20)
		r.branch(r.below(r.plus(size, math.MaxUint32), 4096))
		return r.And(r.above(r.times(r.ZExt(r.word(1, 4), 64), 20), math.MaxUint32), r.below(size, 40))
	}},
	{"change under a long CRC", withCRC(filler(2000), 1), func(r run) *expr.Term {
		r.branch(r.Eq(r.crc(0, 2000), r.word(2000, 4)))
		return r.is(r.word(100, 4), 0xfeedface)
	}},
	{"change under an Adler sum", binary.BigEndian.AppendUint32(filler(64), adler32.Checksum(filler(64))), func(r run) *expr.Term {
		a, b, modulus := r.Const(1, 32), r.Const(0, 32), r.Const(65521, 32)
		for i := range 64 {
			a = r.URem(r.Add(a, r.wide(i, 32)), modulus)
			b = r.URem(r.Add(b, a), modulus)
		}
		r.branch(r.Eq(r.Or(r.shl(b, 16), a), r.bigEndian(64, 4)))
		return r.is(r.word(8, 4), 0xfeedface)
	}},
	{"chained substitution", filler(12), func(r run) *expr.Term {
		box := make([]uint64, 256)
		for i, v := range rand.New(rand.NewPCG(1, 2)).Perm(256) {
			box[i] = uint64(v)
		}
		state := r.Const(0x42, 8)
		var differences []*expr.Term
		for i := range 12 {
			state = r.Lookup(expr.NewTable(box, 8), r.Add(state, r.Input(i)))
			differences = append(differences, r.Xor(state, r.like(state, expr.Mix(4, uint64(i)))))
		}
		return r.allZero(differences)
	}},
	{"length within a total", []byte{10, 0, 20, 0}, func(r run) *expr.Term {
		r.branch(r.Ult(r.word(0, 2), r.word(2, 2)))
		return r.above(r.word(0, 2), 5000)
	}},
	{"counts of bits", filler(12), func(r run) *expr.Term {
		return r.And(r.is(r.PopCount(r.word(0, 4)), 29), r.And(r.is(r.LeadingZeros(r.word(4, 4)), 13), r.is(r.TrailingZeros(r.word(8, 4)), 21)))
	}},
	{"variable shift", filler(5), func(r run) *expr.Term {
		return r.is(r.Shl(r.word(0, 4), r.And(r.Input(4), r.Const(31, 8))), 0x00abcd80)
	}},
	{"count of matches", filler(30), func(r run) *expr.Term {
		count := r.Const(0, 32)
		for i := range 30 {
			count = r.Ite(r.above(r.Input(i), 200), r.plus(count, 1), count)
		}
		return r.is(count, 25)
	}},
}

// contradictory checks are refuted as their facts are gathered, or soon after.
var contradictory = []example{
	{"a value that is pinned", filler(8), func(r run) *expr.Term {
		h := r.times(r.xorShift(r.word(0, 4), 3), 12345)
		r.branch(r.is(h, h.Value()))
		return r.is(r.Mul(h, h), 4)
	}},
	{"the opposite of a constraint", filler(8), func(r run) *expr.Term {
		r.branch(r.Ult(r.word(0, 4), r.word(4, 4)))
		return r.Not(r.path.constraints[0])
	}},
	{"ranges that do not meet", filler(8), func(r run) *expr.Term {
		r.branch(r.above(r.word(0, 4), 1000))
		return r.below(r.plus(r.ZExt(r.word(0, 4), 64), 5), 900)
	}},
}

// simultaneous checks need several words changed at once, in ways that are left to Z3.
var simultaneous = []example{
	{"system of XORs", filler(12), func(r run) *expr.Term {
		mixed := func(w [3]*expr.Term, i int) *expr.Term {
			return r.Xor(r.Xor(r.rotl(w[i], 3), r.shr(w[(i+1)%3], 5)), r.xorShift(r.shl(w[(i+2)%3], 2), 7))
		}
		words := [3]*expr.Term{r.word(0, 4), r.word(4, 4), r.word(8, 4)}
		secret := [3]*expr.Term{r.Const(0x1badcafe, 32), r.Const(0x8badf00d, 32), r.Const(0xdefec8ed, 32)}
		var differences []*expr.Term
		for i := range words {
			differences = append(differences, r.Xor(mixed(words, i), mixed(secret, i)))
		}
		return r.allZero(differences)
	}},
	{"linear system", filler(16), func(r run) *expr.Term {
		return r.allZero(r.linearSystem([][]uint64{{3, 82, 17, 201}, {10, 25, 44, 6}, {120, 18, 5, 43}, {37, 7, 27, 98}}, 4))
	}},
	{"limit lifted by a linear system", append(filler(8), 3), func(r run) *expr.Term {
		limit := r.Ite(r.allZero(r.linearSystem([][]uint64{{3, 82}, {10, 25}}, 4)), r.Const(64, 32), r.Const(16, 32))
		r.branch(r.Ult(limit, r.wide(8, 32)))
		return r.above(r.Input(8), 16)
	}},
	{"singular linear system", filler(24), func(r run) *expr.Term {
		return r.allZero(r.linearSystem([][]uint64{{6, 10, 4}, {3, 5, 8}, {9, 7, 12}}, 8))
	}},
	{"equations in short numbers", filler(6), func(r run) *expr.Term {
		a, b, c := r.ZExt(r.word(0, 2), 32), r.SExt(r.word(2, 2), 32), r.ZExt(r.word(4, 2), 32)
		var differences []*expr.Term
		for _, k := range [][3]uint64{{12, 7, 30}, {5, 90, 8}, {44, 3, 61}} {
			sum := r.Add(r.Add(r.times(a, k[0]), r.times(b, k[1])), r.times(c, k[2]))
			differences = append(differences, r.Xor(sum, r.like(sum, k[0]*50001-k[1]*1234+k[2]*9)))
		}
		return r.allZero(differences)
	}},
	{"equations in mixed words", filler(8), func(r run) *expr.Term {
		a, b := r.xorShift(r.word(0, 4), 7), r.rotl(r.times(r.word(4, 4), 0x3779b1), 11)
		return r.And(r.is(r.Add(r.times(a, 7), r.times(b, 12)), 0x0ddba11), r.is(r.Add(r.times(a, 9), r.times(b, 5)), 0xca55e77e))
	}},
	{"sum and XOR of two words", filler(8), func(r run) *expr.Term {
		a, b := r.word(0, 4), r.word(4, 4)
		return r.And(r.is(r.Add(r.times(a, 3), b), 3*0x12345678+0x0fedcba9), r.is(r.Xor(a, r.times(b, 6)), 0x12345678^6*0x0fedcba9))
	}},
}

func (e example) query() Query {
	r := newRun(e.input)
	return r.query(e.goal(r))
}

func TestBuiltInStages(t *testing.T) {
	for _, e := range invertible {
		t.Run(e.name, func(t *testing.T) {
			if a := solve(t, builtIn(), e.query(), Sat); len(a.Changed) == 0 {
				t.Fatal("the input met the goal already")
			}
		})
	}
}

func TestRefutationsNeedNoZ3(t *testing.T) {
	for _, e := range contradictory {
		t.Run(e.name, func(t *testing.T) { solve(t, builtIn(), e.query(), Unsat) })
	}
}

func TestZ3Stage(t *testing.T) {
	if testing.Short() {
		t.Skip("takes Z3 about a second")
	}
	chain := withZ3(t)
	for _, e := range simultaneous {
		t.Run(e.name, func(t *testing.T) { solve(t, chain, e.query(), Sat) })
	}
}

func BenchmarkBuiltInStages(b *testing.B) {
	examples := slices.Clone(invertible)
	for _, n := range needs {
		examples = slices.Concat(examples, n.sat, n.unsat)
	}
	for _, e := range examples {
		b.Run(e.name, func(b *testing.B) {
			chain, q := builtIn(), e.query()
			for b.Loop() {
				chain.Solve(b.Context(), q)
			}
		})
	}
}
