package campaign

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
	"symfuzz/internal/technique"
	"symfuzz/internal/testprog"
)

func isReached(s stepped) bool { return s.snapshot().Targets[0].Reached }

func (s stepped) entryOf(input string) *corpus.Entry {
	entries := s.state.Corpus.Entries()
	return entries[slices.IndexFunc(entries, func(e *corpus.Entry) bool { return string(e.Input()) == input })]
}

// shareOf returns the part of the scheduler's draws that go to one of the first entries.
func (s stepped) shareOf(index int) float64 {
	const draws = 2000
	r, count := mutate.NewRand(1, 0), 0
	for range draws {
		if s.scheduler.Draw(&r).ID == index {
			count++
		}
	}
	return float64(count) / draws
}

// feed runs inputs as if havoc had made them, and reports whether the last is kept.
func (s stepped) feed(inputs ...string) (kept bool) {
	w := s.workers[0]
	for _, input := range inputs {
		w.executor.Source = store.Provenance{Origin: store.Fuzz}
		_, kept = w.executor.Try([]byte(input), 0)
		w.triage.DoUrgent()
	}
	return kept
}

func (s stepped) hasSaved(prefix string) bool {
	return slices.ContainsFunc(s.saved(store.Crashes), func(input string) bool { return strings.HasPrefix(input, prefix) })
}

// headroomSeeds use the first and the last of six ints.
var headroomSeeds = []string{"\x00\x00", "\x05\x01"}

func measuresHeadroom(s stepped) bool {
	return s.until(time.Second, func() bool {
		far, _ := s.entryOf(headroomSeeds[0]).Headroom(0)
		near, ok := s.entryOf(headroomSeeds[1]).Headroom(0)
		return ok && far.Bytes == 20 && near.Bytes == 0
	})
}

// effect is a program on which the campaign does something only if a technique is on.
type effect struct {
	technique, needs, source string
	seeds                    []string
	shows                    func(s stepped) bool
}

// rivals could do another technique's work, so they are off unless an effect needs them.
const rivals = "concolic input-to-state comparison-distance checksum-repair probed-bytes site-constants"

