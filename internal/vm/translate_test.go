package vm_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// In a template, rN is a register of N bits, mN is memory, rmN is either, x is a vector register, iN is a
// constant, cc is a condition and ... is another template. None leaves a flag undefined,
// and as in the ABI none passes flags through a call or a return.
var templates = []string{
	"add rm64, r64", "adc r32, rm32", "sbb rm16, r16", "sub rm8, r8", "cmp rm32, i32", "cmp r64, rm64", "neg rm64",
	"inc rm32", "dec rm8", "not rm16", "lock xadd m32, r32", "xchg m64, r64", "cmpxchg m16, r16", "stc", "cmc",
	"mov rm64, r64", "mov r32, rm32", "mov m8, i8", "mov m64, i32", "movzx r32, rm8", "movsx r64, rm16", "movsxd r64, rm32",
	"cmovcc r64, rm64", "setcc rm8", "bswap r64", "lea r64, [r64+r64*4+i32]", "lea r32, [rip+arena]", "lahf", "sahf",
	"and rm64, i32; cmp r8, r8", "shl rm32, cl; cmp r8, r8", "imul r64, rm64, 77; cmp r8, r8", "mul rm32; cmp r8, r8",
	"shld m64, r64, 9; cmp r8, r8", "and edx, 255; bts [arena], edx; setc al; cmp r8, r8", "popcnt r64, rm64", "crc32 r32, rm8",
	"mov ah, [arena+9]", "mov fs:[local@tpoff+3], bh", "movabs al, [arena+5]", "movabs [arena+16], rax", "movabs eax, [arena+1]",
	"movups x, m128", "movdqu m128, x", "movq x, m64", "movd m32, x", "movhps m64, x", "paddd x, [rip+arena+32]",
	"pinsrw x, m16, 3", "pextrb m8, x, 5", "pshufd x, [arena+64], 0x1b", "pmovzxbd x, m32", "ucomisd x, m64", "cvtsi2sd x, rm32",
	"fild m32; fstp m80", "fild m16; fild m64; faddp; fstp m64",
	"push rm64; ...; pop r64", "push r64; pop m64", "push i32; ...; pop r64", "push rsp; pop r64", "pushfq; ...; popfq",
	"mov r64, rsp", "lea r64, [rsp-40]", "lea r64, [rsp+r64*2]", "add r64, rsp", "cmp rsp, r64", "mov m64, rsp", "movq x, rsp",
	"sub rsp, 24; ...; add rsp, 24", "sub rsp, 24; ...; add rsp, 24; cmp r8, r8", "lea rsp, [rsp-128]; ...; lea rsp, [rsp+128]",
	"push rbp; mov rbp, rsp; and rsp, -32; mov [rsp-8], r64; leave",
	"jcc 1f; ...; 1:", "jcc 1f; jcc 1f; ...; 1:", "jmp 1f; ...; 1:", "jrcxz 1f; ...; 1:", "mov ecx, 3; 2: adc rax, rdx; loop 2b",
	"mov ecx, 5; 2: adc rax, [arena+rcx*8]; dec ecx; jnz 2b",
	"lea rdx, [rip+1f]; jmp rdx; ud2; 1:", "mov qword ptr [rip+arena+8], offset 1f; jmp [arena+8]; ud2; 1:",
	"call 2f; jmp 1f; 2: cmp r8, r8; ...; ret; 1: cmp r8, r8", "lea rax, [rip+2f]; call rax; jmp 1f; 2: ret; 1: cmp r8, r8",
	"push offset 2f; call [rsp]; jmp 1f; 2: ret 8; 1: cmp r8, r8", "push offset 1f; ret; 1: cmp r8, r8",
	"mov edi, offset arena+40; mov ecx, 9; rep stosd", "mov edi, offset arena+43; mov esi, offset arena+40; mov ecx, 20; rep movsb",
	"mov edi, offset arena+400; mov esi, offset arena; mov ecx, 7; std; add esi, 200; rep movsq; cld",
	"mov edi, offset arena+8; mov esi, offset arena+64; mov ecx, 12; repe cmpsb", "mov edi, offset arena; mov ecx, 60; repne scasb",
	"mov edi, offset arena+41; mov ecx, 19; rep stosb; cmp r8, r8", "mov edi, offset arena+3; mov ecx, 13; rep stosd; cmp r8, r8",
	"mov edi, offset arena+7; mov ecx, 2; rep stosq; cmp r8, r8", "mov edi, offset arena+300; mov ecx, 9; std; rep stosq; cmp r8, r8; cld",
	"mov edi, offset arena+205; mov esi, offset arena+2; mov ecx, 21; rep movsq; cmp r8, r8", "mov edi, offset arena; mov esi, offset arena+99; mov ecx, 5; rep movsd; cmp r8, r8",
	"mov edi, offset arena+43; mov esi, offset arena+40; mov ecx, 20; rep movsb; cmp r8, r8", "mov edi, offset arena+1; mov esi, offset arena+70; mov ecx, 33; rep movsb; cmp r8, r8",
	"mov esi, offset arena+3; lodsw", "mov edi, offset arena+8; mov esi, offset arena; cmpsd", "mov ebx, offset arena; xlatb",
}

