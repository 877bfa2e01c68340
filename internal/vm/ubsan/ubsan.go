// Package ubsan says what has happened when code built with UndefinedBehaviorSanitizer calls a handler or runs a trap.
package ubsan

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"symfuzz/internal/vm/mem"
)

// Report is a failed check.
type Report struct {
	Kind   string // UBSan's name
	Detail string
	Write  bool
}

// Generic is UBSan's name for any check.
const Generic = "undefined-behavior"

// check is one of the compiler's checks.
type check struct {
	name string // as in its handler's
	// kind is the most that can be said without the handler's arguments. Where
	// that leaves several of UBSan's names open, it is the minimal runtime's name.
	kind     string
	describe func(call) Report
}

const signedOverflow = "signed-integer-overflow"

// checks is in the order of the numbers that Clang puts in its traps.
var checks = []check{
	{"add_overflow", signedOverflow, arithmetic("+")},
	{"builtin_unreachable", "unreachable-call", says("the program has come to a place that it calls unreachable")},
	{"cfi_check_fail", "cfi-bad-type", nil},
	{"divrem_overflow", "divrem-overflow", call.division},
	{"dynamic_type_cache_miss", "dynamic-type-mismatch", call.dynamicType},
	{"float_cast_overflow", "float-cast-overflow", call.floatCast},
	{"function_type_mismatch", "function-type-mismatch", call.functionType},
	{"implicit_conversion", "implicit-conversion", call.conversion},
	{"invalid_builtin", "invalid-builtin-use", says("a builtin function is given an argument that it does not allow")},
	{"invalid_objc_cast", Generic, nil},
	{"load_invalid_value", "load-invalid-value", call.invalidValue},
	{"missing_return", "missing-return", says("a function has come to its end with no value to return")},
	{"mul_overflow", signedOverflow, arithmetic("*")},
	{"negate_overflow", signedOverflow, call.negation},
	{"nullability_arg", "invalid-null-argument", call.nullArgument},
	{"nullability_return", "invalid-null-return", nullReturn},
	{"nonnull_arg", "invalid-null-argument", call.nullArgument},
	{"nonnull_return", "invalid-null-return", nullReturn},
	{"out_of_bounds", "out-of-bounds-index", call.index},
	{"pointer_overflow", "pointer-overflow", call.pointerOverflow},
	{"shift_out_of_bounds", "shift-out-of-bounds", call.shift},
	{"sub_overflow", signedOverflow, arithmetic("-")},
	{"type_mismatch", "type-mismatch", call.typeMismatch},
	{"alignment_assumption", "alignment-assumption", says("a pointer is less aligned than the program has promised")},
	{"vla_bound_not_positive", "non-positive-vla-index", call.arrayLength},
}

// bare is the report of a check that comes with no operands.
func (c check) bare() Report {
	r := Report{Kind: c.kind, Detail: fmt.Sprintf("UBSan's check %s has failed", strings.ReplaceAll(c.name, "_", "-"))}
	if c.kind == signedOverflow {
		r.Detail += "; the type is unsigned if the build checks those too"
	}
	return r
}

// Trap returns what Clang means by the number in a ud1.
func Trap(number int64) Report {
	if number < 0 || number >= int64(len(checks)) {
		return Report{Kind: Generic, Detail: fmt.Sprintf("UBSan's check number %d has failed", number)}
	}
	return checks[number].bare()
}

// BareTrap returns what GCC means by a ud2, which is the same for every check. Only one that tests the overflow flag stands out.
func BareTrap(testsOverflow bool) Report {
	if testsOverflow {
		return Report{Kind: signedOverflow, Detail: "a check of UBSan's has trapped on an overflow"}
	}
	return Report{Kind: Generic, Detail: "a check of UBSan's or __builtin_trap has trapped; a build whose checks do not trap says which"}
}

// Handler is a function of UBSan's runtime.
type Handler struct {
	check
	// Fatal says that the program must not go on after a report.
	Fatal bool
	// versioned handlers take other arguments than the first ones of their name did.
	versioned bool
}

// HandlerPrefix starts the name of each.
const HandlerPrefix = "__ubsan_handle_"

// HandlerOf returns the handler of a symbol.
func HandlerOf(symbol string) (h Handler) {
	var minimal bool
	name := strings.TrimPrefix(symbol, HandlerPrefix)
	name, h.Fatal = strings.CutSuffix(name, "_abort")
	name, minimal = strings.CutSuffix(name, "_minimal")
	name, h.versioned = strings.CutSuffix(name, "_v1")
	h.Fatal = h.Fatal || name == "builtin_unreachable" || name == "missing_return"
	h.check = check{name: name, kind: Generic}
	if i := slices.IndexFunc(checks, func(c check) bool { return c.name == name }); i >= 0 {
		h.check = checks[i]
	}
	if minimal || !h.versioned && (name == "type_mismatch" || h.kind == "invalid-null-return") {
		h.describe = nil
	}
	return h
}

// call is one of a handler. Its first argument points to a source location, and then to what else the compiler knows.
type call struct {
	memory
	args      [4]uint64
	versioned bool
}

// A source location has a file, a line and a column.
const locationSize, columnAt = 16, 12

// Handle returns the report for a call, or false if there is none: the check has passed after all, or has
// failed before. As UBSan does, it notes that in the check's column, so a snapshot restores it.
func (h Handler) Handle(space *mem.Space, args [4]uint64) (Report, bool) {
	const reported = 1<<32 - 1
	if h.describe == nil {
		return h.bare(), true
	}
	c := call{memory{space}, args, h.versioned}
	column := args[0] + columnAt
	if h.kind == "invalid-null-return" {
		column = args[1] + columnAt // the first argument has only the declaration's
	}
	if c.number(column, 4) == reported && !h.Fatal && !h.Caches() {
		return Report{}, false
	}
	r := h.describe(c)
	if r.Detail == "" {
		return r, false
	}
	if r.Kind == "" {
		r.Kind = h.kind
	}
	data, _ := space.Writable(column, 4)
	copy(data, "\xff\xff\xff\xff")
	return r, true
}

