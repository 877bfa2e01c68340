package program

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Call says how a function that has no harness is given the input.
type Call struct {
	Function   string
	Parameters []Parameter
	// Assumed says that the function has no debug information.
	Assumed bool
	// result is the room for a structure that it returns, or 0.
	result uint64
}

// A Parameter is one argument of a Call.
type Parameter struct {
	Role Role
	Size uint64 // of the room
}

// Role says what an argument is.
type Role uint8

// The roles.
const (
	Zero              Role = iota
	ZeroFloat              // in a vector register
	Data                   // the input, in an object of exactly its size
	Text                   // the same with a zero byte after it
	Length                 // of the input
	LengthPointer          // to a variable that holds that
	DataEnd                // the address after the input
	Stream                 // a FILE * that reads the input
	Descriptor             // a file descriptor that does
	Path                   // of a file that holds the input
	Room                   // zeroed memory for a result
	RoomLength             // its size
	RoomLengthPointer      // to a variable that holds that
)

const (
	// bufferRoom is given for output with a length, and leastRoom for a single result, which may be a short array.
	bufferRoom, leastRoom = 64 << 10, 256
	registerArguments     = 6
	// largestInRegisters is the largest structure that a function returns there.
	largestInRegisters = 16
)

// Takes reports whether an argument has a role. The call may be nil.
func (c *Call) Takes(role Role) bool {
	return c != nil && slices.ContainsFunc(c.Parameters, func(p Parameter) bool { return p.Role == role })
}

// ReadsFile reports whether the function reads the input for itself. The call may be nil.
func (c *Call) ReadsFile() bool { return c.Takes(Stream) || c.Takes(Descriptor) || c.Takes(Path) }

// InRegisters returns the arguments that go in general registers, in order.
func (c *Call) InRegisters() (all []Parameter) {
	if c.result != 0 {
		all = append(all, Parameter{Room, c.result})
	}
	for _, p := range c.Parameters {
		if p.Role != ZeroFloat {
			all = append(all, p)
		}
	}
	return all
}

// String tells the user what runs.
func (c *Call) String() string {
	var arguments []string
	for _, p := range c.Parameters {
		size := strconv.FormatUint(p.Size, 10)
		arguments = append(arguments, [...]string{
			Zero: "0", ZeroFloat: "0.0", Data: "input", Text: "input as a string", Length: "its size", LengthPointer: "&its size", DataEnd: "its end",
			Stream: "input as a stream", Descriptor: "input as a descriptor", Path: "the input's path",
			Room: size + " zero bytes", RoomLength: size, RoomLengthPointer: "&" + size,
		}[p.Role])
	}
	text := fmt.Sprintf("calling %s(%s) with each input", c.Function, strings.Join(arguments, ", "))
	if c.Assumed {
		text += "; it has no debug information, so that signature is assumed, and a finding may only mean that it is wrong"
	}
	return text
}

// These go by the names that programmers give parameters.
var (
	lengthName  = regexp.MustCompile(`(?i)len|size|sz|count|cap|bytes|avail|^n$|^cb|^num|^max`)
	settingName = regexp.MustCompile(`(?i)flag|opt|mode|type|depth|level|off|pos|index`)
	pathName    = regexp.MustCompile(`(?i)path|file|fname|^fn$`)
	endName     = regexp.MustCompile(`(?i)end$|last|limit`)
	outputName  = regexp.MustCompile(`(?i)out|res|ret|de?st|err|info`)
	stateName   = regexp.MustCompile(`(?i)ctx|context|state|parser|handle|conn|self|this|strm|stream`)
)

func (t cType) pointsToBytes() bool {
	return t.class == pointerClass && (t.to.class == voidClass || t.to.class == integerClass && t.to.size == 1)
}

func (f formal) isLength() bool {
	t := f.cType
	if t.class == pointerClass && !t.to.constant {
		t = *t.to
	}
	return t.class == integerClass && t.size > 1 && !settingName.MatchString(f.name) && (lengthName.MatchString(f.name) || strings.HasSuffix(t.spelling, "size_t"))
}

