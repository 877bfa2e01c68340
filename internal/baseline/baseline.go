// Package baseline tells the errors that a change has brought from those that the build before it has too.
package baseline

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/campaign"
	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/store"
	"symfuzz/internal/target"
	"symfuzz/internal/triage"
	"symfuzz/internal/verdict"
)

const (
	// A search of the old build takes as long as the campaign has run, or one part in searchShare of its whole time, within these bounds.
	// Once a finding is new the job fails anyway, so each such verdict halves the time, down to the least.
	searchShare, shortestFirstSearch, longestSearch, leastSearch = 10, 4 * time.Second, time.Minute, time.Second
	// mostSeeds keeps loading a large corpus from using up a search's time.
	mostSeeds = 2000
)

// Baseline is a campaign.Baseline. It is safe for concurrent use.
type Baseline struct {
	ctx    context.Context
	config campaign.Config // of the new build
	old    finding.Command

	mu       sync.Mutex
	builds   target.Builds
	examiner *triage.Examiner
	verdicts map[string]store.Novelty // by place
	failed   int                      // the searches that have found nothing
}

// New starts the old build, whose command differs from the campaign's only in the program. Cancelling ctx ends a search.
func New(ctx context.Context, config campaign.Config, old finding.Command) (*Baseline, error) {
	b := &Baseline{
		ctx: ctx, config: config, old: old, builds: target.Compare(config.Command.Program, old.Program), verdicts: map[string]store.Novelty{},
	}
	if !old.Program.Main.HasDebugInfo() {
		config.Listener.Note("the baseline has no debug information, so places are compared by their functions alone; build it with -g")
	}
	var err error
	if b.examiner, err = b.newExaminer(old); err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	return b, nil
}

func (b *Baseline) newExaminer(command finding.Command) (*triage.Examiner, error) {
	return triage.NewExaminer(command.Machine(b.config.Store.CurrentInput()), nil)
}

// Close releases the machines.
func (b *Baseline) Close() { b.examiner.Close() }

// Judge implements campaign.Baseline. A place that has once shown as existing stays so, and one that has been searched in vain is only replayed.
func (b *Baseline) Judge(f *finding.Finding, input []byte, note func(string)) store.Novelty {
	b.mu.Lock()
	defer b.mu.Unlock()
	place := f.Place()
	switch known := b.verdicts[place]; {
	case known == store.Existing:
	case b.replays(f, input), known == "" && b.search(f, input, note):
		b.verdicts[place] = store.Existing
	case known == "":
		b.verdicts[place], b.failed = store.New, b.failed+1
	}
	return b.verdicts[place]
}

func (b *Baseline) replays(f *finding.Finding, input []byte) bool {
	findings, _ := b.examiner.Examine(input)
	return slices.ContainsFunc(findings, func(old *finding.Finding) bool { return b.isAtSamePlace(f, old) || b.hasMoved(f, old) })
}

// search runs a short campaign on the old build, since the finding's own input may need what the change has added.
func (b *Baseline) search(f *finding.Finding, input []byte, note func(string)) (found bool) {
	culprit := f.Culprit()
	aim, ok := b.builds.Target(b.builds.Counterpart(culprit.At.Module, culprit.Frame), string(f.Kind))
	if !ok {
		return false
	}
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	config := campaign.Config{
		Command: b.old, Targets: []target.Target{aim}, Dictionary: b.config.Dictionary, MaxLength: b.config.MaxLength, Terse: true,
		Disabled: b.config.Disabled &^ stage.Mutations, Schedule: schedule.Auto, Workers: 1, Seed: b.config.Seed,
		Until: campaign.UntilTime, Start: time.Now(), Duration: b.patience(),
		Listener: watcher(func(old *finding.Finding) {
			if b.isAtSamePlace(f, old) {
				found = true
				cancel()
			}
		}),
	}
	config.Seeds = append([]store.SeedFile{{Data: input}}, b.latestInputs()...)
	switch err := runApart(ctx, config); {
	case found:
	case err != nil:
		note(fmt.Sprintf("the baseline cannot be searched, so a %s counts as new: %v", f.Kind, err))
	case b.ctx.Err() != nil:
		note(fmt.Sprintf("the search of the baseline was interrupted, so a %s counts as new; resuming searches again", f.Kind))
	}
	return found
}

func (b *Baseline) patience() time.Duration {
	first := min(max(time.Since(b.config.Start), b.config.Duration/searchShare, shortestFirstSearch), longestSearch)
	return max(first>>b.failed, leastSearch)
}

// latestInputs returns the end of the campaign's queue, the latest first.
func (b *Baseline) latestInputs() (seeds []store.SeedFile) {
	items, _ := b.config.Store.List(store.Queue) // the search can do without
	for _, item := range slices.Backward(items[max(len(items)-mostSeeds, 0):]) {
		if data, err := b.config.Store.Load(item); err == nil {
			seeds = append(seeds, store.SeedFile{Data: data})
		}
	}
	return seeds
}

// runApart carries out a campaign in a folder that is then removed.
func runApart(ctx context.Context, config campaign.Config) error {
	folder, err := os.MkdirTemp("", "symfuzz-baseline-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if config.Store, err = store.Open(folder, "baseline"); err != nil {
		return err
	}
	defer config.Store.Close()
	_, err = campaign.Run(ctx, config)
	return err
}

// watcher is a campaign.Listener that hears only of findings.
type watcher func(*finding.Finding)

func (w watcher) Found(found triage.Found, _ time.Duration) { w(found.Finding) }
func (watcher) Note(string)                                 {}
func (watcher) Reached(verdict.TargetState)                 {}
func (watcher) Progress(campaign.Status)                    {}
