package campaign

import (
	"slices"
	"sync"
	"testing"
	"time"

	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
	"symfuzz/internal/technique"
	"symfuzz/internal/testprog"
)

// fuzzing starts a campaign with no solver on a fixture, aimed at its sites if it has any.
func fuzzing(t *testing.T, source string, seeds ...string) Config {
	t.Helper()
	_, binary, specs := fixture(t, source)
	return configure(t, []string{binary}, specs, seeds...).without(t, "concolic")
}

func (s stepped) saved(shelf store.Shelf) (inputs []string) {
	items, err := s.Store.List(shelf)
	check(s.tb, err)
	for _, item := range items {
		inputs = append(inputs, string(readFile(s.tb, s.Store.Path(item))))
	}
	return inputs
}

func TestLongLoopsAreNotHangs(t *testing.T) {
	testprog.Slow(t)
	s := begin(t, fuzzing(t, `
void test(void) {
	if (in[0] == 'h') for (;;) {}
	if (in[0] == 'l') {
		for (int i = 0; i < 100000; i++) {}
		sink = 1; // SITE
	}
}`, "a"))
	if !s.until(30*time.Second, func() bool { return s.snapshot().Targets[0].Reached && s.snapshot().Hangs > 0 }) {
		t.Fatalf("got to %+v", s.snapshot())
	}
	if hangs := s.saved(store.Hangs); len(hangs) != 1 || hangs[0][0] != 'h' {
		t.Errorf("hangs = %q", hangs)
	}
}

func TestKnownRunsDoNotAllocate(t *testing.T) {
	s := begin(t, fuzzing(t, `void test(void) { static char *p; p = malloc(8); sink = p[8 * (in[0] & 1)] + p[9 * (in[0] & 1)]; }`, "abcdefgh"))
	s.until(100*time.Millisecond, never)
	x, parent, havoc := s.workers[0].executor, s.state.Corpus.Entries()[0], mutate.NewHavoc(new(mutate.NewRand(1, 0)))
	havoc.MaxLength, havoc.Donor = 64, parent.Subject()
	havoc.Take(parent.Subject())
	allocations := testing.AllocsPerRun(1, func() {
		for range 1000 {
			mutant, by := havoc.Mutate()
			x.Mutant(mutant, parent, by)
		}
	})
	if allocations > 100 { // the machine renews its page backups now and then
		t.Errorf("%v allocations in 1000 runs", allocations)
	}
}

// shallowBugs has many suspicious sites, which fall one after another.
const shallowBugs = `
#define BUG(i) if (in[i] == 'A' + i) { char *p = malloc(8); sink = p[in[i + 1] % 16]; sink = 100 / in[i + 2]; free(p); }
void test(void) {
	BUG(0)
	BUG(3)
	BUG(6)
	BUG(9)
	BUG(12)
}`

func TestOneWorkerRepeatsItselfWithNoTarget(t *testing.T) {
	testprog.Slow(t)
	config := fuzzing(t, shallowBugs, "sixteen of bytes")
	first, second := begin(t, config), begin(t, config)
	first.until(time.Second, never)
	second.until(time.Second, func() bool {
		if second.execs()%16 == 0 {
			time.Sleep(time.Millisecond) // as on a busy host
		}
		return false
	})
	if first.rankedSites().Exposed < 2 {
		t.Errorf("too few sites were retired to tell: %+v", first.rankedSites())
	}
	for _, shelf := range []store.Shelf{store.Queue, store.Crashes} {
		if a, b := first.saved(shelf), second.saved(shelf); !slices.Equal(a, b) || first.execs() != second.execs() {
			t.Errorf("%s after %d runs: %q\nand after %d: %q", shelf, first.execs(), a, second.execs(), b)
		}
	}
}

// The workers run side by side here, which is what the race detector needs.
func TestEveryWorkerSolvesAndFuzzes(t *testing.T) {
	testprog.Slow(t)
	_, binary, specs := fixture(t, shallowBugs+`
static void safe(void) {
	char *p = malloc(8);
	sink = p[in[0] & 7]; // SITE
}
static void (*volatile last)(void) = safe;
__attribute__((destructor)) static void finish(void) { if (in[15] & 1) last(); }`)
	for name, specs := range map[string][]string{"no target": nil, "a target": specs} {
		t.Run(name, func(t *testing.T) {
			config := configure(t, []string{binary}, specs, "sixteen of bytes")
			config.Workers = 2
			s := begin(t, config)
			var running sync.WaitGroup
			for _, w := range s.workers {
				running.Go(func() { w.run(s.ctx) })
			}
			for s.state.TotalWork() < time.Minute && (s.status(false).Solver.Workers < 2 || s.state.TotalWork() < 600*time.Millisecond) {
				time.Sleep(10 * time.Millisecond)
			}
			s.stop(Interrupted)
			running.Wait()
			for _, w := range s.workers {
				counts := map[string]technique.Counts{}
				if w.executor.Counters.AddTo(counts); counts["concolic"].Uses == 0 || counts["havoc"].Uses == 0 {
					t.Errorf("worker %d: %+v", w.number, counts)
				}
			}
		})
	}
}

// Saving up for a run of the whole time limit would take sixteen times that.
func TestAStalledCampaignSoonSavesAHang(t *testing.T) {
	testprog.Slow(t)
	config := fuzzing(t, `void test(void) { for (volatile int at = 0; at < 100;) at += in[0]; }`, "a")
	if s := begin(t, config); !s.until(8*config.Command.Timeout, s.hasHang) {
		t.Errorf("no hang after %v of work", s.state.TotalWork())
	}
}