// lengths returns, by the index of a buffer, that of its length.
func (s signature) lengths() map[int]int {
	var buffers, lengths []int
	for i, f := range s.parameters {
		if f.pointsToBytes() {
			buffers = append(buffers, i)
		} else if f.isLength() {
			lengths = append(lengths, i)
		}
	}
	of := map[int]int{}
	for n, buffer := range buffers {
		if len(buffers) == len(lengths) {
			of[buffer] = lengths[n]
		} else if slices.Contains(lengths, buffer+1) {
			of[buffer] = buffer + 1
		}
	}
	return of
}

// input returns the parameter that most likely takes the input, and how, or -1.
func (s signature) input(lengths map[int]int) (int, Role) {
	isText := func(f formal) bool { return f.class == pointerClass && f.to.size == 1 && f.to.class == integerClass }
	for _, way := range []struct {
		role Role
		fits func(f formal, measured bool) bool
	}{
		{Data, func(f formal, measured bool) bool { return measured && f.to.constant }},
		{Stream, func(f formal, _ bool) bool {
			return f.class == pointerClass && f.to.tag == "_IO_FILE" && !outputName.MatchString(f.name)
		}},
		{Path, func(f formal, _ bool) bool { return isText(f) && f.to.isChar && pathName.MatchString(f.name) }},
		{Text, func(f formal, _ bool) bool { return isText(f) && f.to.constant }},
		{Descriptor, func(f formal, _ bool) bool { return f.class == integerClass && f.name == "fd" }},
		{Data, func(f formal, measured bool) bool { return measured && !outputName.MatchString(f.name) }},
		{Text, func(f formal, _ bool) bool { return isText(f) && f.to.isChar && !outputName.MatchString(f.name) }},
	} {
		for i, f := range s.parameters {
			if _, measured := lengths[i]; way.fits(f, measured) {
				return i, way.role
			}
		}
	}
	return -1, Zero
}

// fill gives each parameter its role.
func (s signature) fill() ([]Parameter, error) {
	lengths, all := s.lengths(), make([]Parameter, len(s.parameters))
	input, role := s.input(lengths)
	if input < 0 {
		return nil, errors.New("it takes no buffer with a length, no string, no FILE * and no path")
	}
	done := map[int]bool{input: true}
	measure := func(buffer int, byValue, byPointer Parameter) {
		if i := lengths[buffer]; s.parameters[i].class == pointerClass {
			all[i], done[i] = byPointer, true
		} else {
			all[i], done[i] = byValue, true
		}
	}
	next := input + 1
	switch all[input].Role = role; {
	case role == Data:
		measure(input, Parameter{Role: Length}, Parameter{Role: LengthPointer})
	case role != Text:
	case next < len(all) && s.parameters[next].spelling == s.parameters[input].spelling && endName.MatchString(s.parameters[next].name):
		all[input].Role, all[next].Role, done[next] = Data, DataEnd, true
	case !s.parameters[input].to.isChar && !strings.Contains(strings.ToLower(s.parameters[input].spelling), "char"):
		return nil, fmt.Errorf("nothing gives the length of %s", s.parameters[input].name)
	}
	for i, f := range s.parameters {
		if _, measured := lengths[i]; measured && !done[i] && !f.to.constant {
			all[i], done[i] = Parameter{Room, bufferRoom}, true
			measure(i, Parameter{RoomLength, bufferRoom}, Parameter{RoomLengthPointer, bufferRoom})
		}
	}
	for i, f := range s.parameters {
		if done[i] {
			continue
		}
		var ok bool
		if all[i], ok = f.neutral(i > input); !ok {
			return nil, fmt.Errorf("only its caller can make `%s`", f.declare(f.name))
		}
	}
	return all, nil
}