// field returns the address of the nth word after the source location.
func (c call) field(n uint64) uint64 { return c.args[0] + locationSize + n*wordSize }

func (c call) typeIn(n uint64) typeDescriptor { return c.typeAt(c.word(c.field(n))) }

func report(kind, format string, args ...any) Report {
	return Report{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

func says(detail string) func(call) Report {
	return func(call) Report { return Report{Detail: detail} }
}

var nullReturn = says("a function returns a null pointer, and is declared never to")

func overflowKind(t typeDescriptor) string {
	if t.signed {
		return signedOverflow
	}
	return "unsigned-integer-overflow"
}

func arithmetic(operator string) func(call) Report {
	return func(c call) Report {
		t := c.typeIn(0)
		return report(overflowKind(t), "%s %s %s does not fit in %s", c.format(t, c.args[1]), operator, c.format(t, c.args[2]), t.name)
	}
}

func (c call) negation() Report {
	t := c.typeIn(0)
	return report(overflowKind(t), "the negation of %s does not fit in %s", c.format(t, c.args[1]), t.name)
}

func (c call) division() Report {
	t, kind := c.typeIn(0), "float-divide-by-zero"
	if !t.float {
		if kind = "integer-divide-by-zero"; c.integer(t, c.args[2]).Sign() != 0 {
			return arithmetic("/")(c)
		}
	}
	return report(kind, "%s is divided by zero", c.format(t, c.args[1]))
}

func (c call) shift() Report {
	t := c.typeIn(0)
	count := c.integer(c.typeIn(1), c.args[2])
	if count.Sign() < 0 || count.Cmp(new(big.Int).SetUint64(t.bits)) >= 0 {
		return report("invalid-shift-exponent", "the %d-bit type %s is shifted by %v", t.bits, t.name, count)
	}
	base := c.integer(t, c.args[1])
	if base.Sign() < 0 {
		return report("invalid-shift-base", "the negative value %v is shifted left", base)
	}
	return report("invalid-shift-base", "%v << %v does not fit in %s", base, count, t.name)
}

func (c call) index() Report {
	return report("", "the index %s is outside %s", c.format(c.typeIn(1), c.args[1]), c.typeIn(0).name)
}

func (c call) arrayLength() Report {
	return report("", "an array is given the length %s", c.format(c.typeIn(0), c.args[1]))
}

func (c call) floatCast() Report {
	return report("", "%s does not fit in %s", c.format(c.typeIn(0), c.args[1]), c.typeIn(1).name)
}

func (c call) invalidValue() Report {
	t, kind := c.typeIn(0), "invalid-enum-load" // UBSan says so of C's _Bool too
	if t.name == "'bool'" {
		kind = "invalid-bool-load"
	}
	return report(kind, "%s is no value of %s", c.format(t, c.args[1]), t.name)
}

// conversionKinds is by the number that Clang gives an implicit conversion.
var conversionKinds = []string{
	"implicit-signed-integer-truncation", "implicit-unsigned-integer-truncation", "implicit-signed-integer-truncation",
	"implicit-integer-sign-change", "implicit-signed-integer-truncation-or-sign-change",
}

func (c call) conversion() Report {
	from, to, kind := c.typeIn(0), c.typeIn(1), ""
	if n := c.number(c.field(2), 1); n < uint64(len(conversionKinds)) {
		kind = conversionKinds[n]
	}
	return report(kind, "%s of type %s becomes %s in %s", c.format(from, c.args[1]), from.name, c.format(to, c.args[2]), to.name)
}

func (c call) nullArgument() Report {
	return report("", "argument %d is a null pointer, and is declared never to be", c.number(c.args[0]+2*locationSize, 4))
}

func (c call) pointerOverflow() Report {
	kind := "pointer-overflow"
	switch base, result := c.args[1], c.args[2]; {
	case base == 0 && result == 0:
		return report("nullptr-with-offset", "zero is added to a null pointer")
	case base == 0:
		kind = "nullptr-with-nonzero-offset"
	case result == 0:
		kind = "nullptr-after-nonzero-offset"
	}
	return report(kind, "an offset takes the pointer %#x to %#x", c.args[1], c.args[2])
}

// uses is by the number that compilers give the use of a pointer.
var uses = []string{"a load of", "a store to", "a reference to", "a member of", "a method of", "a constructor of", "a downcast to", "a downcast to", "an upcast of", "an upcast of"}

const store = 1

func (c call) use(number uint64) string {
	if number < uint64(len(uses)) {
		return uses[number] + " " + c.typeIn(0).name
	}
	return "a use of " + c.typeIn(0).name
}

func (c call) typeMismatch() (r Report) {
	pointer, alignment, how := c.args[1], uint64(1)<<c.number(c.field(1), 1), c.number(c.field(1)+1, 1)
	switch {
	case pointer == 0:
		r = report("null-pointer-use", "%s through a null pointer", c.use(how))
	case pointer&(alignment-1) != 0:
		r = report("misaligned-pointer-use", "%s at %#x, which is no multiple of %d", c.use(how), pointer, alignment)
	default:
		r = report("insufficient-object-size", "%s at %#x, where the object has no room for one", c.use(how), pointer)
	}
	r.Write = how == store
	return r
}