var avx2Templates = []string{
	"vmovdqu ymm3, m256; ...; vpaddb ymm3, ymm3, m256; vmovdqu m256, ymm3", "vpbroadcastb x, m8", "vpxor x, x, m128",
	"shlx r64, rm64, r64", "mulx r64, r64, rm64", "rorx r32, rm32, 7", "vzeroupper",
}

var (
	placeholder = regexp.MustCompile(`\b(rm\d+|r(?:8|16|32|64)|m\d+|i\d+|x)\b|cc\b|\.\.\.`)
	registers   = map[string][]string{
		"64": strings.Fields("rax rcx rdx rbx rbp rsi rdi r9 r10 r11 r12 r13 r14 r15"),
		"32": strings.Fields("eax ecx edx ebx ebp esi edi r9d r10d r11d r12d r13d r14d r15d"),
		"16": strings.Fields("ax cx dx bx bp si di r9w r12w"),
		"8":  strings.Fields("al cl dl bl bpl sil dil r9b r13b"),
	}
	widths     = map[string]string{"8": "byte", "16": "word", "32": "dword", "64": "qword", "80": "tbyte", "128": "xmmword", "256": "ymmword"}
	conditions = strings.Fields("o no b ae e ne be a s ns p np l ge le g")
)

type generator struct {
	*rand.Rand
	templates []string
	labels    int
}

func (g *generator) pick(options []string) string { return options[g.IntN(len(options))] }

// address returns a memory operand, and the instructions that make it point into the arena.
func (g *generator) address() (setup, operand string) {
	order := g.Perm(len(registers["64"]))
	base, index, disp := registers["64"][order[0]], registers["64"][order[1]], g.IntN(200)
	switch g.IntN(10) {
	case 0:
		return "", fmt.Sprintf("[rip+arena+%d]", disp)
	case 1:
		return "", fmt.Sprintf("[rsp-%d]", 64+disp)
	case 2:
		return fmt.Sprintf("mov %s, -40; ", index), fmt.Sprintf("[rsp+%s*4]", index)
	case 3:
		return "", fmt.Sprintf("fs:[local@tpoff+%d]", disp)
	case 4:
		return fmt.Sprintf("mov %s, offset local@tpoff; mov %s, 5; ", base, index), fmt.Sprintf("fs:[%s+%s*8]", base, index)
	case 5:
		return fmt.Sprintf("mov %s, offset arena+0x30000000; ", base), fmt.Sprintf("[%s-0x30000000+%d]", base, disp)
	case 6:
		return fmt.Sprintf("mov %s, %d; ", index, disp), fmt.Sprintf("[arena+%s*2]", index)
	case 7:
		return fmt.Sprintf("mov %s, offset arena+99; mov %s, -3; ", base, index), fmt.Sprintf("[%s+%s*8+%d]", base, index, disp)
	case 8:
		return fmt.Sprintf("mov %s, offset arena-0x%x; ", base, 0x1000), fmt.Sprintf("[%s+0x1000]", registers["32"][order[0]])
	}
	return fmt.Sprintf("mov %s, offset arena; ", base), fmt.Sprintf("[%s+%d]", base, disp)
}

