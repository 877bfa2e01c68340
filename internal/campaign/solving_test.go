package campaign

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/symex"
	"symfuzz/internal/testprog"
)

// obstacles has one small program for each way in which a bug can hide, with the techniques that it needs.
var obstacles = []struct {
	name, seed, kind, source, needs string
}{
	{"an index just past the end", "aaaa", "heap-buffer-overflow", `
void test(void) {
	volatile char *p = malloc(100);
	uint32_t i = u32(0) * 0x9e3779b1 % 1000003;
	if (u32(0) != 0x61616161) p[i % 101] = 1; // SITE
}`, "access"},
	{"an index just past a local", "aaaa", "stack-buffer-overflow", `
void test(void) {
	volatile char before[64] = {0}, table[96] = {0}, after[64] = {0};
	uint32_t i = u32(0) * 0x9e3779b1 % 1000003;
	sink = before[n & 1] + after[n & 1];
	if (u32(0) != 0x61616161) sink = table[i % 97]; // SITE
}`, "access"},
	{"an index just before a global", "aaaa", "global-buffer-overflow", `
int before[64], table[64], after[64];
void test(void) {
	int i = u32(0) * 0x9e3779b1 >> 26;
	sink = before[n & 1] + after[n & 1];
	if (u32(0) != 0x61616161) sink = table[i - 1]; // SITE
}`, "access"},
	{"a quotient that does not fit", "aaaabbbb", "FPE", `
void test(void) {
	int32_t x = u32(0) ^ 0x1234567, y = u32(4) + 99;
	if (y != 0) sink = x / y; // SITE
}`, "division"},
	{"a size that wraps", "\x02\x00\x00\x00", "heap-buffer-overflow", `
void test(void) {
	uint32_t count = u32(0);
	volatile char *p = malloc(count * 24);
	if (count >= 2)
		p[40] = 1; // SITE
}`, "access"},
	{"a number that the program parses itself", "7;", "SEGV", `
void test(void) {
	unsigned char *p = in;
	uint64_t v = 0;
	for (; *p >= '0' && *p <= '9'; p++) v = v * 10 + *p - '0';
	if (*p == ';' && (v * 0x9e3779b1 ^ 5) == (123456 * 0x9e3779b1ull ^ 5))
		*(volatile int *)sink = 1; // SITE
}`, "grow sum"},
	{"hexadecimal digits with a branch for each class", "0000", "SEGV", `
__attribute__((noinline)) static int digit(int c) {
	if (c >= '0' && c <= '9') return c - '0';
	if (c >= 'A' && c <= 'F') return c - 'A' + 10;
	exit(1);
}
void test(void) {
	int v = 0;
	for (int i = 0; i < 4; i++) v = v << 4 | digit(in[i]);
	if (v == 0xC0DE)
		*(volatile int *)sink = 1; // SITE
}`, "branch"},
	{"a comparison that the compiler inlined", "go\n", "SEGV", `
void test(void) {
	char word[32];
	int i = 0;
	for (; i < 31 && in[i] > ' '; i++) word[i] = in[i];
	word[i] = 0;
	if (strcmp(word, "destroy") == 0)
		*(volatile int *)sink = 1; // SITE
}`, ""},
	{"several commands in one input", "noop\n", "SEGV", `
void test(void) {
	static const char *volatile steps[] = {"unlock", "arm", "override", "confirm", "fire"};
	int done = 0;
	for (char *line = strtok((char *)in, "\n"); line; line = strtok(NULL, "\n"))
		for (int i = 0; i < 5; i++)
			if (strcmp(line, steps[i]) == 0) done |= 1 << i;
	if (done == 31)
		*(volatile int *)sink = 1; // SITE
}`, "keyword matches"},
	{"a challenge of several rounds", "aaaa", "SEGV", `
void test(void) {
	uint32_t nonce = 1;
	int passed = 0;
	for (int at = 0; at + 4 <= n; at += 4) {
		nonce = nonce * 1664525 + 1013904223;
		if ((u32(at) ^ nonce) * 77 != 0x12345678) return;
		if (++passed == 10)
			*(volatile int *)sink = 1; // SITE
	}
}`, "grow"},
	{"a slot that an earlier command must fill", "\x05\x05", "heap-buffer-overflow", `
void test(void) {
	volatile char *used = calloc(200, 1);
	if (in[0] >= 200 || in[1] >= 200) return;
	used[in[0]] = 1;
	if (used[in[1]])
		used[in[1] + 1] = 2; // SITE
}`, "same-index"},
	{"an index that only the memory's content tells apart", "\x05", "SEGV", `
void test(void) {
	volatile char *used = calloc(2, 1);
	used[in[0] & 1] = 1;
	if (used[0])
		*(volatile int *)sink = 1; // SITE
}`, "assumption"},
	{"a string that must grow", "name=ab", "stack-buffer-overflow", `
void test(void) {
	char copy[100];
	if (memcmp(in, "name=", 5) != 0) return;
	strcpy(copy, (char *)in + 5); // SITE
	sink = puts(copy);
}`, "grow"},
	{"a call that the graph cannot see", "aaaabbbb", "SEGV", `
__attribute__((noinline)) static void hidden(void) {
	if (u32(4) * 77 == 0xfeedface)
		*(volatile int *)sink = 1; // SITE
}
void test(void) {
	static volatile uintptr_t key = 0x5a5a;
	volatile uintptr_t masked = (uintptr_t)hidden ^ key;
	if (u32(0) == 0x600dcafe) ((void (*)(void))(masked ^ key))();
}`, "branch"},
	{"a handler in a table", "\x00", "SEGV", `
static void ordinary(void) { sink++; }
static void faulty(void) { *(volatile int *)0 = 1; } // SITE
static void (*const handlers[])(void) = {ordinary, ordinary, ordinary, faulty};
void test(void) { handlers[in[0] & 3](); }`, "jump concolic"},
	{"a loop that must run long", "\x03\x00\x00\x00", "heap-buffer-overflow", `
void test(void) {
	volatile char *p = malloc(3000);
	for (volatile uint32_t i = 0; i < (u32(0) & 0xffff); i++)
		p[i] = 1; // SITE
}`, "loop"},
	{"a length that the data must follow", "\x02\x00ab!", "heap-buffer-overflow", `
void test(void) {
	size_t length = in[0] | in[1] << 8;
	char *p = malloc(3000);
	if (length + 3 != n || in[2 + length] != '!') return;
	memcpy(p, in + 2, length); // SITE
	sink = p[0];
}`, ""},
	{"a checksum over the bytes that must change", "aaaabbbbcccc", "SEGV", `
void test(void) {
	uint32_t h = 1;
	for (int i = 0; i < 8; i++) h = (h ^ in[i]) * 16777619, h = h * h + (h >> 7);
	if (h != u32(8)) return;
	sink = 0;
	if (u32(0) == 0x600dcafe)
		*(volatile int *)sink = 1; // SITE
}`, "branch"},
	{"a number that must get longer", "7 1\n", "SEGV", `
void test(void) {
	char *rest;
	long a = strtol((char *)in, &rest, 10), b = strtol(rest, NULL, 10);
	if (a * 3 + b == -123456789012)
		*(volatile int *)sink = 1; // SITE
}`, "numbers"},
}

