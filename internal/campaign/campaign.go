// Package campaign wires the parts of the search together, runs the workers, and keeps the output folder up to date.
//
// All that a campaign knows can be rebuilt from its folder, so a caller may restart one that died.
package campaign

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"symfuzz/internal/distance"
	"symfuzz/internal/finding"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/fuzz/stage"
	"symfuzz/internal/mutate"
	"symfuzz/internal/rank"
	"symfuzz/internal/store"
	"symfuzz/internal/supervisor"
	"symfuzz/internal/symex"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/triage"
	"symfuzz/internal/verdict"
	"symfuzz/internal/vm"
)

// Until says when a campaign with targets has done its job.
type Until string

// The conditions for stopping.
const (
	UntilReached Until = "reached"
	UntilExposed Until = "exposed"
	UntilTime    Until = "time"
	// UntilLoaded is for a patch that leaves nothing to search for.
	UntilLoaded Until = "loaded"
)

// Config describes a campaign.
type Config struct {
	Command    finding.Command
	Targets    []target.Target
	Seeds      []store.SeedFile
	Dictionary [][]byte
	MaxLength  int // of an input; 0 means the most that is possible
	// InputFlags are those that say how the program gets its input, for a replay.
	InputFlags       []string
	SuppressionFiles []string
	Baseline         Baseline // or nil
	// Terse spares findings their root causes, where no one will read them.
	Terse    bool
	Store    *store.Store
	Listener Listener
	Confirm  string // a build of the program on which findings are run natively, or ""
	Peers    []Peer
	Engine   *supervisor.Engine // nil if the process has no supervisor

	Disabled technique.Set
	Schedule schedule.Name
	Workers  int
	Seed     uint64
	Until    Until
	Start    time.Time     // when the user started it, so that times include the set-up
	Duration time.Duration // from Start; 0 means no limit
}

// Fuzzes reports whether the campaign mutates inputs, and does not only solve.
func (c Config) Fuzzes() bool { return c.Disabled&stage.Mutations != stage.Mutations }

type campaign struct {
	Config
	*progress
	state         *fuzz.State
	edges         vm.EdgeTable
	focus         *distance.Focus // nil if there is nothing to aim at
	ranking       *rank.Ranking   // nil unless sites are ranked
	scheduler     *schedule.Scheduler
	constants     mutate.Constants
	headroom      *stage.Headroom
	deep          *stage.Deep
	solver        *symex.Engine // nil when it is off
	solverSetting string        // what its saved state holds for
	jobs          *jobs
	triage        *triage.Triage
	survey        *verdict.Survey
	sources       finding.Sources
	workers       []*worker

	loading      loading
	cycles       cycles
	checkingGoal sync.Mutex
	wanted       atomic.Pointer[[]int] // the targets that are still worth effort
	resuming     atomic.Bool           // an earlier campaign's queue has yet to be loaded
	imports      chan importBatch
	stop         context.CancelCauseFunc // with an Ending, or the error that makes going on pointless
	failure      atomic.Pointer[error]
}

// Run carries out a campaign until it has done its job, its time is up, or ctx is cancelled.
// It resumes whatever the store holds.
func Run(ctx context.Context, config Config) (Status, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if config.Duration > 0 {
		timer := time.AfterFunc(time.Until(config.Start.Add(config.Duration)), func() { stop(TimeUp) })
		defer timer.Stop()
	}
	c := newCampaign(config, stop)
	defer c.close()
	if err := c.setUp(ctx); err != nil {
		return Status{}, err
	}
	if c.Engine != nil {
		defer c.Engine.ExpectRuns(c.longestPause())()
	}
	if err := c.workers[0].resumeFindings(); err != nil {
		return Status{}, err
	}
	defer c.startPeers()()
	var running sync.WaitGroup
	running.Go(func() { c.publishRegularly(ctx) })
	if err := c.workers[0].loadCorpus(ctx); err != nil {
		stop(err)
	}
	for _, w := range c.workers {
		running.Go(func() { w.run(ctx) })
	}
	running.Wait()
	return c.finish(context.Cause(ctx))
}

// longestPause is more than a sound campaign spends between two runs: on a query, a native run or a search of the baseline.
func (c *campaign) longestPause() time.Duration {
	const least = 90 * time.Second
	return least + 2*c.patientCommand().Timeout
}

func newCampaign(config Config, stop context.CancelCauseFunc) *campaign {
	c := &campaign{Config: config, progress: newProgress(config), stop: stop, jobs: newJobs()}
	c.resuming.Store(config.Store.Previous().Inputs > 0)
	return c
}

func (c *campaign) finish(cause error) (Status, error) {
	cutShort := errors.Is(cause, TimeUp) || errors.Is(cause, Interrupted) || errors.Is(cause, context.Canceled)
	// Once every target is exposed, the user is waiting for that answer and no other.
	if cutShort || errors.Is(cause, AllReached) {
		if left := c.workers[0].deep.Drain(); left > 0 {
			c.Note(fmt.Sprintf("kept inputs that had no deep run before the campaign ended: %d; `symfuzz replay` gives an input one", left))
		}
	}
	if left := c.workers[0].triage.Drain(); left > 0 {
		c.Note(fmt.Sprintf("further call stacks of places that already have a finding were seen, and not saved: %d", left))
	}
	if cutShort {
		c.noteCutOffRuns()
	}
	status := c.status(true)
	if !cutShort {
		status.Summary.Incomplete = ""
	}
	if ending, ok := errors.AsType[Ending](cause); ok {
		status.Ending = ending
	} else if errors.Is(cause, context.Canceled) {
		status.Ending = Interrupted
	}
	status.Summary.Ending = string(status.Ending)
	err := errors.Join(c.publish(status), c.saveSolverState())
	if status.Ending == "" {
		return status, cause
	} else if failure := c.failure.Load(); failure != nil {
		return status, errors.Join(*failure, err)
	}
	return status, err
}

// Fail ends the campaign with an error, even if it is ending already.
func (c *campaign) Fail(err error) {
	c.failure.CompareAndSwap(nil, &err)
	c.stop(err)
}
