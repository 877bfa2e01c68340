package cfg

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

// fixture is a compiled program and its graph. Its names come from the build before any stripping.
type fixture struct {
	*testing.T
	*Graph
	path    string
	symbols []program.Symbol
}

func newFixture(t *testing.T, path string, strip bool) *fixture {
	t.Helper()
	f := &fixture{T: t, path: path, symbols: load(t, path).Main.Symbols()}
	if strip {
		f.path += ".stripped"
		if out, err := exec.Command(testprog.Tool(t, "strip"), "-o", f.path, path).CombinedOutput(); err != nil {
			t.Fatalf("strip: %v\n%s", err, out)
		}
	}
	var err error
	if f.Graph, err = Build(load(t, f.path)); err != nil {
		t.Fatal(err)
	}
	return f
}

func load(t *testing.T, path string) *program.Program {
	t.Helper()
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	return prog
}

func (f *fixture) block(addr uint64) BlockID {
	return f.BlockAt(program.Location{Module: f.Modules[0], Addr: addr})
}

func (f *fixture) entry(name string) BlockID {
	f.Helper()
	i := slices.IndexFunc(f.symbols, func(s program.Symbol) bool { return s.Name == name })
	if i < 0 || f.block(f.symbols[i].Addr) == NoBlock {
		f.Fatalf("no block for %s", name)
	}
	return f.block(f.symbols[i].Addr)
}

// find returns the blocks of a function that have all the flags.
func (f *fixture) find(function string, flags Flags) []BlockID {
	f.Helper()
	return slices.DeleteFunc(slices.Collect(f.FunctionOf(f.entry(function)).Blocks()), func(b BlockID) bool { return f.Blocks[b].Flags&flags != flags })
}

// wantCallees checks that the one block of a function with these flags calls exactly the named functions.
func (f *fixture) wantCallees(function string, flags Flags, names ...string) {
	f.Helper()
	var want []BlockID
	for _, name := range names {
		want = append(want, f.entry(name))
	}
	if blocks := f.find(function, flags); len(blocks) != 1 || !slices.Equal(f.Callees(blocks[0]), sortedSet(want)) {
		f.Errorf("%s: blocks %v with flags %#x do not call just %v", function, blocks, flags, names)
	}
}

// checkAgainstCPU runs the program natively, and looks up every transfer that it makes.
func (f *fixture) checkAgainstCPU() {
	f.Helper()
	steps := testprog.Trace(f, f.path, nil)
	for i, step := range steps[1:] {
		from, to := f.block(steps[i].Addr), f.block(step.Addr)
		if to == NoBlock && step.Addr != testprog.Outside && !f.Modules[0].InPLT(step.Addr) {
			f.Errorf("%#x ran, but is in no block", step.Addr)
		}
		if from == NoBlock || to == NoBlock || from == to && step.Addr >= steps[i].Addr {
			continue
		}
		source := &f.Blocks[from]
		known := slices.Contains(f.Successors(from), to) || slices.Contains(f.Callees(from), to) ||
			source.Is(Open) && f.IsAddressTaken(to) ||
			source.Is(Exits) && to > 0 && f.Blocks[to-1].Is(Resumes)
		if !known || f.Blocks[to].Start != step.Addr {
			f.Errorf("the CPU went from %#x to %#x, which is no edge", steps[i].Addr, step.Addr)
		}
	}
}

// eachBuild runs a test on a source file as both compilers build it, in the ways that change its control flow.
func eachBuild(t *testing.T, source string, test func(f *fixture, flags string)) {
	compilers := []string{"gcc", "clang"}
	if filepath.Ext(source) == ".cc" {
		compilers = []string{"g++", "clang++"}
	}
	for _, compiler := range compilers {
		for _, flags := range []string{"-O0", "-O2", "-O0 -fno-pic -no-pie", "-O2 -fno-pic -no-pie", "-O2 -fno-plt -fcf-protection"} {
			t.Run(compiler+" "+flags, func(t *testing.T) {
				path := testprog.BuildWith(t, compiler, source, strings.Fields(flags)...)
				test(newFixture(t, path, false), flags)
				t.Run("stripped", func(t *testing.T) { test(newFixture(t, path, true), flags+" stripped") })
			})
		}
	}
}

