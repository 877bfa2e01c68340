package semantics

import (
	"math"
	"math/bits"
	"slices"

	"symfuzz/internal/expr"
)

const (
	// maxNumberText is how much of a string is looked at for a number and the blanks before it.
	maxNumberText = 128
	// A float64 holds any exactDigits decimal digits, and the powers of ten up to exactPowers.
	// One product or quotient of the two therefore rounds as strtod does.
	exactDigits = 15
	exactPowers = 22
)

// numberModels covers the conversions of text to numbers. The result is a term over the
// digits, which are assumed to stay digits, so nothing forks for each of them.
func numberModels() map[string]func(*call) {
	integer := func(signed bool) func(*call) {
		return func(c *call) {
			c.convert(func(r *reader) { c.returns(r.integer(int(int32(c.pin(c.site, PinValue, c.arg(2)))), signed)) })
		}
	}
	decimal := func(width int) func(*call) {
		return func(c *call) { c.convert(func(r *reader) { c.returns(c.ZExt(r.integer(10, true), width)) }) }
	}
	float := func(width int) func(*call) {
		return func(c *call) { c.convert(func(r *reader) { c.returnsFloat(r.float(width)) }) }
	}
	return map[string]func(*call){
		"strtol strtoll strtoimax __isoc23_strtol __isoc23_strtoll __isoc23_strtoimax":     integer(true),
		"strtoul strtoull strtoumax __isoc23_strtoul __isoc23_strtoull __isoc23_strtoumax": integer(false),

		"atoi":        decimal(32),
		"atol atoll":  decimal(64),
		"strtod atof": float(64),
		"strtof":      float(32),
	}
}

// convert has read model a conversion of the string in the first argument.
func (c *call) convert(read func(*reader)) {
	addr := c.pointer(0)
	if text, symbolic := c.text(addr, maxNumberText); symbolic {
		read(&reader{call: c, text: c.memory.cells(addr, uint64(min(len(text)+1, maxNumberText)))})
		c.skip()
	} else {
		c.thread.symbolic &^= argumentRegs
	}
}

func (c *call) returnsFloat(term *expr.Term) {
	c.after = func() {
		cells := make([]cell, term.Width()/8)
		split(cells, term)
		c.thread.setVector(0, cells)
		c.verify(c.site, xmm0)
	}
}

// reader parses text, and assumes of each byte that it keeps its role.
type reader struct {
	*call
	text []cell
	at   int
	// failed is set when the text does not match, or can no longer be followed.
	failed bool
}

// peek returns the byte that is n ahead, or a NUL past the end.
func (r *reader) peek(n int) *expr.Term {
	if r.at+n >= len(r.text) {
		return r.Const(0, 8)
	}
	return join(r.Builder, r.text[r.at+n:][:1])
}

func (b terms) isSpace(x *expr.Term) *expr.Term { return b.Or(b.is(x, ' '), b.between(x, '\t', '\r')) }

// isLetter is the condition that x is the given lower-case letter, in either case.
func (b terms) isLetter(x *expr.Term, letter uint64) *expr.Term {
	return b.is(b.lowerLetter(x), letter)
}

// lowerLetter gives a letter in lower case, and no letter for anything else.
func (b terms) lowerLetter(x *expr.Term) *expr.Term { return b.Or(x, b.like(x, 'a'-'A')) }

func (b terms) isDigit(x *expr.Term, base int) *expr.Term {
	cond := b.between(x, '0', '0'+uint64(min(base, 10))-1)
	if base > 10 {
		cond = b.Or(cond, b.between(b.lowerLetter(x), 'a', 'a'+uint64(base)-11))
	}
	return cond
}

// digitValue takes a digit's value from its low bits, which shows a solver how small it is.
func (b terms) digitValue(x *expr.Term, base int) *expr.Term {
	value := b.ZExt(b.Extract(x, 0, 4), 8)
	if base > 10 {
		const letterBit = 6
		value = b.Ite(b.Bit(x, letterBit), b.Add(b.ZExt(b.Extract(x, 0, 5), 8), b.like(x, 9)), value)
	}
	return b.ZExt(value, 64)
}

func (r *reader) skipSpace() {
	for r.keep(r.isSpace(r.peek(0))) {
		r.at++
	}
}

// readSign returns the condition that the number is negative, and whether it has a sign.
func (r *reader) readSign() (negative *expr.Term, written bool) {
	x := r.peek(0)
	if !r.keep(r.Or(r.is(x, '-'), r.is(x, '+'))) {
		return r.Bool(false), false
	}
	r.at++
	return r.is(x, '-'), true
}

// readPrefix skips any 0x, and returns the base of the digits. A base of 0 leaves that to the prefix.
func (r *reader) readPrefix(base int) int {
	zero := r.is(r.peek(0), '0')
	switch {
	case (base == 0 || base == 16) && r.keep(r.And(r.And(zero, r.isLetter(r.peek(1), 'x')), r.isDigit(r.peek(2), 16))):
		r.at += len("0x")
		return 16
	case base != 0:
		return base
	case r.keep(zero):
		return 8
	}
	return 10
}

func (r *reader) readDigits(base int) []cell {
	start := r.at
	for r.keep(r.isDigit(r.peek(0), base)) {
		r.at++
	}
	return r.text[start:r.at]
}

