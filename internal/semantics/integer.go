package semantics

import (
	"golang.org/x/arch/x86/x86asm"

	"symfuzz/internal/expr"
	"symfuzz/internal/x86"
)

// integerModels covers moves and arithmetic.
func integerModels() map[string]func(*step) {
	return map[string]func(*step){
		"mov movnti movzx": func(s *step) { s.write(0, s.ZExt(s.read(1), s.width(0))) },
		"movsx movsxd":     func(s *step) { s.write(0, s.SExt(s.read(1), s.width(0))) },
		"lea":              func(s *step) { s.write(0, s.addressOfWidth(s.width(0))) },
		"xchg":             (*step).exchange,
		"xadd":             (*step).exchangeAdd,
		"cmpxchg":          (*step).compareExchange,
		"cbw":              widenAccumulator(16),
		"cwde":             widenAccumulator(32),
		"cdqe":             widenAccumulator(64),
		"cwd":              spreadSign(16),
		"cdq":              spreadSign(32),
		"cqo":              spreadSign(64),

		"add":  func(s *step) { s.write(0, s.add(x86.Status, s.read(0), s.read(1))) },
		"sub":  func(s *step) { s.write(0, s.subtract(x86.Status, s.read(0), s.read(1))) },
		"cmp":  func(s *step) { x, y := s.compared(); s.subtract(x86.Status, x, y) },
		"inc":  func(s *step) { s.write(0, s.add(x86.Status&^x86.CF, s.read(0), s.Const(1, s.width(0)))) },
		"dec":  func(s *step) { s.write(0, s.subtract(x86.Status&^x86.CF, s.read(0), s.Const(1, s.width(0)))) },
		"neg":  func(s *step) { s.write(0, s.subtract(x86.Status, s.Const(0, s.width(0)), s.read(0))) },
		"adc":  (*step).addWithCarry,
		"sbb":  (*step).subtractWithBorrow,
		"adcx": addThrough(x86.CF),
		"adox": addThrough(x86.OF),

		"and":  func(s *step) { s.write(0, s.logic(s.And(s.read(0), s.read(1)))) },
		"or":   func(s *step) { s.write(0, s.logic(s.Or(s.read(0), s.read(1)))) },
		"xor":  func(s *step) { s.write(0, s.logic(s.Xor(s.compared()))) },
		"test": func(s *step) { s.logic(s.And(s.read(0), s.read(1))) },
		"not":  func(s *step) { s.write(0, s.Not(s.read(0))) },

		"mul imul": (*step).multiply,
		"mulx":     (*step).multiplyWithoutFlags,
		"div idiv": (*step).divide,

		"cmc":  func(s *step) { s.setFlag(x86.CF, s.Not(s.flag(x86.CF))) },
		"lahf": (*step).loadFlags,
		"sahf": (*step).storeFlags,
	}
}

func (s *step) add(which x86.Flags, x, y *expr.Term) *expr.Term {
	sum := s.Add(x, y)
	s.setFlags(which, flag{fromAdd, x, y, sum})
	return sum
}

func (s *step) subtract(which x86.Flags, x, y *expr.Term) *expr.Term {
	difference := s.Sub(x, y)
	s.setFlags(which, flag{fromSub, x, y, difference})
	return difference
}

func (s *step) logic(result *expr.Term) *expr.Term {
	s.setResultFlags(x86.Status&^x86.AF, result)
	return result
}

func (s *step) exchange() {
	x, y := s.read(0), s.read(1)
	s.write(0, y)
	s.write(1, x)
}

func (s *step) exchangeAdd() {
	old := s.read(0)
	sum := s.add(x86.Status, old, s.read(1))
	s.write(1, old)
	s.write(0, sum)
}

func (s *step) compareExchange() {
	old := s.read(0)
	accumulator := sized(x86.RAX, old.Width())
	s.subtract(x86.Status, s.get(accumulator), old)
	equal := s.Eq(s.get(accumulator), old)
	s.writeIf(s.Not(equal), accumulator, old)
	if reg, ok := s.inst.Args[0].(x86asm.Reg); ok {
		s.writeIf(equal, reg, s.read(1))
	} else {
		s.write(0, s.Ite(equal, s.read(1), old))
	}
}

// writeIf sets a register if cond holds, and otherwise leaves even its upper half alone.
func (s *step) writeIf(cond *expr.Term, name x86asm.Reg, value *expr.Term) {
	if value.Width() == 32 {
		name, value = name-x86asm.EAX+x86asm.RAX, s.ZExt(value, 64)
	}
	s.set(name, s.Ite(cond, value, s.get(name)))
}

func widenAccumulator(width int) func(*step) {
	return func(s *step) { s.set(sized(x86.RAX, width), s.SExt(s.get(sized(x86.RAX, width/2)), width)) }
}

