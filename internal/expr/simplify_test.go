package expr

import (
	"math"
	"slices"
	"testing"
)

func word(b *Builder, offset, size int) *Term {
	t := b.Input(offset)
	for i := 1; i < size; i++ {
		t = b.Concat(b.Input(offset+i), t)
	}
	return t
}

func TestSimplifications(t *testing.T) {
	b := NewBuilder([]byte("some input bytes"))
	c := func(v uint64) *Term { return b.Const(v, 32) }
	wide := func(offset int) *Term { return b.ZExt(b.Input(offset), 32) }
	reload := func(x *Term) *Term {
		t := b.Extract(x, 0, 8)
		for low := 8; low < x.Width(); low += 8 {
			t = b.Concat(b.Extract(x, low, 8), t)
		}
		return t
	}
	x, y := b.Mul(word(b, 0, 4), c(77)), word(b, 4, 4)
	small, scaled := b.Add(wide(0), wide(1)), b.Mul(y, c(768))
	less := b.Slt(x, y)
	quotient, _ := b.SDivWide(b.AShr(x, c(31)), x, y)
	for name, pair := range map[string][2]*Term{
		"reload":                   {reload(x), x},
		"reload with high zeros":   {reload(small), small},
		"reload with low zeros":    {reload(scaled), scaled},
		"reload a zero extension":  {reload(b.ZExt(x, 64)), b.ZExt(x, 64)},
		"reload a sign extension":  {reload(b.SExt(x, 64)), b.SExt(x, 64)},
		"reload a signed byte":     {reload(b.SExt(b.Input(0), 32)), b.SExt(b.Input(0), 32)},
		"reload a shift":           {reload(b.AShr(x, c(3))), b.AShr(x, c(3))},
		"reload a rotation":        {reload(b.RotL(x, c(5))), b.RotL(x, c(5))},
		"shift-or out of order":    {b.Or(b.Or(b.Shl(wide(6), c(16)), wide(4)), b.Or(b.Shl(wide(7), c(24)), b.Shl(wide(5), c(8)))), y},
		"multiply-add assembly":    {b.Add(b.Mul(wide(5), c(256)), wide(4)), b.ZExt(word(b, 4, 2), 32)},
		"rotate and back":          {b.RotR(b.RotL(x, c(9)), c(9)), x},
		"mask of a byte":           {b.And(y, c(0xff)), wide(4)},
		"shifts make a product":    {b.Sub(b.Shl(x, c(5)), x), b.Mul(x, c(31))},
		"offsets meet":             {b.Sub(b.Add(x, c(9)), b.Add(x, c(2))), c(7)},
		"xor cancels":              {b.Xor(b.Xor(x, y), x), y},
		"difference is zero":       {b.Eq(b.Sub(x, y), c(0)), b.Eq(y, x)},
		"byte compared as a word":  {b.Eq(b.Sub(wide(0), c('A')), c(0)), b.Eq(b.Input(0), b.Const('A', 8))},
		"bytes ordered as ints":    {b.Slt(wide(0), wide(1)), b.Ult(b.Input(0), b.Input(1))},
		"setcc then test":          {b.Ne(b.ZExt(less, 8), b.Const(0, 8)), less},
		"below or equal":           {b.Or(b.Ult(x, y), b.Eq(x, y)), b.Ule(x, y)},
		"greater":                  {b.And(b.Not(less), b.Ne(x, y)), b.Slt(y, x)},
		"decided by range":         {b.Ult(b.URem(x, c(10)), c(10)), b.Bool(true)},
		"decided by known bits":    {b.Eq(scaled, c(5)), b.Bool(false)},
		"division after cdq":       {quotient, b.SDiv(x, y)},
		"table of equal entries":   {b.Lookup(NewTable([]uint64{7, 7, 7, 7}, 32), b.And(x, c(3))), c(7)},
		"tables with equal values": {b.Lookup(NewTable([]uint64{1, 2}, 8), x), b.Lookup(NewTable([]uint64{1, 2}, 8), x)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: got %v, want %v", name, pair[0], pair[1])
		}
	}
}

// The expected patterns are those that Intel's manual gives for SSE.
func TestFloatCorners(t *testing.T) {
	b := NewBuilder(nil)
	d := func(f float64) *Term { return b.Const(math.Float64bits(f), 64) }
	signalling, quiet := b.Const(0x7ff0000020000001, 64), b.Const(0xfff8000000000002, 64)
	for name, c := range map[string]struct {
		term *Term
		want uint64
	}{
		"invalid gives the default NaN": {b.FDiv(d(0), d(0)), 0xfff8000000000000},
		"first NaN wins, made quiet":    {b.FAdd(signalling, quiet), 0x7ff8000020000001},
		"second NaN":                    {b.FMul(d(1), quiet), 0xfff8000000000002},
		"NaN narrows with its payload":  {b.FloatToFloat(signalling, 32), 0x7fc00001},
		"truncation":                    {b.FloatToInt(d(-2.9), 32), 0xfffffffe},
		"too large for an integer":      {b.FloatToInt(d(3e9), 32), 0x80000000},
		"NaN to an integer":             {b.FloatToInt(quiet, 64), 1 << 63},
		"ties go to even":               {b.FloatToInt(b.FRound(d(2.5), ToNearestEven), 32), 2},
		"integer rounds only once":      {b.IntToFloat(b.Const(1<<60+1<<36+1, 64), 32), 0x5d800001},
		"zeros are equal":               {b.FLe(d(0), d(math.Copysign(0, -1))), 1},
		"NaN is unordered":              {b.FUnordered(d(1), quiet), 1},
	} {
		if got := c.term.Value(); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
}

func TestMeasuresOfASharedGraph(t *testing.T) {
	b := NewBuilder([]byte{3})
	x := b.Xor(b.Input(9), b.Input(0))
	for range 100 {
		x = b.Mul(x, x)
	}
	if x.Depth() != 101 || x.Size() != math.MaxInt32 || !slices.Equal(Inputs(x), []int{0, 9}) || len(x.String()) > 1<<13 {
		t.Errorf("depth %d, size %d, inputs %v, %d characters", x.Depth(), x.Size(), Inputs(x), len(x.String()))
	}
}

func hashInput(b *Builder) {
	h := b.Const(1, 32)
	for i := range b.Bytes() {
		h = b.Mul(b.Xor(b.RotL(h, b.Const(5, 8)), b.ZExt(b.Input(i), 32)), b.Const(0x01000193, 32))
	}
}

func TestResetBuilderDoesNotAllocate(t *testing.T) {
	input := make([]byte, 1000)
	b := NewBuilder(input)
	if n := testing.AllocsPerRun(5, func() { b.Reset(input); hashInput(b) }); n != 0 {
		t.Errorf("%v allocations a run", n)
	}
}

func BenchmarkBuild(bench *testing.B) {
	input := make([]byte, 1000)
	b := NewBuilder(input)
	for bench.Loop() {
		b.Reset(input)
		hashInput(b)
	}
	bench.ReportMetric(float64(bench.Elapsed().Nanoseconds())/float64(bench.N*b.Len()), "ns/term")
}
