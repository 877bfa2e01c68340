package semantics

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"symfuzz/internal/testprog"
	"symfuzz/internal/x86"
)

type instructionCase struct {
	text      string
	undefined x86.Flags
	floats    bool
}

var (
	eachChoice   = regexp.MustCompile(`\{[^}]*\}`)
	pairedChoice = regexp.MustCompile(`<[^>]*>`)
)

func choices(group string) []string { return strings.Split(group[1:len(group)-1], "|") }

func expand(line string) (lines []string) {
	if group := pairedChoice.FindString(line); group != "" {
		for i := range choices(group) {
			lines = append(lines, expand(pairedChoice.ReplaceAllStringFunc(line, func(g string) string { return choices(g)[i] }))...)
		}
		return lines
	}
	group := eachChoice.FindString(line)
	if group == "" {
		return []string{line}
	}
	for _, choice := range choices(group) {
		lines = append(lines, expand(strings.Replace(line, group, choice, 1))...)
	}
	return lines
}

func readInstructionCases(t *testing.T) (cases []instructionCase) {
	text, err := os.ReadFile("testdata/instructions.txt")
	if err != nil {
		t.Fatal(err)
	}
	flags := map[rune]x86.Flags{'C': x86.CF, 'P': x86.PF, 'A': x86.AF, 'Z': x86.ZF, 'S': x86.SF, 'O': x86.OF}
	var section instructionCase
	for line := range strings.SplitSeq(string(text), "\n") {
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			section = instructionCase{floats: strings.Contains(line, "floats")}
			for _, letter := range line {
				section.undefined |= flags[letter]
			}
		default:
			for _, section.text = range expand(line) {
				cases = append(cases, section)
			}
		}
	}
	return cases
}

// Where the state lies in a case's data and in its output.
const (
	vectorsAt    = 0
	memoryAt     = 128
	generalAt    = 160
	flagsAt      = 200 // in the data, two bytes to compare; in the output, the result of lahf
	conditionsAt = 208
)

var (
	generalRegisters = []string{"rax", "rbx", "rcx", "rdx", "rsi"}
	conditionNames   = strings.Fields("o no b ae e ne be a s ns p np l ge le g")
)

// assemble wraps an instruction in code that loads the state from r8 and stores it at r9.
func (c instructionCase) assemble(w *strings.Builder) {
	emit := func(format string, args ...any) { fmt.Fprintf(w, "\""+format+"\\n\"\n", args...) }
	// SSE leaves the upper halves alone, which the tracer does not follow.
	vector := "xmm"
	if strings.Contains(c.text, "ymm") || strings.HasPrefix(c.text, "v") {
		vector = "ymm"
	}
	emit("push rbx; push rbp; mov r8, rdi; mov r9, rsi; lea rdi, [r8+%d]", memoryAt)
	for n := range 4 {
		emit("vmovdqu %s%d, [r8+%d]", vector, n, vectorsAt+ymmSize*n)
	}
	for n, reg := range generalRegisters {
		emit("mov %s, [r8+%d]", reg, generalAt+8*n)
	}
	emit("mov r10b, [r8+%d]; cmp r10b, [r8+%d]", flagsAt, flagsAt+1)
	emit("%s", c.text)
	for n, reg := range generalRegisters {
		emit("mov [r9+%d], %s", generalAt+8*n, reg)
	}
	for code, name := range conditionNames {
		if x86.Cond(code).Reads()&c.undefined == 0 {
			emit("set%s [r9+%d]", name, conditionsAt+code)
		}
	}
	if c.undefined == 0 {
		emit("lahf; mov al, ah; mov [r9+%d], al", flagsAt)
	}
	for n := range 4 {
		emit("vmovdqu [r9+%d], %s%d", vectorsAt+ymmSize*n, vector, n)
	}
	emit("vmovdqu ymm0, [r8+%d]; vmovdqu [r9+%d], ymm0; vzeroupper; pop rbp; pop rbx; ret", memoryAt, memoryAt)
}

func instructionProgram(cases []instructionCase) string {
	var w strings.Builder
	w.WriteString("#include \"harness.h\"\n__asm__(\".intel_syntax noprefix; .text\\n\"\n")
	for i, c := range cases {
		fmt.Fprintf(&w, "\"case%d:\\n\"\n", i)
		c.assemble(&w)
	}
	w.WriteString("\".data; .balign 8; cases:\\n\"\n")
	for i := range cases {
		fmt.Fprintf(&w, "\".quad case%d\\n\"\n", i)
	}
	w.WriteString("\"table:\\n\"\n")
	for i := range 512 {
		fmt.Fprintf(&w, "\".long %d\\n\"\n", uint32(i)*0x9e3779b1)
	}
	w.WriteString("\".text; .att_syntax\");\n")
	return w.String()
}

// randomData favours the values at which carries, signs and saturation change.
func (c instructionCase) randomData(r *rand.Rand) (data []byte) {
	edges := []byte{0, 0, 0, 1, 0x7f, 0x80, 0xff, 0xff}
	for len(data) < dataSize {
		word := r.Uint64()
		switch choice := r.IntN(6); {
		case c.floats:
			number := func() uint64 { return uint64(math.Float32bits(float32(r.NormFloat64() * 100))) }
			word = number()<<32 | number()
		case choice == 0:
			word = uint64(r.Int64N(70) - 3)
		case choice == 1 && len(data) >= ymmSize:
			word = binary.LittleEndian.Uint64(data[len(data)-[]int{8, ymmSize}[r.IntN(2)]:])
		case choice <= 3:
			for range 8 {
				word = word<<8 | uint64(edges[r.IntN(len(edges))])
			}
		}
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data
}

// TestInstructions builds terms from one input, and checks that they predict what the real CPU does with others.
func TestInstructions(t *testing.T) {
	testprog.Slow(t)
	const traces, inputsPerTrace = 4, 6
	if !cpu.X86.HasAVX2 || !cpu.X86.HasBMI2 || !cpu.X86.HasADX {
		t.Skip("the oracle is this CPU, which lacks AVX2, BMI2 or ADX")
	}
	cases := readInstructionCases(t)
	h := newHarness(t, testprog.Source(t, "instructions.c", instructionProgram(cases)), "-O1")
	for number, c := range cases {
		t.Run(c.text, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, uint64(number)))
			for round := range traces {
				// Later rounds leave some operands concrete.
				concrete := r.Uint64() & r.Uint64() * uint64(min(round, 1))
				tracked := func(offset int) bool { return concrete>>(offset/8)&1 == 0 }
				first := record(number, c.randomData(r))
				p := h.trace(t, first, tracked)
				if len(p.losses) > 0 {
					t.Fatalf("lost terms: %+v\ndata %x", p.losses, first)
				}
				for range inputsPerTrace {
					other := record(number, c.randomData(r))
					for i := range other {
						if !tracked(i) {
							other[i] = first[i]
						}
					}
					other = p.toward(other)
					if got, want := p.under(other), h.native(t, other); !bytes.Equal(got, want) {
						t.Fatalf("terms differ from the CPU:%s\ndata %x", differences(got, want), other)
					}
				}
			}
		})
	}
}

func differences(got, want []byte) (text string) {
	for i := 0; i < len(got); i += 8 {
		if !bytes.Equal(got[i:i+8], want[i:i+8]) {
			text += fmt.Sprintf("\nat %d: got %x, want %x", i, got[i:i+8], want[i:i+8])
		}
	}
	return text
}
