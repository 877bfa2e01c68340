package vm_test

import (
	"strings"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

// strayingSource's run makes the error that a letter names if the letter is a capital.
const strayingSource = `
#include <alloca.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
int before[8] = {1}, table[8] = {2}, after[8] = {3};
volatile long sink, ten = 10;
static int *volatile saved;
APART static void keep(const void *p) { __asm__ volatile("" :: "r"(p) : "memory"); }
APART static void global(int over) { keep(before); keep(after); sink = table[7 + over]; }
APART static void put(short *p, int i) { p[i] = 1; }
APART static void local(int over) { short low[8], row[8], high[8]; keep(low); keep(high); put(row, 7 + over); keep(row); }
APART static void small(int over) { char word[8] = {0}; long next[2]; keep(next); keep(word); memset(word, 1, 8 + over); keep(word); }
APART static void dynamic(int over) { char *p = alloca(ten); keep(p); p[9 + over] = 0; keep(p); }
APART static void literal(int over) { const char *volatile text = "nineteen"; sink = text[8 + over]; keep("following"); }
APART static void lend(void) { int lent[2] = {1}; saved = lent; keep(lent); }
APART static void returned(int over) { saved = table; if (over) lend(); sink = saved[1]; }
APART static void unset(int over) { int *p = malloc(12); keep(p); if (!over) p[2] = 0; keep(p); if (p[2] == 5) keep(p); free(p); }
APART static void frame(int over) { int x; keep(&x); if (!over) x = 0; keep(&x); if (x == 5) keep(&x); }
void run(int c) {
	static void (*const all[])(int) = {global, local, small, dynamic, literal, returned, unset, frame};
	all[tolower(c) - 'a'](isupper(c) != 0);
}
`

var strays = []struct {
	kind             vm.Kind
	function, detail string
}{
	{vm.GlobalBufferOverflow, "global", "0 bytes after the 32-byte global table"},
	{vm.StackBufferOverflow, "put", "0 bytes after the 16-byte local variable row"},
	{vm.StackBufferOverflow, "small", "0 bytes after the 8-byte local variable word"},
	{vm.StackBufferOverflow, "dynamic", "0 bytes after the 10-byte array of variable length, or block from alloca"},
	{vm.GlobalBufferOverflow, "literal", `0 bytes after the string literal "nineteen"`},
	{vm.StackUseAfterReturn, "returned", "in the 8-byte local variable lent, whose function has returned"},
	{vm.UninitializedValue, "unset", "a branch depends on memory that was never set, from a 12-byte heap object"},
	{vm.UninitializedValue, "frame", "a branch depends on memory that was never set, from the stack frame of frame"},
}

func requireStrays(t *testing.T, m *vm.Machine) {
	for i, want := range strays {
		requireClean(t, m.Run([]byte{'a' + byte(i)}))
		r := m.Explain([]byte{'A' + byte(i)})
		if len(r.Errors) != 1 || r.Errors[0].Kind != want.kind || r.Errors[0].Detail != want.detail || functions(r.Errors[0].Stack)[0] != want.function {
			t.Errorf("%s: got %+v", want.function, r.Errors)
		}
	}
}

var deeply = vm.Config{Mode: vm.Exact, Deep: true, Checks: vm.CheckUninitialized}

func TestADeepRunNamesTheVariableAndThePlace(t *testing.T) {
	testprog.Slow(t)
	source := testprog.Source(t, "straying.c", strayingSource+"int getchar(void);\nint main(void) { run(getchar()); }")
	for _, build := range []string{
		"gcc -O0", "gcc -O2", "gcc -O2 -no-pie -fno-pie", "gcc -O2 -static", "gcc -O2 -fstack-clash-protection -fstack-protector-strong", "clang -O2", "clang -O1 -gdwarf-4",
	} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build)
			requireStrays(t, newMachine(t, testprog.BuildWith(t, words[0], source, words[1:]...), deeply))
		})
	}
}