// exposeOnlyWith returns the exposing input, and checks that twice the work does not suffice without any one of some techniques.
func exposeOnlyWith(t *testing.T, config Config, needs string) []byte {
	s := begin(t, config)
	input := s.expose(20 * time.Second)
	for _, name := range strings.Fields(needs) {
		if input != nil && begin(t, config.without(t, name)).expose(2*s.state.TotalWork()) != nil {
			t.Errorf("it is exposed about as soon without %s", name)
		}
	}
	return input
}

// TestObstacles runs with no Z3, and has AddressSanitizer judge the result.
func TestObstacles(t *testing.T) {
	testprog.Slow(t)
	for _, o := range obstacles {
		t.Run(o.name, func(t *testing.T) {
			source, binary, specs := fixture(t, o.source, "-O2")
			oracle := testprog.Build(t, source, "-O2", "-fsanitize=address")
			t.Setenv("PATH", t.TempDir())
			if report := sanitizerReport(t, oracle, nil, []byte(o.seed)); report != "" {
				t.Fatalf("the seed fails: %s", report)
			}
			config := configure(t, []string{binary}, specs, o.seed).solving()
			wantConfirmed(t, oracle, nil, exposeOnlyWith(t, config, o.needs), o.kind)
		})
	}
}

const guarded = `
void test(void) {
	if (u32(0) != 0x600dcafe) return;
	sink = 0;
	if (u32(4) * 3 == 0x12345)
		*(volatile int *)sink = 1; // SITE
}`