func TestC(t *testing.T) {
	testprog.Slow(t)
	eachBuild(t, "testdata/flow.c", func(f *fixture, flags string) {
		f.checkAgainstCPU()
		if f.Main != f.entry("main") || f.IsAddressTaken(f.Main) {
			f.Errorf("main is block %d, not %d, or counts as address-taken", f.Main, f.entry("main"))
		}
		for function, cases := range map[string]int{"dense_switch": 7, "switch_in_loop": 6} {
			jumps := f.find(function, Indirect)
			if len(jumps) == 0 || f.Blocks[jumps[0]].Is(Open) || len(f.Successors(jumps[0])) != cases {
				f.Errorf("%s: no closed jump with %d cases among blocks %v", function, cases, jumps)
			} else if inLoop := f.Loop(jumps[0]) != nil; inLoop != (function == "switch_in_loop") {
				f.Errorf("%s: in a loop = %v", function, inLoop)
			}
		}
		f.wantCallees("sorter", Callback, "compare")
		if !strings.Contains(flags, "stripped") {
			f.wantCallees("through_table", Open, "first_op", "second_op")
			f.wantCallees("through_lookup", Open, "first_command", "second_command")
			if slices.Contains(f.Anytime, f.entry("hidden")) {
				f.Error("a function that is no handler may run at any time")
			}
		} else if calls := f.find("through_lookup", Open); !slices.Contains(f.Callees(calls[0]), f.entry("second_command")) {
			f.Error("the table of records was not found without its symbol")
		}
		if !slices.Contains(f.Anytime, f.entry("farewell")) {
			f.Error("the exit handler may not run at any time")
		}
		if !f.IsAddressTaken(f.entry("hidden")) || f.IsAddressTaken(f.entry("unused")) {
			f.Error("the wrong functions count as address-taken")
		}
		for _, call := range f.Callers(f.entry("die_twice_removed")) {
			if f.Blocks[call].Is(Resumes | Exits) {
				f.Error("a call that ends in exit returns")
			}
		}
		if strings.Contains(flags, "-O2") {
			f.wantCallees("tail_caller", TailCall|Exits, "leaf")
		}
	})
}

func TestCPlusPlus(t *testing.T) {
	testprog.Slow(t)
	eachBuild(t, "testdata/objects.cc", func(f *fixture, flags string) {
		calls := f.find("listen", Open)
		for name, want := range map[string]bool{"_ZNK3Dog5speakEv": true, "_ZNK4Bird5speakEv": true, "_ZNK4Bird4moveEv": false} {
			if got := slices.Contains(f.Callees(calls[0]), f.entry(name)); got != want {
				f.Errorf("the virtual call goes to %s: %v", name, got)
			}
		}
		// GCC puts handlers in cold parts, which must belong to their functions.
		for _, c := range [][3]string{{"main", "middle", "caught"}, {"middle", "thrower", ""}} {
			call := f.Callers(f.entry(c[1]))[0]
			if !f.Blocks[call].Is(Throws) || len(f.Handlers(call)) != 1 {
				f.Fatalf("the call of %s has flags %#x and handlers %v", c[1], f.Blocks[call].Flags, f.Handlers(call))
			}
			if c[2] != "" && !reachable(call, f.Successors, func(BlockID) bool { return true })[f.Callers(f.entry(c[2]))[0]] {
				f.Errorf("the handler in %s cannot be reached", c[0])
			}
		}
		if flags == "-O2" {
			f.checkAgainstCPU() // once only: unwinding takes many steps
		}
	})
}

func TestUnusualBuildsAgainstCPU(t *testing.T) {
	testprog.Slow(t)
	for _, flags := range []string{"-O2 -static", "-Os -fno-asynchronous-unwind-tables", "-O2 -Wl,-z,pack-relative-relocs,-z,noseparate-code"} {
		t.Run(flags, func(t *testing.T) {
			f := newFixture(t, testprog.Build(t, "testdata/flow.c", strings.Fields(flags)...), !strings.Contains(flags, "static"))
			if f.Main != f.entry("main") || f.FunctionOf(f.entry("sorter")).Entry != f.entry("sorter") {
				t.Error("functions were not found")
			}
			if !strings.Contains(flags, "static") { // there, longjmp itself is traced, and is no edge
				f.checkAgainstCPU()
			}
		})
	}
}