func spreadSign(width int) func(*step) {
	return func(s *step) { s.set(sized(x86.RDX, width), s.SExt(s.sign(s.get(sized(x86.RAX, width))), width)) }
}

// carrying returns x + y + carry, and the carry out of that.
func (s *step) carrying(x, y, carry *expr.Term) (sum, carryOut *expr.Term) {
	sum = s.Add(s.Add(x, y), s.ZExt(carry, x.Width()))
	return sum, s.Ite(carry, s.Ule(sum, x), s.Ult(sum, x))
}

func (s *step) addWithCarry() {
	x, y := s.read(0), s.read(1)
	sum, carry := s.carrying(x, y, s.flag(x86.CF))
	// The formulas for the other flags hold with a carry too.
	s.setFlags(x86.Status, flag{fromAdd, x, y, sum})
	s.setFlag(x86.CF, carry)
	s.write(0, sum)
}

func (s *step) subtractWithBorrow() {
	x, y, borrow := s.read(0), s.read(1), s.flag(x86.CF)
	difference := s.Add(s.Sub(x, y), s.SExt(borrow, x.Width()))
	s.setFlags(x86.OF|x86.AF, flag{fromSub, x, y, difference})
	s.setResultFlags(resultFlags, difference)
	s.setFlag(x86.CF, s.Ite(borrow, s.Ule(x, y), s.Ult(x, y)))
	s.write(0, difference)
}

func addThrough(which x86.Flags) func(*step) {
	return func(s *step) {
		sum, carry := s.carrying(s.read(0), s.read(1), s.flag(which))
		s.setFlag(which, carry)
		s.write(0, sum)
	}
}

func (s *step) multiply() {
	var x, y *expr.Term
	width, widening := s.width(0), s.inst.Args[1] == nil
	switch {
	case widening:
		x, y = s.get(sized(x86.RAX, width)), s.read(0)
	case s.inst.Args[2] == nil:
		x, y = s.read(0), s.read(1)
	default:
		x, y = s.read(1), s.read(2)
	}
	low := s.Mul(x, y)
	multiplyHigh, highIfFits := terms.UMulHigh, s.like(low, 0)
	if s.inst.Op == x86asm.IMUL {
		multiplyHigh, highIfFits = terms.SMulHigh, s.SExt(s.sign(low), width)
	}
	if widening {
		s.setPair(multiplyHigh(s.terms, x, y), low)
	} else {
		s.write(0, low)
	}
	if s.needs(x86.CF | x86.OF) {
		s.setFlag(x86.CF|x86.OF, s.Ne(multiplyHigh(s.terms, x, y), highIfFits))
	}
}

// pair names the two halves of the double-width accumulator.
func pair(width int) (high, low x86asm.Reg) {
	if width == 8 {
		return x86asm.AH, x86asm.AL
	}
	return sized(x86.RDX, width), sized(x86.RAX, width)
}

func (s *step) setPair(high, low *expr.Term) {
	highReg, lowReg := pair(low.Width())
	s.set(lowReg, low)
	s.set(highReg, high)
}

func (s *step) multiplyWithoutFlags() {
	x, y := s.get(sized(x86.RDX, s.width(0))), s.read(2)
	s.write(1, s.Mul(x, y))
	s.write(0, s.UMulHigh(x, y))
}

func (s *step) divide() {
	divisor := s.read(0)
	highReg, lowReg := pair(divisor.Width())
	high, low := s.get(highReg), s.get(lowReg)
	var quotient, remainder, overflow *expr.Term
	if s.inst.Op == x86asm.DIV {
		quotient, remainder = s.UDivWide(high, low, divisor)
		overflow = s.andNot(s.isZero(divisor), s.andNot(s.isZero(high), s.Ule(divisor, high)))
	} else {
		// Compilers divide only a sign-extended number, for which this is the one overflow.
		quotient, remainder = s.SDivWide(high, low, divisor)
		overflow = s.And(s.is(low, 1<<(low.Width()-1)), s.is(divisor, ^uint64(0)))
	}
	if symbolic(divisor) || symbolic(overflow) {
		s.listener.Divide(Division{s.site, divisor, overflow})
	}
	s.setPair(remainder, quotient)
}

// flagsInAH are the flags that lahf and sahf move, at their places in RFLAGS.
const flagsInAH = x86.Status &^ x86.OF

func (s *step) loadFlags() {
	const alwaysSet = 1 << 1
	value := s.Const(alwaysSet, 8)
	for n := range (flagSet(flagsInAH) >> firstFlag).members() {
		value = s.Or(value, s.Shl(s.ZExt(s.flag(1<<n), 8), s.Const(uint64(n), 8)))
	}
	s.set(x86asm.AH, value)
}

func (s *step) storeFlags() {
	for n := range (flagSet(flagsInAH) >> firstFlag).members() {
		s.setFlag(1<<n, s.Bit(s.get(x86asm.AH), n))
	}
}