// neutral returns an argument for a parameter that has nothing to do with the input, or false if a wrong one could make a false finding.
func (f formal) neutral(afterInput bool) (Parameter, bool) {
	switch {
	case f.class == integerClass:
		return Parameter{Role: Zero}, true
	case f.class == floatClass:
		return Parameter{Role: ZeroFloat}, true
	case f.class != pointerClass || f.to.size == 0:
		return Parameter{}, false
	}
	room := Parameter{Room, uint64(max(f.to.size, leastRoom))}
	switch {
	case f.pointsToBytes():
		return Parameter{Room, 1}, f.to.constant && f.to.size == 1 // an empty string; output needs a length
	case f.to.constant:
		return room, false
	case f.to.class == recordClass:
		return room, outputName.MatchString(f.name) || afterInput && !stateName.MatchString(f.name) && !settingName.MatchString(f.name) && f.to.tag != "_IO_FILE"
	}
	return room, f.to.class != otherClass
}

// CallAt builds the call of the function that starts at an address. Its error says why there can be none.
func (m *Module) CallAt(addr uint64, name string) (*Call, error) {
	s, known := m.signatureAt(addr)
	if !known {
		return &Call{Function: name, Parameters: []Parameter{{Role: Data}, {Role: Length}}, Assumed: true}, nil
	}
	c := &Call{Function: name}
	if s.result.class == recordClass && s.result.size > largestInRegisters {
		c.result = uint64(s.result.size)
	}
	var err error
	if c.Parameters, err = s.fill(); err == nil && len(c.InRegisters()) > registerArguments {
		err = fmt.Errorf("it has more than %d integers and pointers as parameters", registerArguments)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot call %s, since %w; write a harness from this one, and build it with `cc -g -shared -fPIC harness.c %s -o harness.so`:\n\n%s",
			name, err, m.Path, s.harness(name))
	}
	return c, nil
}

// harness returns one to start from.
func (s signature) harness(function string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "#include <stddef.h>\n#include <stdint.h>\n/* and the header that declares %s */\n\nint %s(const uint8_t *data, size_t size) {\n", function, HarnessFunction)
	lengths := s.lengths()
	input, role := s.input(lengths)
	var arguments []string
	for i, f := range s.parameters {
		name := cmp.Or(f.name, "argument"+strconv.Itoa(i+1))
		switch {
		case role == Data && i == input:
			name = fmt.Sprintf("(%s)data", f.spelling)
		case role == Data && i == lengths[input] && f.class == integerClass:
			name = "size"
		default:
			if name == "data" || name == "size" {
				name += "_"
			}
			fmt.Fprintf(&text, "    %s = {0}; /* set this up */\n", f.declare(name))
		}
		arguments = append(arguments, name)
	}
	fmt.Fprintf(&text, "    %s(%s);\n    return 0;\n}", function, strings.Join(arguments, ", "))
	return text.String()
}

// findCall sets Harness and Call for a function, by its symbol or its name in the source.
func (p *Program) findCall(function string) (err error) {
	var found []Symbol
	for _, s := range p.Main.Symbols() {
		if s.Kind == Func && (s.Name == function || strings.HasPrefix(s.Name, "_Z") && BareName(s.Name) == function && !cloneSuffix.MatchString(s.Name)) {
			found = append(found, s)
		}
	}
	switch found = slices.CompactFunc(found, func(a, b Symbol) bool { return a.Addr == b.Addr }); {
	case len(found) == 0:
		return fmt.Errorf("--call: %s defines no function %q; name the library that does, as `nm -D` lists it", p.Main.Name, function)
	case len(found) > 1 && found[0].Name != found[1].Name:
		return fmt.Errorf("--call: %q is overloaded; name one by its symbol, such as %s or %s", function, found[0].Name, found[1].Name)
	}
	p.Harness = found[0].Addr
	if p.Call, err = p.Main.CallAt(p.Harness, function); err != nil {
		return fmt.Errorf("--call: %w", err)
	}
	return nil
}
