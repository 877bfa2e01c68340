package solver

import (
	"bytes"
	"encoding/binary"
	"hash/adler32"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"testing"

	"symfuzz/internal/expr"
)

// condition is a kind of check that programs make.
type condition struct {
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

// conditions are those that the built-in stages must get through.
var conditions = []condition{
	{"magic number", filler(8), func(r run) *expr.Term { return r.is(r.bigEndian(0, 8), 0x89504e470d0a1a0a) }},
	{"xorshift and multiply", filler(4), func(r run) *expr.Term {
		return r.is(r.times(r.xorShift(r.word(0, 4), 9), 0x7feb352d), 0xdeadbeef)
	}},
	{"64-bit finalizer", filler(8), func(r run) *expr.Term {
		h := r.xorShift(r.times(r.xorShift(r.word(0, 8), 33), 0xff51afd7ed558ccd), 33)
		return r.is(r.xorShift(r.times(h, 0xc4ceb9fe1a85ec53), 33), 0x0123456789abcdef)
	}},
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
	{"chained key", filler(16), func(r run) *expr.Term {
		carry := r.Const(0x1badb002, 32)
		var differences []*expr.Term
		for i := range uint64(4) {
			carry = r.xorShift(r.rotl(r.times(r.Xor(r.word(4*int(i), 4), carry), 0x27d4eb2f), 7+i), 15)
			differences = append(differences, r.Xor(carry, r.like(carry, expr.Mix(2, i))))
		}
		// Under a choice, the parts of the key are not facts of their own.
		return r.Or(r.allZero(differences), r.is(r.Mul(r.word(0, 4), r.word(0, 4)), 2))
	}},
	{"Feistel rounds", filler(8), func(r run) *expr.Term {
		left, right := r.word(0, 4), r.word(4, 4)
		for i := range uint64(8) {
			left, right = right, r.Add(left, r.Xor(r.plus(r.shl(right, 4), i*0x9e3779b9), r.plus(r.shr(right, 5), 77)))
		}
		return r.And(r.is(left, 0x11223344), r.is(right, 0x55667788))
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
	{"index from a hash", filler(6), func(r run) *expr.Term {
		h := r.xorShift(r.plus(r.times(r.bigEndian(2, 4), 0x85ebca77), 99), 13)
		h = r.Add(h, r.times(r.ZExt(r.word(0, 2), 32), 0x165667b1))
		return r.above(r.plus(r.shl(r.ZExt(r.UDiv(h, r.like(h, math.MaxUint32/10)), 64), 1), 0x5000), 0x5000+18)
	}},
	{"division by multiplying", filler(4), func(r run) *expr.Term {
		h := r.ZExt(r.xorShift(r.times(r.word(0, 4), 0x85ebca77), 13), 64)
		return r.is(r.shr(r.times(h, 0xd1b71759), 45), 429496) // h / 10000
	}},
	{"division with a fix-up", filler(4), func(r run) *expr.Term {
		x := r.times(r.word(0, 4), 0x85ebca77)
		high := r.UMulHigh(x, r.like(x, 0x24924925))
		return r.is(r.shr(r.Add(r.shr(r.Sub(x, high), 1), high), 2), 123456789) // x / 7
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
	{"forged CRC", filler(12), func(r run) *expr.Term { return r.is(r.crc(0, 12), 0xcafebabe) }},
	{"bitwise CRC", filler(6), func(r run) *expr.Term {
		c := r.Const(0xffff, 16)
		for i := range 6 * 8 {
			if i%8 == 0 {
				c = r.Xor(c, r.wide(i/8, 16))
			}
			c = r.Xor(r.shr(c, 1), r.And(r.Neg(r.And(c, r.like(c, 1))), r.like(c, 0xa001)))
		}
		return r.is(c, 0x1234)
	}},
	{"sum of bytes", filler(40), func(r run) *expr.Term {
		sum := r.Const(0, 32)
		for i := range 40 {
			sum = r.Add(sum, r.wide(i, 32))
		}
		return r.is(sum, 7777)
	}},
	{"polynomial hash of a word", []byte("abcdefgh"), func(r run) *expr.Term {
		h, target := r.Const(5381, 32), uint64(5381)
		for i, c := range []byte("password") {
			r.between(i, '!', '~')
			h, target = r.Add(r.Add(r.shl(h, 5), h), r.wide(i, 32)), target*33+uint64(c)
		}
		return r.is(h, target)
	}},
	{"FNV hash of a word", []byte("abcdefgh"), func(r run) *expr.Term {
		h := r.Const(2166136261, 32)
		for i := range 8 {
			r.between(i, '!', '~')
			h = r.times(r.Xor(h, r.wide(i, 32)), 16777619)
		}
		return r.is(h, 0x5eed1e55)
	}},
	{"decimal number", []byte("0000000012"), func(r run) *expr.Term { return r.is(r.decimal(0, 10), 3141592653) }},
	{"decimal numbers in an equation", []byte("000120 00045 00007"), func(r run) *expr.Term {
		a, b, c := r.decimal(0, 6), r.decimal(7, 5), r.decimal(13, 5)
		for _, x := range []*expr.Term{a, b, c} {
			r.branch(r.is(x, 0))
		}
		return r.is(r.Sub(r.Add(r.times(a, 5300), r.times(b, 47)), r.plus(r.times(c, 310), 3777123457)), 0)
	}},
	{"whitened base64", filler(16), func(r run) *expr.Term {
		previous, register := r.Const(0x33, 8), r.Const(0, 32)
		var differences []*expr.Term
		for i, b := range r.base64(16) {
			// As gcc does it: an XOR into the low byte of a register, and then two leas.
			x := r.Concat(r.Extract(register, 8, 24), r.Xor(b, previous))
			register = r.plus(r.Add(r.shl(r.Sub(r.shl(x, 3), x), 2), x), uint64(i))
			previous = r.Extract(register, 0, 8)
			differences = append(differences, r.Xor(previous, r.like(previous, expr.Mix(3, uint64(i)))))
		}
		return r.allZero(differences)
	}},
	{"whitened hexadecimal", []byte("00112233445566aa"), func(r run) *expr.Term {
		x := r.Const(0, 64)
		for i := range 16 {
			c := r.wide(i, 64)
			isDigit := r.below(r.Sub(c, r.like(c, '0')), 10)
			r.branch(r.Or(isDigit, r.below(r.Sub(c, r.like(c, 'a')), 6)))
			x = r.Or(r.shl(x, 4), r.Sub(c, r.Ite(isDigit, r.like(c, '0'), r.like(c, 'a'-10))))
		}
		return r.is(r.xorShift(r.times(x, 0x9e3779b97f4a7c15), 31), 0xfedcba9876543210)
	}},
	{"hash of a decimal number", []byte("0000000012"), func(r run) *expr.Term {
		return r.is(r.times(r.xorShift(r.Extract(r.decimal(0, 10), 0, 32), 11), 0x2c9277b5), 0x13572468)
	}},
	{"two equations in decimal numbers", []byte("00120 00045 00007"), func(r run) *expr.Term {
		a, b, c := r.decimal(0, 5), r.decimal(6, 5), r.decimal(12, 5)
		first, second := r.Add(r.times(a, 37), r.Add(r.times(b, 91), c)), r.Sub(r.Add(r.times(a, 3), r.times(c, 1013)), b)
		return r.And(r.is(first, 37*51234+91*777+80808), r.is(second, 3*51234+1013*80808-777))
	}},
	{"product of decimal numbers", []byte("00120 00045 00007"), func(r run) *expr.Term {
		return r.is(r.Add(r.Mul(r.decimal(0, 5), r.decimal(6, 5)), r.decimal(12, 5)), 4321987654)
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
	{"matrix on bytes", filler(4), func(r run) *expr.Term {
		return r.allZero(r.linearSystem([][]uint64{{3, 82, 17, 201}, {10, 25, 44, 6}, {120, 18, 5, 43}, {37, 7, 27, 98}}, 1))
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
	{"multiplication modulo a prime", filler(4), func(r run) *expr.Term {
		x := r.times(r.ZExt(r.word(0, 4), 64), 48271)
		return r.is(r.URem(x, r.like(x, 2147483647)), 123456789)
	}},
	{"rotation by a key", filler(8), func(r run) *expr.Term {
		a, b := r.word(0, 4), r.word(4, 4)
		return r.is(r.times(r.RotL(r.Xor(a, b), r.And(b, r.like(b, 31))), 0x51ed270b), 0xabad1dea)
	}},
	{"signed division by multiplying", filler(4), func(r run) *expr.Term {
		x := r.xorShift(r.word(0, 4), 5)
		quotient := r.Extract(r.AShr(r.times(r.SExt(x, 64), 0x51eb851f), r.Const(37, 8)), 0, 32)
		return r.is(r.Sub(quotient, r.AShr(x, r.Const(31, 8))), math.MaxUint32-98765) // x / 100
	}},
	{"folded product", filler(8), func(r run) *expr.Term {
		h := r.times(r.word(0, 8), 0x9e3779b97f4a7c15)
		return r.is(r.Xor(r.Extract(h, 32, 32), r.Extract(h, 0, 32)), 0x0b5e55ed)
	}},
	{"polynomial", filler(4), func(r run) *expr.Term {
		x := r.word(0, 4)
		return r.is(r.Add(r.times(r.Mul(x, x), 6), r.times(x, 7)), 0x87654321)
	}},
	{"square", filler(4), func(r run) *expr.Term {
		x := r.ZExt(r.word(0, 4), 64)
		return r.is(r.Mul(x, x), 987654321*987654321)
	}},
	{"product that wraps", []byte{4, 0, 0, 0, 3, 0, 0, 0}, func(r run) *expr.Term {
		w, h := r.word(0, 4), r.word(4, 4)
		r.branch(r.below(w, 100000))
		r.branch(r.below(h, 100000))
		return r.above(r.Mul(r.ZExt(w, 64), r.ZExt(h, 64)), math.MaxUint32)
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
	{"narrow window on a double", []byte("AAAAAAAA"), func(r run) *expr.Term {
		y := r.FAdd(r.FMul(r.word(0, 8), r.double(1.8)), r.double(32))
		r.branch(r.FLt(r.double(451.001), y))
		return r.FLt(y, r.double(451.002))
	}},
	{"float from an integer", filler(4), func(r run) *expr.Term {
		x := r.IntToFloat(r.word(0, 4), 64)
		return r.is(r.FloatToInt(r.FSqrt(r.FDiv(x, r.double(3))), 32), 4321)
	}},
	{"point on a circle", filler(8), func(r run) *expr.Term {
		x, y := r.FloatToFloat(r.word(0, 4), 64), r.FloatToFloat(r.word(4, 4), 64)
		d := r.FAdd(r.FMul(x, x), r.FMul(y, y))
		return r.And(r.FLt(r.double(24.99), d), r.FLt(d, r.double(25.01)))
	}},
}

// coupledConditions need several words changed at once, in ways that are left to Z3.
var coupledConditions = []condition{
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
	{"equations in mixed words", filler(8), func(r run) *expr.Term {
		a, b := r.xorShift(r.word(0, 4), 7), r.rotl(r.times(r.word(4, 4), 0x3779b1), 11)
		return r.And(r.is(r.Add(r.times(a, 7), r.times(b, 12)), 0x0ddba11), r.is(r.Add(r.times(a, 9), r.times(b, 5)), 0xca55e77e))
	}},
	{"sum and XOR of two words", filler(8), func(r run) *expr.Term {
		a, b := r.word(0, 4), r.word(4, 4)
		return r.And(r.is(r.Add(r.times(a, 3), b), 3*0x12345678+0x0fedcba9), r.is(r.Xor(a, r.times(b, 6)), 0x12345678^6*0x0fedcba9))
	}},
}

func (c condition) query() Query {
	r := newRun(c.input)
	return r.query(c.goal(r))
}

func TestBuiltInStages(t *testing.T) {
	for _, c := range conditions {
		t.Run(c.name, func(t *testing.T) {
			q := c.query()
			q.Cheap = true
			if a := solve(t, New(Config{}), q, Sat); len(a.Changed) == 0 {
				t.Fatal("the input met the goal already")
			}
		})
	}
}

func TestZ3Stage(t *testing.T) {
	chain := withZ3(t)
	for _, c := range coupledConditions {
		t.Run(c.name, func(t *testing.T) { solve(t, chain, c.query(), Sat) })
	}
}

func BenchmarkBuiltInStages(b *testing.B) {
	for _, c := range conditions {
		b.Run(c.name, func(b *testing.B) {
			chain, q := New(Config{}), c.query()
			for b.Loop() {
				chain.cache = cache{}
				chain.Solve(b.Context(), q)
			}
		})
	}
}
