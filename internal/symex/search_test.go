package symex

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

// obstacles has one small program for each way in which a bug can hide. The counts of runs leave a wide margin.
var obstacles = []struct {
	name, seed, kind, source string
	runs                     int
}{
	{"an index just past the end", "aaaa", "heap-buffer-overflow", `
void test(void) {
	volatile char *p = malloc(100);
	uint32_t i = u32(0) * 0x9e3779b1 % 1000003;
	if (u32(0) != 0x61616161) p[i % 101] = 1; // SITE
}`, 50},
	{"a quotient that does not fit", "aaaabbbb", "FPE", `
void test(void) {
	int32_t x = u32(0) ^ 0x1234567, y = u32(4) + 99;
	if (y != 0) sink = x / y; // SITE
}`, 50},
	{"a size that wraps", "\x02\x00\x00\x00", "heap-buffer-overflow", `
void test(void) {
	uint32_t count = u32(0);
	volatile char *p = malloc(count * 24);
	if (count >= 2)
		p[40] = 1; // SITE
}`, 50},
	{"a late entry of a table", "\x07\x00\x00\x00", "SEGV", `
static void ordinary(void) { sink++; }
static void faulty(void) { *(volatile int *)sink = 1; } // SITE
static struct { uint32_t tag; void (*run)(void); } table[60];
void test(void) {
	for (uint32_t i = 0, tag = 7; i < 60; i++, tag = tag * 69069 + 1) table[i].tag = tag, table[i].run = i == 45 ? faulty : ordinary;
	for (volatile int i = 0; i < 60; i++)
		if (table[i].tag == u32(0)) { table[i].run(); return; }
}`, 300},
	{"a number that the program parses itself", "7;", "SEGV", `
void test(void) {
	unsigned char *p = in;
	uint64_t v = 0;
	for (; *p >= '0' && *p <= '9'; p++) v = v * 10 + *p - '0';
	if (*p == ';' && (v * 0x9e3779b1 ^ 5) == (123456 * 0x9e3779b1ull ^ 5))
		*(volatile int *)sink = 1; // SITE
}`, 600},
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
}`, 400},
	{"a cipher that is tested one word at a time", "aaaabbbb", "SEGV", `
void test(void) {
	uint32_t y = u32(0), z = u32(4), sum = 0;
	for (int i = 0; i < 16; i++) {
		y += ((z << 4 ^ z >> 5) + z) ^ (sum + 11);
		sum += 0x9e3779b9;
		z += ((y << 4 ^ y >> 5) + y) ^ (sum + 22);
	}
	if (y != 0x12345678) return;
	sink = 0;
	if (z == 0x9abcdef0)
		*(volatile int *)sink = 1; // SITE
}`, 30},
	{"a comparison that the compiler inlined", "go\n", "SEGV", `
void test(void) {
	char word[32];
	int i = 0;
	for (; i < 31 && in[i] > ' '; i++) word[i] = in[i];
	word[i] = 0;
	if (strcmp(word, "destroy") == 0)
		*(volatile int *)sink = 1; // SITE
}`, 30},
	{"several commands in one input", "noop\n", "SEGV", `
void test(void) {
	static const char *volatile steps[] = {"unlock", "arm", "override", "confirm", "fire"};
	int done = 0;
	for (char *line = strtok((char *)in, "\n"); line; line = strtok(NULL, "\n"))
		for (int i = 0; i < 5; i++)
			if (strcmp(line, steps[i]) == 0) done |= 1 << i;
	if (done == 31)
		*(volatile int *)sink = 1; // SITE
}`, 1500},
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
}`, 300},
	{"rounds that are counted with no branch", "aaaa", "SEGV", `
void test(void) {
	uint32_t nonce = 1;
	volatile int passed = 0;
	for (int at = 0; at + 4 <= n; at += 4) {
		nonce = nonce * 1664525 + 1013904223;
		passed += (u32(at) ^ nonce) * 77 == 0x12345678;
	}
	if (passed > 9)
		*(volatile int *)sink = 1; // SITE
}`, 500},
	{"a slot that an earlier command must fill", "\x05\x05", "heap-buffer-overflow", `
void test(void) {
	volatile char *used = calloc(200, 1);
	if (in[0] >= 200 || in[1] >= 200) return;
	used[in[0]] = 1;
	if (used[in[1]])
		used[in[1] + 1] = 2; // SITE
}`, 30},
	{"a string that must grow", "name=ab", "stack-buffer-overflow", `
void test(void) {
	char copy[100];
	if (memcmp(in, "name=", 5) != 0) return;
	strcpy(copy, (char *)in + 5); // SITE
	sink = puts(copy);
}`, 50},
	{"a call that the graph cannot see", "aaaabbbb", "SEGV", `
__attribute__((noinline)) static void hidden(void) {
	if (u32(4) * 77 == 0xfeedface)
		*(volatile int *)sink = 1; // SITE
}
void test(void) {
	static volatile uintptr_t key = 0x5a5a;
	volatile uintptr_t masked = (uintptr_t)hidden ^ key;
	if (u32(0) == 0x600dcafe) ((void (*)(void))(masked ^ key))();
}`, 50},
}

// TestObstacles runs with no Z3, and has AddressSanitizer judge the result.
func TestObstacles(t *testing.T) {
	for _, o := range obstacles {
		t.Run(o.name, func(t *testing.T) {
			source, binary, specs := fixture(t, o.source, "-O2")
			oracle := testprog.Build(t, source, "-O2", "-fsanitize=address")
			t.Setenv("PATH", t.TempDir())
			s := newSearch(t, binary, nil, specs)
			if report := sanitizerReport(t, oracle, nil, []byte(o.seed)); report != "" {
				t.Fatalf("the seed fails: %s", report)
			}
			wantConfirmed(t, oracle, nil, s.expose(t, []byte(o.seed), o.runs), o.kind)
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
	const seeds = 50_000
	_, binary, specs := fixture(t, guarded, "-O2")
	s := newSearch(t, binary, nil, specs)
	for i := range seeds {
		s.Add(fmt.Appendf(nil, "%08d", i))
	}
	s.expose(t, []byte("aaaabbbb"), 100)
	if ranked := s.Stats().Seeds; ranked >= seeds {
		t.Errorf("all %d seeds were ranked first", ranked)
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
	s := newSearch(t, binary, nil, specs)
	s.until([]byte("aaaabbbb"), 5, func() bool { return false })
	stats := s.Stats()
	if len(stats.Blockers) != 1 || !slices.Equal(stats.Blockers[0].Bytes, []int{4, 5, 6, 7}) {
		t.Errorf("blockers %+v, want the test of bytes 4 to 7", stats.Blockers)
	}
	if !slices.ContainsFunc(stats.Concretizations, func(c Concretization) bool {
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
	s := newSearch(t, binary, nil, specs)
	if idle := s.until([]byte("a"), 1000, func() bool { return false }); !idle || len(s.kinds) > 0 {
		t.Errorf("idle %v after %d runs, with errors %v", idle, s.counts.Runs, s.kinds)
	}
}