func TestADeepRunChecksALibraryLoadedWithDlopen(t *testing.T) {
	testprog.Slow(t)
	library := testprog.Build(t, testprog.Source(t, "straying.c", strayingSource), "-O2", "-shared", "-fPIC")
	const load = `void (*run)(int) = dlsym(dlopen(argv[1], RTLD_NOW), "run");`
	for when, body := range map[string]string{"before the input": load + "run(getchar());", "in each run": "int c = getchar();" + load + "run(c);"} {
		t.Run(when, func(t *testing.T) {
			config := deeply
			config.Args = []string{library}
			host := testprog.Source(t, "host.c", "#include <dlfcn.h>\n#include <stdio.h>\nint main(int argc, char **argv) {"+body+"}")
			requireStrays(t, newMachine(t, testprog.Build(t, host), config))
		})
	}
}

func TestALocalHasItsPlaceOnlyWhileItIsInScope(t *testing.T) {
	testprog.Slow(t)
	source := testprog.Source(t, "temporary.cc", `
#include <stdio.h>
#define APART __attribute__((noinline))
struct Label {
	int line;
	char text[60];
	APART Label(long length) : line(1) { text[length] = 0; }
};
APART void keep(const void *p) { asm volatile("" : : "r"(p) : "memory"); }
int main() {
	long at = getchar();
	{
		struct { int line; char text[36]; } inner = {};
		inner.text[at] = 1;
		keep(&inner);
	}
	keep(Label(at + 1).text);
}`)
	for _, compiler := range []string{"g++", "clang++"} {
		m := newMachine(t, testprog.BuildWith(t, compiler, source, "-O2"), deeply)
		requireClean(t, m.Run([]byte{35}))
		if r := m.Run([]byte{36}); len(r.Errors) == 0 || functions(r.Errors[0].Stack)[0] != "main" || r.Errors[0].Kind != vm.StackBufferOverflow {
			t.Errorf("%s: errors %+v", compiler, r.Errors)
		}
	}
}

func TestSkippingAHugeLengthInStepsIsNoHang(t *testing.T) {
	binary := testprog.Build(t, testprog.Source(t, "skip.c", `
#include <unistd.h>
int main(void) {
	long steps = 0;
	while (lseek(0, 1L << 40, SEEK_CUR) >= 0) steps++;
	return steps != 15;
}`))
	requireClean(t, newMachine(t, binary, vm.Config{}).Run([]byte("x")))
}

func TestAnInlinedMemcpyMustNotOverlap(t *testing.T) {
	testprog.Slow(t)
	const source = `
#include <stdio.h>
#include <string.h>
#define REPEAT(to, from, n) for (unsigned i = 0; i < n; i++) (to)[i] = (from)[i]
char text[400], *volatile at = text + 100;
volatile int shift;
int main(void) {
	int how = getchar();
	unsigned n = getchar() % 64;
	shift = (signed char)getchar();
	char *from = at, *to = from + shift;
	if (how == 'm') memcpy(to, from, n);
	if (how == 'r') REPEAT(to, from, n);
	if (how == 'w') for (char *end = to + n; to < end; to += 8, from += 8) memcpy(to, from, 8);
	if (how == 'c') for (int left = 3; left--; to += n, from += n) memcpy(to, from, n);
}`
	for _, build := range []string{"copy.c -O2", "copy.cc -O3", "copy.c -O2 -D_FORTIFY_SOURCE=2"} {
		words := strings.Fields(build)
		m := newMachine(t, testprog.Build(t, testprog.Source(t, words[0], source), words[1:]...), deeply)
		for n := byte(1); n < 64; n++ {
			for _, shift := range []int8{-40, -9, -8, 8, 17, 40} {
				overlaps := int8(n) > max(shift, -shift)
				if r := m.Run([]byte{'m', n, byte(shift)}); overlaps != (len(r.Errors) == 1 && r.Errors[0].Kind == vm.MemcpyParamOverlap) {
					t.Fatalf("%s: %d bytes by %d: %+v", build, n, shift, r.Errors)
				}
				requireClean(t, m.Run([]byte{'r', n, byte(shift)}))
				if requireClean(t, m.Run([]byte{'w', n, byte(shift)})); !overlaps {
					requireClean(t, m.Run([]byte{'c', n, byte(shift)}))
				}
			}
		}
	}
}