// effects has one for each technique outside the solver and the mutator.
var effects = []effect{
	{"constants", "", `
void test(void) {
	if (u32(0) == 0x5ca1ab1e && strncmp((char *)in + 4, "open sesame", 11) == 0)
		sink = 1; // SITE
}`, []string{"twenty bytes of text"}, func(s stepped) bool { return s.until(time.Second, func() bool { return isReached(s) }) }},

	{"length-fields", "", `
void test(void) {
	static volatile uint32_t key = 0x5a5a5a5a;
	if (((u32(0) ^ key) ^ key) == n - 4 && (u32(4) + 8 ^ key) == (n ^ key) && n > 60)
		sink = 1; // SITE
}`, []string{"\x18\x00\x00\x00\x14\x00\x00\x00twenty bytes of text"}, func(s stepped) bool {
		return s.until(100*time.Millisecond, func() bool { return isReached(s) })
	}},

	{"trim", "", `void test(void) { if (strstr((char *)in, "needle")) sink = 1; }`, []string{strings.Repeat(".", 30) + "needle" + strings.Repeat(".", 26)},
		func(s stepped) bool {
			return s.until(100*time.Millisecond, func() bool {
				input := s.state.Corpus.Entries()[0].Input()
				return len(input) <= 20 && bytes.Contains(input, []byte("needle"))
			})
		}},

	{"headroom", "", `
void test(void) {
	int *table = calloc(6, sizeof *table);
	if (in[1]) sink = 0;
	sink = table[in[0] % 6]; // SITE
}`, headroomSeeds, measuresHeadroom},

	{"headroom", "", `
void test(void) {
	volatile int table[6] = {0};
	if (in[1]) sink = 0;
	sink = table[in[0] % 6]; // SITE
}`, headroomSeeds, measuresHeadroom},

	{"headroom", "", `
int table[6];
void test(void) {
	if (in[1]) sink = 0;
	sink = table[in[0] % 6]; // SITE
}`, headroomSeeds, measuresHeadroom},

	{"deep", "", `
int before[8], table[8], after[8];
void test(void) {
	sink = before[0] + after[0];
	sink = table[in[0] % 9]; // SITE
}`, []string{"\x00"}, func(s stepped) bool { return s.expose(2*time.Second) != nil }},

	{"watch", "", `
int before[8], table[8], after[8];
void test(void) {
	sink = before[0] + after[0];
	sink = table[(in[0] & 7) + ((in[0] ^ 0x58) + (in[1] ^ 0x2c) + (in[2] ^ 0x91) + 4) / 769]; // SITE
}`, []string{"\x00\x00\x00"}, func(s stepped) bool {
		s.feed(slices.Concat(slices.Repeat([]string{"\x07ab"}, 100), []string{"\xa7\xd3\x6e"})...)
		return s.expose(600*time.Millisecond) != nil
	}},

	{"stage-coverage", "", `
void test(void) {
	if (in[0] == 'f')
		sink = 1; // SITE
	if (in[1] == 'x') sink = 2;
	if (in[2] == 'u')
		sink = 3; // SITE
}`, []string{"---", "-x-", "f--"}, func(s stepped) bool { return s.feed("fx-") }},

	{"near-matches", "", `
void test(void) {
	if (in[0] == 'f')
		sink = 1; // SITE
	for (int i = 1; i + 6 <= n; i++) {
		uint32_t hash = 0x811c9dc5;
		for (int j = 0; j < 6; j++) hash = (hash ^ in[i + j]) * 0x01000193;
		sink = n / (volatile uint32_t){hash - 0x1e12977d}; // SITE
	}
}`, []string{"f and a few words"}, func(s stepped) bool {
		s.workers[0].triage.Submit([]byte("the trigger, Zq#7Kx, but not the first site"), store.Provenance{Origin: store.Fuzz}, 0)
		return s.expose(time.Second) != nil
	}},

	{"nearness", "", `
void test(void) {
	if (in[0] == 'a') { sink = 1; return; }
	if (in[0] == 'b') { sink = 2; return; }
	if (in[0] == 'c' && u32(1) == 0x12345678)
		sink = 3; // SITE
}`, []string{"a", "b", "c", "d"}, func(s stepped) bool { return s.shareOf(2) > 0.4 }},

	{"indirect-calls", "", `
static void hidden(void) {
	if (u32(4) == 0xfeedface)
		sink = 1; // SITE
}
void test(void) {
	static volatile uintptr_t key = 0x5a5a;
	volatile uintptr_t masked = (uintptr_t)hidden ^ key;
	if (in[0] == 'h') ((void (*)(void))(masked ^ key))();
}`, []string{"a", "h"}, func(s stepped) bool {
		route := s.focus.Route(0, 0)
		return len(route) > 0 && !slices.ContainsFunc(route, func(h distance.Hop) bool { return h.Guessed })
	}},

	{"deferred-snapshot", "", `
void test(void) {}
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
	for (int i = 0; i < 5000; i++) sink = i;
	if (size > 1 && data[1] == 'x')
		sink = 1; // SITE
	return 0;
}`, []string{"ab"}, func(s stepped) bool { return s.entryOf("ab").Peak < 100 && s.feed("ax") && isReached(s) }},

	{"near-access", "", `
void test(void) {
	int *table = calloc(6, sizeof *table);
	sink = table[in[0]]; // SITE
}`, []string{"\x00"}, func(s stepped) bool {
		s.feed("\x70")
		return s.hasSaved("\x06")
	}},
}

func TestEachTechniqueHasItsEffect(t *testing.T) {
	testprog.Slow(t)
	for _, e := range slices.Concat(effects, guidedEffects) {
		t.Run(e.technique, func(t *testing.T) {
			_, binary, specs := fixture(t, e.source)
			off := slices.DeleteFunc(strings.Fields(rivals), func(name string) bool { return name == e.technique || name == e.needs })
			config := configure(t, []string{binary}, specs, e.seeds...).without(t, off...)
			if e.technique == "recursion" {
				config.Targets[0].Recurs = true
			}
			if !e.shows(begin(t, config)) {
				t.Error("it does not show with the technique on")
			}
			if e.shows(begin(t, config.without(t, e.technique))) {
				t.Error("it shows with the technique off")
			}
		})
	}
}

func TestEveryTechniqueHasATest(t *testing.T) {
	tested := strings.Fields("invert narrow probe sum xor bisect lift z3 regain") // the solver's own package checks the same of its stages
	// So does the mutator's, and context has a test of its own.
	tested = append(tested, strings.Fields("text locality fragments lines extreme-numbers site-constants context")...)
	tested = append(tested, "custom-mutator") // by the command's own tests
	for _, e := range slices.Concat(effects, guidedEffects) {
		tested = append(tested, e.technique)
	}
	for _, c := range lengthening {
		tested = append(tested, strings.Fields(c.needs)...)
	}
	for _, o := range obstacles {
		tested = append(tested, strings.Fields(o.needs)...)
	}
	if set, err := technique.Parse(tested); err != nil || set != technique.Optional() {
		t.Errorf("no test needs %v: %v", technique.Optional()&^set, err)
	}
}
