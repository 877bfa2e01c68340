package campaign

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/mutate"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/testprog"
)

func reachesWithin(work time.Duration) func(stepped) bool {
	return func(s stepped) bool { return s.until(work, func() bool { return isReached(s) }) }
}

// knowsSiteBytes is for a seed whose first word leads to the site, and whose second flows there.
func knowsSiteBytes(source mutate.Source) func(stepped) bool {
	return func(s stepped) bool {
		return s.until(time.Second, func() bool {
			spans := s.state.Corpus.Entries()[0].Subject().SiteBytes[source]
			return len(spans) > 0 && spans[len(spans)-1].Has(201) && spans[len(spans)-1].Len() < 12 && !spans[0].Has(100)
		})
	}
}

const siteFlow = `
static void check(int *table, unsigned value) {
	if (value % 1000 == 999 && value < 9) sink = 0;
	sink = table[value % 16]; // SITE
}
void test(void) { if (n == 300 && u32(0) == 0x2e2e2e2e) check(calloc(16, 4), u32(200)); }`

// guidedEffects is like effects, for the techniques that go by comparisons, by the targets or by the length of a run.
var guidedEffects = []effect{
	{"input-to-state", "", `
void test(void) {
	static volatile uint32_t key = 0x5a5a5a5a;
	char word[9] = {0};
	for (int i = 0; i < 8; i++) word[i] = 'a' + (key >> 3 * i) % 26;
	if (n < 22) return;
	if (__builtin_bswap32(u32(2)) == key * 77 && atoi((char *)in + 8) == key / 9 && strstr((char *)in + 8, " ") && !strcmp(strchr((char *)in + 8, ' ') + 1, word))
		sink = 1; // SITE
}`, []string{"..abcd..1234567 secret"}, reachesWithin(time.Second)},

	{"checksum-repair", "input-to-state", `
void test(void) {
	uint32_t sum = 1;
	for (int i = 4; i < n; i++) sum = sum * 0x01000193 ^ in[i];
	if (n != 8 || u32(0) != sum) return;
	if (in[4] * in[4] % 251 == 100 && (in[5] ^ in[6]) * 3 % 64 == 7)
		sink = 1; // SITE
}`, []string{"\x00\x00\x00\x00abcd"}, reachesWithin(time.Second)},

	{"comparison-distance", "", `
void test(void) {
	unsigned sum = 0;
	for (int i = 0; i < 8; i++) sum += in[i] * (in[i] + i);
	if (sum * 3 == 1234566)
		sink = 1; // SITE
}`, []string{"\x01\x02\x03\x04\x05\x06\x07\x08"}, reachesWithin(3 * time.Second)},

	{"probed-bytes", "", siteFlow, []string{strings.Repeat(".", 300)}, knowsSiteBytes(mutate.Probed)},
	{"traced-bytes", "concolic", siteFlow, []string{strings.Repeat(".", 300)}, knowsSiteBytes(mutate.Traced)},

	{"recursion", "", `
static long at;
static int list(void) {
	volatile char room[4000]; // SITE
	room[0] = 0;
	if (memcmp(in + at, "<a", 2)) return 0;
	at += 2;
	list();
	return room[0];
}
void test(void) { volatile char used[1 << 20]; used[0] = 0; list(); }`, []string{"<a<a>>"}, func(s stepped) bool {
		return s.until(100*time.Millisecond, func() bool { return len(s.snapshot().Findings) > 0 })
	}},

	{"long-runs", "", `
void test(void) {
	volatile char *table = calloc(1, 16);
	unsigned rows = u32(0) & 0xffffff, sum = 0;
	for (unsigned i = 0; i < rows; i++) sum++;
	table[sum / 500000] = 1; // SITE
}`, []string{"\x05\x00\x00\x00"}, func(s stepped) bool {
		s.feed("\x00\x00\x10\x00") // the first to be cut off is always given more time
		return s.expose(3*time.Second) != nil
	}},
}

func TestASiteCountsAgainUnderItsReportedCallers(t *testing.T) {
	config := fuzzing(t, `
static void helper(void) {
	sink = in[0]; // SITE
}
static void reported(void) { if (in[1] == 'r') sink = 1; for (int i = 0; i < (in[2] & 1); i++) helper(); }
void test(void) { reported(); for (int i = 0; i < (in[3] & 1); i++) helper(); }`, "a.01")
	module := config.Command.Program.Main
	caller, _ := module.Function("reported")
	helper, _ := module.Function("helper")
	extent, _ := module.ExtentAt(caller)
	var calls []program.Location
	for inst := range module.Instructions(extent.Range) {
		if inst.Flow().IsCall() && inst.Target() == helper {
			calls = append(calls, program.Location{Module: module, Addr: inst.Addr})
		}
	}
	config.Targets[0].Callers = []target.Caller{{Calls: calls}}
	for _, off := range [][]string{nil, {"context"}} {
		s := begin(t, config.without(t, off...))
		var got []bool
		for _, input := range []string{"a.01", "a.10", "a.00", "a.11"} {
			got = append(got, s.workers[0].executor.Measure([]byte(input)).Progress.Of(0).InContext)
		}
		if on := off == nil; !slices.Equal(got, []bool{false, on, false, on}) {
			t.Errorf("with %v off: %v", off, got)
		}
	}
}

func TestManyCutOffRunsGetANote(t *testing.T) {
	testprog.Slow(t)
	for source, want := range map[string]bool{
		`void test(void) { for (unsigned i = 0; i < u32(0) % 30000000; i++) sink = i; }`: true,
		`void test(void) { for (unsigned i = 0; i < in[0]; i++) sink = i; }`:             false,
	} {
		s := begin(t, fuzzing(t, source, "\x01\x00\x00\x00"))
		s.until(100*time.Millisecond, never)
		_, err := s.finish(TimeUp)
		if check(t, err); strings.Contains(fmt.Sprint(s.notes), "cut short") != want {
			t.Errorf("%s: the notes are %v", source, s.notes)
		}
	}
}
