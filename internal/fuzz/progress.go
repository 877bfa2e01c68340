package fuzz

import (
	"slices"

	"symfuzz/internal/corpus"
	"symfuzz/internal/finding"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// hiddenErrors gives a target one more stage than it has sites: an error there that an earlier
// error hides. Such a run exposes nothing, but a mutant without the earlier error would.
var hiddenErrors = technique.New("hidden-errors")

// progress returns how far a run got with each target.
func (x *Executor) progress(result *vm.Result) corpus.Progress {
	progress := x.run.Progress[:0]
	for target, stage := range result.Stages {
		if stage == 0 {
			continue
		}
		if stage == len(x.Targets[target].Sites) && len(result.Errors) > 1 && x.Counters.Enabled(hiddenErrors) && x.isHidden(target, result.Errors) {
			x.Counters.Used(hiddenErrors, 0)
			stage++
		}
		progress = append(progress, corpus.TargetStage{Target: target, Stage: stage})
	}
	return progress
}

func (x *Executor) isHidden(target int, errors []vm.Error) bool {
	for i := range errors {
		signature := finding.Signature(&errors[i])
		if _, known := x.targetsAt[signature]; !known {
			x.targetsAt[signature] = finding.TargetsAt(&errors[i], x.Targets)
		}
		if slices.Contains(x.targetsAt[signature], target) {
			return i > 0
		}
	}
	return false
}