func (g *generator) expand() string {
	g.labels += 2
	template := strings.NewReplacer("1f", fmt.Sprint(g.labels, "f"), "1:", fmt.Sprint(g.labels, ":"),
		"2f", fmt.Sprint(g.labels+1, "f"), "2b", fmt.Sprint(g.labels+1, "b"), "2:", fmt.Sprint(g.labels+1, ":")).Replace(g.pick(g.templates))
	var out []string
	for instruction := range strings.SplitSeq(template, "; ") {
		setup := ""
		text := placeholder.ReplaceAllStringFunc(instruction, func(p string) string {
			bits := strings.TrimLeft(p, "rmi")
			switch {
			case p == "...":
				return g.expand()
			case p == "cc":
				return g.pick(conditions)
			case p == "x":
				return fmt.Sprint("xmm", g.IntN(16))
			case p[0] == 'i':
				return fmt.Sprint(map[string]int32{"8": g.Int32N(128), "32": int32(g.Uint32())}[bits])
			case p[0] == 'r' && (p[1] != 'm' || g.IntN(3) == 0):
				return g.pick(registers[bits])
			}
			var operand string
			setup, operand = g.address()
			return widths[bits] + " ptr " + operand
		})
		out = append(out, setup+text)
	}
	return strings.Join(out, "; ")
}

// snippets returns assembly that defines the table which snippets.c runs.
func snippets(seed uint64, count int) string {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), templates: templates}
	if cpu.X86.HasAVX2 && cpu.X86.HasBMI2 {
		g.templates = append(avx2Templates, templates...)
	}
	var load, store, text, table strings.Builder
	for n, name := range registers["64"] {
		fmt.Fprintf(&load, "mov %s, [regs+%d]\n", name, 8*n)
		fmt.Fprintf(&store, "mov [regs+%d], %s\n", 8*n, name)
	}
	for n := range 16 {
		fmt.Fprintf(&load, "movups xmm%d, [regs+%d]\n", n, 136+16*n)
		fmt.Fprintf(&store, "movups [regs+%d], xmm%d\n", 136+16*n, n)
	}
	for n := range count {
		fmt.Fprintf(&table, ".quad snippet%d\n", n)
		fmt.Fprintf(&text, ".type snippet%d, @function; snippet%[1]d: push rbx; push rbp; push r12; push r13; push r14; push r15\n", n)
		fmt.Fprintf(&text, "mov [saved_rsp], rsp; mov esp, offset arena+1016\n%spush [regs+128]; popfq\n", &load)
		for range 1 + g.IntN(8) {
			fmt.Fprintln(&text, g.expand())
		}
		fmt.Fprintf(&text, "pushfq; pop [regs+128]\n%smov [regs+120], rsp; mov rsp, [saved_rsp]\n", &store)
		fmt.Fprintln(&text, "pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret")
	}
	return fmt.Sprintf(".intel_syntax noprefix\n%s.data\n.globl snippets\nsnippets:\n%s.quad 0\n.section .note.GNU-stack,\"\"\n", &text, &table)
}

// TestTranslationAgreesWithCPU runs random instructions on random operands, flags included,
// natively and in each way that the machine has of running them.
func TestTranslationAgreesWithCPU(t *testing.T) {
	testprog.Slow(t)
	const seed, count = 1, 1000
	binary := testprog.Build(t, "testdata/snippets.c", "-O2", "-no-pie", testprog.Source(t, "generated.s", snippets(seed, count)))
	want, _, status := runNatively(t, binary, "")
	if status != 0 {
		t.Fatalf("the snippets of seed %d fail natively, after:\n%s", seed, want[max(0, len(want)-100):])
	}
	compare := func(name string, mode vm.Mode, run func(m *vm.Machine) *vm.Result) {
		t.Run(name, func(t *testing.T) {
			var got bytes.Buffer
			result := run(newMachine(t, binary, vm.Config{Mode: mode, Stdout: &got}))
			requireClean(t, result)
			requireSameLines(t, got.String(), want)
		})
	}
	for name, mode := range modes {
		compare(name, mode, func(m *vm.Machine) *vm.Result { return m.Run(nil) })
	}
	compare("stepping", vm.Exact, func(m *vm.Machine) *vm.Result {
		for n := range count {
			m.SetBreakpoint(m.Lookup(fmt.Sprint("snippet", n))[0])
		}
		for m.Start(nil); m.Resume().Kind != vm.Ended; {
			for steps := 0; steps < 150 && m.Step().Kind != vm.Ended; steps++ {
			}
		}
		return m.Result()
	})
}
