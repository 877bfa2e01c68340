package campaign

import (
	"slices"
	"testing"
	"time"

	"symfuzz/internal/fuzz"
	"symfuzz/internal/technique"
	"symfuzz/internal/testprog"
	"symfuzz/internal/triage"
	"symfuzz/internal/vm"
)

const hashing = `
void test(void) {
	char *copy = calloc(n + 1, 1);
	for (int i = 0; i < n; i++) sink = sink * 31 + (copy[i] = in[i]);
	if (in[0] == 'a')
		sink = 1; // SITE
	free(copy);
}`

func TestTheDeepStageKeepsToItsShare(t *testing.T) {
	testprog.Slow(t)
	for checks, most := range map[vm.Checks]float64{0: 0.06, vm.AllChecks: 0.16} {
		config := fuzzing(t, hashing, "a seed")
		config.Command.Checks = checks
		s := begin(t, config)
		s.until(time.Second, never)
		counts := map[string]technique.Counts{}
		s.workers[0].executor.Counters.AddTo(counts)
		if share := float64(counts["deep"].Work) / float64(s.state.TotalWork()); share > most || share < most/2 {
			t.Errorf("with the checks %q it takes %.3f of the work, want nearly %.2f", checks, share, most)
		}
	}
}

// The overflow resets the loop's counter, and leaves no other trace.
func TestAnOverflowThatCausesAHangIsFound(t *testing.T) {
	testprog.Slow(t)
	s := begin(t, fuzzing(t, `
void test(void) {
	int i, table[7];
	for (i = 0; i <= (in[0] == 'x' ? 7 : 6); i++)
		table[i] = 0; // SITE
}`, "a", "x"))
	if found := s.snapshot().Findings; len(found) != 1 || found[0].Kind != vm.StackBufferOverflow || !found[0].PastTimeLimit || len(found[0].Targets) != 1 {
		t.Errorf("got %+v", found)
	}
}

func TestEveryKeptInputGetsADeepRunBeforeTheEnd(t *testing.T) {
	s := begin(t, fuzzing(t, `
int before[8], table[8], after[8];
void test(void) {
	sink = before[0] + after[0];
	if (in[0] == 'x') sink = table[in[1]];
}`, "a"))
	if !s.feed("x\x08") || len(s.snapshot().Findings) > 0 {
		t.Fatal("the input must be kept, with an error that the Fast machine does not see")
	}
	status, err := s.finish(TimeUp)
	if check(t, err); len(status.Findings) != 1 || !s.hasSaved("x\x08") || status.Summary.Techniques["deep"].Findings != 1 {
		t.Errorf("got %+v, and the counts %+v", status.Findings, status.Summary.Techniques["deep"])
	}
}

// opaque hides an object from the optimizer.
const opaque = `
__attribute__((noipa)) static void keep(const void *p) { __asm__ volatile("" ::"r"(p) : "memory"); }
__attribute__((noipa)) static void fill(volatile char *to, int count) { while (count--) *to++ = 'x'; }
__attribute__((noipa)) static int *escape(void) { int local[4] = {1}, *volatile p = local; keep(local); return p; }
__attribute__((noipa)) static void parse(int *value) { if (in[0] != 'A') *value = 1; }
int before[8] = {1}, counts[8] = {1}, after[8] = {1};
void test(void) {
	keep(before), keep(counts), keep(after);
`

// A native run survives most of these errors, and few of them bring new coverage.
func TestACampaignFindsEachKindOfError(t *testing.T) {
	testprog.Slow(t)
	for name, c := range map[string]struct {
		kind vm.Kind
		body string
	}{
		"global read":      {vm.GlobalBufferOverflow, `sink = counts[in[0] % 12];`},
		"global write":     {vm.GlobalBufferOverflow, `if (in[0] <= 8) counts[in[0]] = 7;`},
		"local read":       {vm.StackBufferOverflow, `char digits[16] = {0}; keep(digits); sink = digits[in[0] % 24];`},
		"local write":      {vm.StackBufferOverflow, `int x[4], y[4], z[4]; keep(x), keep(z); if (in[0] <= 4) y[in[0]] = 1; keep(y);`},
		"before a local":   {vm.StackBufferOverflow, `char row[64] = {0}; keep(row); sink = row[(long)strnlen((char *)in, 8) - 1];`},
		"in a callee":      {vm.StackBufferOverflow, `char a[16], b[16], c[16]; keep(a), keep(c); fill(b, in[0] % 24);`},
		"in a library":     {vm.StackBufferOverflow, `char label[8] = {0}; memcpy(label, in, n < 8 ? n : 8); printf("label %s\n", label);`},
		"after return":     {vm.StackUseAfterReturn, `int *gone = escape(); if (in[0] == 'A') sink = gone[1];`},
		"overlap":          {vm.MemcpyParamOverlap, `char *text = calloc(1, 512); volatile int size = in[0]; memcpy(text + 8, text, size); keep(text);`},
		"leak":             {vm.MemoryLeak, `for (int i = 0; i < 3; i++) { char *p = malloc(9); keep(p); if (in[0] != 'A') free(p); }`},
		"unset heap":       {vm.UninitializedValue, `char *p = memset(malloc(16), 1, 8); keep(p); if (p[in[0] % 16] == 3) puts("3");`},
		"unset local":      {vm.UninitializedValue, `int value; parse(&value); if (value == 3) puts("3");`},
		"endless loop":     {vm.Timeout, `for (volatile int at = 0; at < 100;) at += in[0];`},
		"large allocation": {vm.MemoryExhausted, `keep(malloc((size_t)u32(0) << 12));`},
	} {
		for _, level := range []string{"-O0", "-O2"} {
			t.Run(name+level, func(t *testing.T) {
				t.Parallel()
				_, binary, _ := fixture(t, opaque+c.body+"\nkeep(0);\n}", level, "-w")
				config := configure(t, []string{binary}, []string{"test"}, "\x01").without(t, "concolic")
				config.Command.Checks, config.Until = c.kind.Check(), UntilTime
				s := begin(t, config)
				if !s.until(10*time.Second, func() bool {
					return slices.ContainsFunc(s.snapshot().Findings, func(f triage.Found) bool { return f.Kind == c.kind })
				}) {
					t.Errorf("no %s among %+v", c.kind, s.snapshot().Findings)
				}
			})
		}
	}
}

func TestALeakUnderManyStacksIsExaminedOnce(t *testing.T) {
	config := fuzzing(t, `
#define LEVEL(f, g) static void f(int path) { if (path & 1) g(path >> 1); else g(path >> 1); }
static void lose(int path) { sink = !malloc(8); }
static void second(int path) { lose(path); }
static void third(int path) { second(path); }
LEVEL(a, third) LEVEL(b, a) LEVEL(c, b)
void test(void) { c(in[0]); }`, "0")
	config.Command.Checks = vm.CheckLeaks
	s := begin(t, config)
	w, uses := s.workers[0], 0
	for path := range byte(8) {
		w.triage.Screen(s.ctx, &fuzz.Run{Input: []byte{path}}, false)
		before := w.executor.Work
		if w.triage.DoUrgent(); w.executor.Work > before {
			uses++
		}
	}
	if uses != 1 {
		t.Errorf("%d of the runs were examined", uses)
	}
}
