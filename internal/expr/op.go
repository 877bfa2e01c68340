package expr

// Op is a term's operator. The Builder method of the same name documents each.
type Op uint8

// The operators. Those from OpFAdd on read or make IEEE 754 bit patterns.
const (
	OpConst Op = iota
	OpInput
	OpExtract
	OpConcat // the first operand is the high part, and never itself an OpConcat
	OpSExt
	OpNot
	OpAnd
	OpOr
	OpXor
	OpAdd
	OpSub
	OpMul
	OpUMulHigh
	OpSMulHigh
	OpUDiv
	OpURem
	OpSDiv
	OpSRem
	OpUDivWide
	OpSDivWide
	OpShl
	OpLShr
	OpAShr
	OpEq
	OpUlt
	OpSlt
	OpIte
	OpLookup
	OpPopCount
	OpLeadingZeros
	OpTrailingZeros
	OpFAdd
	OpFSub
	OpFMul
	OpFDiv
	OpFSqrt
	OpFRound
	OpFEq
	OpFLt
	OpIntToFloat
	OpFloatToInt
	OpFloatToFloat
)

var operators = [...]struct {
	name  string
	arity uint8
}{
	OpConst: {"const", 0}, OpInput: {"input", 0},
	OpExtract: {"extract", 1}, OpConcat: {"concat", 2}, OpSExt: {"sext", 1},
	OpNot: {"not", 1}, OpAnd: {"and", 2}, OpOr: {"or", 2}, OpXor: {"xor", 2},
	OpAdd: {"add", 2}, OpSub: {"sub", 2}, OpMul: {"mul", 2},
	OpUMulHigh: {"umulhigh", 2}, OpSMulHigh: {"smulhigh", 2},
	OpUDiv: {"udiv", 2}, OpURem: {"urem", 2}, OpSDiv: {"sdiv", 2}, OpSRem: {"srem", 2},
	OpUDivWide: {"udivwide", 3}, OpSDivWide: {"sdivwide", 3},
	OpShl: {"shl", 2}, OpLShr: {"lshr", 2}, OpAShr: {"ashr", 2},
	OpEq: {"eq", 2}, OpUlt: {"ult", 2}, OpSlt: {"slt", 2},
	OpIte: {"ite", 3}, OpLookup: {"lookup", 1},
	OpPopCount: {"popcount", 1}, OpLeadingZeros: {"clz", 1}, OpTrailingZeros: {"ctz", 1},
	OpFAdd: {"fadd", 2}, OpFSub: {"fsub", 2}, OpFMul: {"fmul", 2}, OpFDiv: {"fdiv", 2},
	OpFSqrt: {"fsqrt", 1}, OpFRound: {"fround", 1}, OpFEq: {"feq", 2}, OpFLt: {"flt", 2},
	OpIntToFloat: {"itof", 1}, OpFloatToInt: {"ftoi", 1}, OpFloatToFloat: {"ftof", 1},
}

func (op Op) String() string { return operators[op].name }

// IsFloat reports whether the operator reads or makes a floating-point number.
func (op Op) IsFloat() bool { return op >= OpFAdd }
