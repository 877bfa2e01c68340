package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"symfuzz/internal/finding"
	"symfuzz/internal/report"
	"symfuzz/internal/rootcause"
	"symfuzz/internal/triage"
	"symfuzz/internal/vm"
)

// replayAll runs several inputs as a regression test. What the program prints, and its own exit status, do not count.
func (o *replayOptions) replayAll(cmd *cobra.Command, command finding.Command, paths []string) error {
	command.Timeout = cmp.Or(command.Timeout, minimizeTimeout)
	replays := make([]report.Replay, len(paths))
	shared := &regression{cmd: cmd, command: command}
	var next atomic.Int64
	var group errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(paths), maxReplayers) {
		group.Go(func() (err error) {
			r := replayer{regression: shared}
			defer r.close()
			for i := next.Add(1) - 1; i < int64(len(paths)) && err == nil; i = next.Add(1) - 1 {
				replays[i], err = r.replay(paths[i])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if o.json {
		if err := report.ReplayJSON(cmd.OutOrStdout(), replays, &shared.sources); err != nil {
			return err
		}
	} else {
		report.Replays(cmd.ErrOrStderr(), replays)
	}
	for _, status := range []int{exitFinding, exitReplayTrouble, exitPastLimit} {
		if slices.ContainsFunc(replays, func(r report.Replay) bool { return statusOf(r.Outcome()) == status }) {
			return exitStatus(status)
		}
	}
	return nil
}

// maxReplayers keeps the address space that all machines reserve within what a process has.
const maxReplayers = 16

func statusOf(outcome report.Outcome) int {
	return map[report.Outcome]int{
		report.HasFinding: exitFinding, report.TimedOut: exitPastLimit, report.OutOfMemory: exitPastLimit, report.Failed: exitReplayTrouble,
	}[outcome]
}

// regression is what its replayers share.
type regression struct {
	cmd              *cobra.Command
	command          finding.Command
	sources          finding.Sources
	noted, explained sync.Map // by text, and by a finding's place
	noting           sync.Mutex
}

func (r *regression) note(text string) {
	if _, known := r.noted.LoadOrStore(text, true); !known {
		r.noting.Lock()
		defer r.noting.Unlock()
		note(r.cmd, text)
	}
}

// replayer keeps its machines for as long as the inputs have one folder and one extension, which is what programs go by. They all seem to have the first one's name.
type replayer struct {
	*regression
	like     string
	examiner *triage.Examiner
	causes   *rootcause.Analyzer
}

func (r *replayer) close() {
	if r.examiner != nil {
		r.examiner.Close()
		r.causes.Close()
	}
	r.examiner = nil
}

func (r *replayer) replay(path string) (report.Replay, error) {
	input, err := readInputFile(path)
	if err != nil {
		return report.Replay{}, fmt.Errorf("--input: %w", err)
	}
	if like := filepath.Dir(path) + "/" + extensionOf(path); r.examiner == nil || like != r.like && r.command.ChoosesPath() {
		r.close()
		config := r.command.Machine(path)
		config.Notice = r.note
		examiner, err := triage.NewExaminer(config, nil)
		if err != nil {
			return report.Replay{}, err
		}
		r.like, r.examiner, r.causes = like, examiner, rootcause.New(config, &r.sources)
	}
	replay := report.Replay{Input: path}
	if err := checkFits(r.command, input); err != nil {
		replay.End, replay.Failure = vm.Failed, err
		return replay, nil
	}
	if replay.Findings, replay.Ending = r.examiner.Examine(input); !r.examiner.ReadsInput() && replay.Findings == nil {
		return replay, errors.New(ignoresInput(r.command)) // or any input would pass
	}
	for _, f := range replay.Findings {
		if _, known := r.explained.LoadOrStore(f.Place(), true); !known {
			r.causes.Explain(f, input)
			replay.Explained = append(replay.Explained, f)
		}
	}
	return replay, nil
}
