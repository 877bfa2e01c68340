package campaign

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
	"symfuzz/internal/vm"
)

// blankSeed is the input to start from when there is none. It is long enough to get past a check for a header's size.
var blankSeed = store.SeedFile{Path: "blank", Data: make([]byte, 64)}

// resumeFindings takes up the crashes of an earlier campaign in the same folder, and its inputs that ran past a limit.
func (w *worker) resumeFindings() error {
	defer func() { w.resumed = nil }()
	hangsWereChecked := slices.Contains(w.Store.Previous().Checks, vm.CheckHangs.String())
	for _, shelf := range []store.Shelf{store.Crashes, store.Hangs, store.OutOfMemory} {
		items, err := w.Store.List(shelf)
		if err != nil {
			return err
		}
		for _, item := range items {
			input, err := w.Store.Load(item)
			if err != nil {
				return err
			}
			switch w.resumed = &item; shelf {
			case store.Crashes:
				w.resumeClock(item)
				w.triage.Adopt(item, input)
			case store.Hangs:
				if w.hung(item); !hangsWereChecked {
					w.triage.SubmitHang(input, item.Provenance, 0)
				}
			default:
				w.ranOutOfMemory()
				w.executor.RecallOutOfMemory(input)
			}
		}
	}
	return nil
}

// loadCorpus runs the folder's queue, and then the seeds that are not in it.
func (w *worker) loadCorpus(ctx context.Context) error {
	if err := w.loadInputs(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	w.scheduler.Update(w.executor.Counters)
	w.loading.execs.Store(w.execs())
	w.resuming.Store(false)
	if w.checkGoal(); w.Until == UntilLoaded {
		w.stop(Unchanged)
	}
	return nil
}

func (w *worker) loadInputs(ctx context.Context) error {
	known, err := w.loadQueue(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	// Of seeds that do the same, the shortest is kept.
	dropped := 0
	for _, seed := range slices.SortedStableFunc(slices.Values(w.Seeds), func(a, b store.SeedFile) int { return cmp.Compare(len(a.Data), len(b.Data)) }) {
		if longest := w.maxLength(); len(seed.Data) > longest {
			seed.Data = seed.Data[:longest]
			w.Note(fmt.Sprintf("of longer seeds, only the first %d bytes are used", longest))
		} else if seed.Truncated {
			w.Note(fmt.Sprintf("only the first %d MiB of the seed %s is used", mutate.MaxInputSize>>20, seed.Path))
		}
		if len(known) > 0 && known[sha256.Sum256(seed.Data)] {
			w.loading.total.Add(-1)
		} else if kept := w.addSeed(seed); ctx.Err() != nil {
			return nil
		} else if w.loading.run.Add(1); !kept {
			dropped++
		}
	}
	if dropped > 0 && len(w.state.Corpus.Entries()) > 0 {
		w.Note(fmt.Sprintf("seeds that add nothing to the others are not kept: %d of %d", dropped, len(w.Seeds)))
	}
	if ctx.Err() != nil || len(w.state.Corpus.Entries()) > 0 {
		return nil
	}
	if w.Fuzzes() {
		w.Note("there is no seed to start from; a small, valid input given with -i finds bugs far sooner")
		if w.addSeed(blankSeed) || ctx.Err() != nil {
			return nil
		}
	}
	if w.triage.Drain(); len(w.snapshot().Findings) > 0 { // those are an answer, and no failure
		w.stop(NoSeedEnds)
		return nil
	}
	return errors.New("the program does not finish on any input tried; `symfuzz replay` shows what it does, and -t raises the time limit")
}

func (w *worker) addSeed(seed store.SeedFile) (kept bool) {
	w.executor.Source = store.Provenance{Origin: store.Seed, SeedName: filepath.Base(seed.Path)}
	defer w.triage.DoUrgent()
	return w.executor.Seed(seed.Data, !w.Fuzzes() || len(w.state.Corpus.Entries()) == 0)
}

// loadQueue returns the hashes of the inputs that it loaded.
func (w *worker) loadQueue(ctx context.Context) (map[[sha256.Size]byte]bool, error) {
	items, err := w.Store.List(store.Queue)
	if err != nil {
		return nil, err
	}
	w.loading.total.Store(int64(len(items) + len(w.Seeds)))
	if w.Store.LostSummary() {
		w.Note("summary.json was damaged or missing, and is rebuilt from the inputs")
	}
	if len(items) > 0 {
		w.Note(fmt.Sprintf("resuming the campaign in %s", w.Store.Dir()))
		w.resumeClock(items[len(items)-1])
	}
	defer func() { w.resumed = nil }()
	known := map[[sha256.Size]byte]bool{}
	for _, item := range items {
		input, err := w.Store.Load(item)
		if err != nil || ctx.Err() != nil {
			return nil, err
		}
		known[sha256.Sum256(input)] = true
		w.resumed, w.executor.Source = &item, item.Provenance
		if w.executor.Seed(input, true); ctx.Err() == nil {
			w.loading.run.Add(1)
		}
		w.triage.DoUrgent()
	}
	return known, nil
}