func TestCallsAcrossModules(t *testing.T) {
	library := testprog.Build(t, testprog.Source(t, "libcallee.so.c", `
		void in_program(void);
		void in_library(void) { in_program(); }`), "-shared", "-fPIC")
	source := testprog.Source(t, "main.c", `
		void in_library(void);
		void in_program(void) {}
		int main(void) { in_library(); }`)
	for _, flags := range []string{"-fplt", "-fno-plt", "-no-pie", "-Wl,-z,ibtplt"} {
		f := newFixture(t, testprog.Build(t, source, flags, library), false)
		callees := f.Callees(f.find("main", Call)[0])
		if len(callees) != 1 || f.FunctionOf(callees[0]).Symbol != "in_library" || len(f.Callers(f.entry("in_program"))) != 1 {
			t.Errorf("%s: the calls into the library and back are missing", flags)
		}
	}
}

func TestAddEdge(t *testing.T) {
	f := newFixture(t, testprog.Build(t, "testdata/flow.c", "-O1"), false)
	call, callee := f.find("through_hook", Open)[0], f.entry("hidden")
	for _, want := range []bool{true, false} {
		if _, _, added := f.AddEdge(f.Location(call), f.Location(callee)); added != want {
			t.Errorf("added = %v, want %v", added, want)
		}
	}
	if !slices.Contains(f.Callees(call), callee) || !slices.Equal(f.Callers(callee), []BlockID{call}) {
		t.Error("the edge is not in the graph")
	}
	if _, _, added := f.AddEdge(f.Location(f.entry("leaf")), f.Location(callee)); added {
		t.Error("a return was taken for an indirect call")
	}
}

func TestInnermostLoop(t *testing.T) {
	f := newFixture(t, testprog.Build(t, testprog.Source(t, "loops.s", `
		.globl main
		.type main, @function
main:	xor %eax, %eax
1:		inc %eax     # block 1, the outer loop's header
2:		dec %edx     # block 2, the inner loop's header
		jz 3f
		inc %ecx     # block 3
		jmp 2b
3:		dec %esi     # block 4
		jnz 1b
		ret          # block 5
		.size main, . - main
		.section .note.GNU-stack, "", @progbits
`)), false)
	outer, inner := []BlockID{1, 2, 3, 4}, []BlockID{2, 3}
	for i, want := range [][]BlockID{nil, outer, inner, inner, outer, nil} {
		got := f.Loop(f.Main + BlockID(i))
		for j := range got {
			got[j] -= f.Main
		}
		if !slices.Equal(got, want) {
			t.Errorf("the loop around block %d is %v, want %v", i, got, want)
		}
		if cyclic := f.Cyclic(f.FunctionOf(f.Main))[f.Main+BlockID(i)]; cyclic != (want != nil) {
			t.Errorf("block %d is cyclic: %v", i, cyclic)
		}
	}
}

// FuzzBuild overwrites part of a real program, which reaches far more of the analysis than random files do.
func FuzzBuild(f *testing.F) {
	var originals [][]byte
	for _, flags := range [][]string{{"-O2", "-g0"}, {"-O2", "-s", "-fno-pic", "-no-pie"}} {
		data, err := os.ReadFile(testprog.Build(f, "testdata/flow.c", append(flags, "-Wl,-z,noseparate-code")...))
		if err != nil {
			f.Fatal(err)
		}
		originals = append(originals, data)
	}
	for offset := uint(0); offset < 8000; offset += 199 {
		f.Add(offset%2 == 0, offset, []byte{0xff, 0xe0, 0xe8, 0xff})
	}
	f.Fuzz(func(t *testing.T, fixed bool, offset uint, patch []byte) {
		data := slices.Clone(originals[map[bool]int{true: 1}[fixed]])
		copy(data[offset%uint(len(data)):], patch)
		prog, err := program.Load(testprog.Source(t, "damaged", string(data)), nil)
		if err != nil {
			return
		}
		g, err := Build(prog)
		if err != nil {
			return
		}
		for i := range g.Blocks {
			if b := BlockID(i); g.BlockAt(g.Location(b)) != b {
				t.Fatalf("block %d is not found at its own address", b)
			}
		}
	})
}