// valueOf sums digits from the last. Those for which 64 bits have no room are pinned, and
// it says whether they are all zeros.
func (r *reader) valueOf(digits []cell, base int) (value *expr.Term, fits bool) {
	value, fits = r.word(0), true
	weight := uint64(1) // 0 once there is no room
	for i := len(digits) - 1; i >= 0; i-- {
		x := join(r.Builder, digits[i:i+1])
		carry, next := bits.Mul64(weight, uint64(base))
		if weight == 0 || carry > 1 || carry == 1 && next != 0 {
			r.keep(r.is(x, x.Value()))
			fits, weight = fits && x.Value() == '0', 0
			continue
		}
		value, weight = r.Add(value, r.Mul(r.digitValue(x, base), r.word(weight))), next
	}
	return value, fits
}

// giveUp returns a constant in place of a number that has no exact term.
func (r *reader) giveUp(width int) *expr.Term {
	r.concretize(r.site, r.site.Function)
	r.failed = true
	return r.Const(0, width)
}

// integer reads what strtol or strtoul does.
func (r *reader) integer(base int, signed bool) *expr.Term {
	const maxBase = 36
	if base < 0 || base == 1 || base > maxBase {
		return r.word(0)
	}
	r.skipSpace()
	negative, hasSign := r.readSign()
	radix := r.readPrefix(base)
	if r.failed = !r.expect(r.isDigit(r.peek(0), radix)); r.failed {
		return r.word(0)
	}
	digits := r.readDigits(radix)
	magnitude, fits := r.valueOf(digits, radix)
	if !fits {
		return r.giveUp(64)
	}
	if signed {
		largest := r.Add(r.word(math.MaxInt64), r.ZExt(negative, 64))
		magnitude = r.Ite(r.Ult(largest, magnitude), largest, magnitude)
	}
	value := r.Ite(negative, r.Neg(magnitude), magnitude)
	if !hasSign {
		value = r.unbounded(value, r.isDigit(join(r.Builder, digits[:1]), radix))
	}
	// A leading zero would turn a decimal number of open base into an octal one.
	if base != 0 || radix != 10 {
		r.reportNumber(value, digits, radix, hasSign)
	}
	return value
}

// unbounded returns value, given an assumed condition, as a term whose range is not evident. A test that only
// a longer number could pass would otherwise fold to a constant, and the listener would never learn to pad it.
func (b terms) unbounded(value, assumed *expr.Term) *expr.Term {
	return b.Add(value, b.SExt(b.Not(assumed), value.Width()))
}

// expect is keep if cond holds, and otherwise offers the choice of making it hold.
func (r *reader) expect(cond *expr.Term) bool {
	if holds(cond) {
		return r.keep(cond)
	}
	r.branch(r.site, cond, r.returnTo, r.returnTo)
	r.keep(r.isZero(r.peek(0))) // scanf tells the end of the text from a mismatch
	return false
}

func (r *reader) reportNumber(value *expr.Term, digits []cell, base int, hasSign bool) {
	if where, ok := inputRange(r.Builder, digits); ok {
		r.listener.Number(Number{r.site, value, where, base, hasSign})
	}
}

// float reads what strtod does, in decimal notation with a point. Any exponent is pinned.
func (r *reader) float(width int) *expr.Term {
	r.skipSpace()
	negative, hasSign := r.readSign()
	first := r.peek(0)
	if r.failed = !r.expect(r.Or(r.isDigit(first, 10), r.is(first, '.'))); r.failed {
		return r.Const(0, width)
	}
	whole := r.readDigits(10)
	var fraction []cell
	if r.keep(r.is(r.peek(0), '.')) {
		r.at++
		fraction = r.readDigits(10)
	}
	digits := slices.Concat(whole, fraction)
	if len(digits) == 0 || r.keep(r.isLetter(r.peek(0), 'x')) {
		return r.giveUp(width)
	}
	exponent, ok := r.readExponent()
	value := r.decimal(digits, exponent-len(fraction))
	if !ok || value == nil {
		return r.giveUp(width)
	}
	value = r.Xor(r.FloatToFloat(value, width), r.Concat(negative, r.Const(0, width-1)))
	r.reportNumber(value, whole, 10, hasSign)
	return value
}

// readExponent returns the power of ten that follows a number, and false if that is malformed.
func (r *reader) readExponent() (exponent int, ok bool) {
	if !r.keep(r.isLetter(r.peek(0), 'e')) {
		return 0, true
	}
	r.at++
	negative, _ := r.readSign()
	digits := r.readDigits(10)
	value, fits := r.valueOf(digits, 10)
	if len(digits) == 0 || !fits || value.Value() > maxNumberText {
		return 0, false
	}
	if exponent = int(r.pin(r.site, PinValue, value)); r.keep(negative) {
		exponent = -exponent
	}
	return exponent, true
}

// decimal returns the float64 nearest to digits times a power of ten, or nil if that takes more than one rounding.
func (r *reader) decimal(digits []cell, exponent int) *expr.Term {
	for ; len(digits) > exactDigits; digits = digits[1:] {
		if !r.keep(r.is(join(r.Builder, digits[:1]), '0')) {
			return nil
		}
	}
	mantissa, _ := r.valueOf(digits, 10)
	value, magnitude := r.IntToFloat(mantissa, 64), max(exponent, -exponent)
	scale := r.word(math.Float64bits(math.Pow10(magnitude)))
	switch {
	case magnitude > exactPowers:
		return nil
	case exponent < 0:
		return r.FDiv(value, scale)
	case exponent > 0:
		return r.FMul(value, scale)
	}
	return value
}