func TestSeedsDoNotCrowdOutFlips(t *testing.T) {
	const seeds = 20_000
	_, binary, specs := fixture(t, guarded, "-O2")
	s := begin(t, configure(t, []string{binary}, specs, "aaaabbbb").solving())
	for i := range seeds {
		s.solver.Add(s.workers[0].executor.Measure(fmt.Appendf(nil, "%08d", i)))
	}
	if s.expose(100*time.Millisecond) == nil {
		t.Errorf("not exposed: %+v", s.solver.Stats())
	}
}

func TestStatsShowWhatIsInTheWay(t *testing.T) {
	_, binary, specs := fixture(t, `
void test(void) {
	volatile long double lost = (int32_t)u32(0);
	volatile uint32_t square = u32(4) * u32(4);
	if (square == 2)
		*(volatile int *)sink = lost; // SITE
}`, "-O2")
	s := begin(t, configure(t, []string{binary}, specs, "aaaabbbb").solving())
	s.until(time.Second, func() bool { return s.solver.Stats().Runs > 0 })
	stats := s.solver.Stats()
	if len(stats.Blockers) != 1 || !slices.Equal(stats.Blockers[0].Bytes, []int{4, 5, 6, 7}) {
		t.Errorf("blockers %+v, want the test of bytes 4 to 7", stats.Blockers)
	}
	if !slices.ContainsFunc(stats.Concretizations, func(c symex.Concretization) bool {
		return strings.HasPrefix(c.What, "fild") && c.Where.Module.Symbolize(c.Where.Addr)[0].Function == "test"
	}) {
		t.Errorf("made concrete %+v, want the x87 load in test", stats.Concretizations)
	}
}

func TestSearchEndsWhenNothingIsLeft(t *testing.T) {
	_, binary, specs := fixture(t, `
void test(void) {
	volatile char *p = malloc(16);
	p[in[0] & 15] = 1; // SITE
}`, "-O2")
	s := begin(t, configure(t, []string{binary}, specs, "a").solving())
	s.until(time.Second, never)
	if _, idle := s.solver.Progress(); !idle || len(s.snapshot().Findings) > 0 {
		t.Errorf("idle %v after %v, with findings %v", idle, s.state.TotalWork(), s.snapshot().Findings)
	}
}

func TestAResumedSolverPassesOverWhatLedNowhere(t *testing.T) {
	_, binary, specs := fixture(t, `
void test(void) {
	volatile char *p = malloc(16);
	p[in[0] & 15] = 1; // SITE
}`, "-O2")
	first := begin(t, configure(t, []string{binary}, specs, "a").solving())
	first.until(time.Second, never)
	check(t, first.saveSolverState())
	second := begin(t, first.Config)
	second.until(time.Second, never)
	if before, after := first.solver.Stats(), second.solver.Stats(); before.Recalled > 0 || after.Recalled == 0 {
		t.Errorf("%d tasks were recalled at first, and %d after resuming", before.Recalled, after.Recalled)
	}
}
