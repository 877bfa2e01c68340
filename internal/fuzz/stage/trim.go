package stage

import (
	"context"
	"time"

	"symfuzz/internal/fuzz"
	"symfuzz/internal/fuzz/feedback"
	"symfuzz/internal/fuzz/schedule"
	"symfuzz/internal/mutate"
	"symfuzz/internal/technique"
)

var trimming = technique.New("trim")

const (
	// trimShare is small, since trimming gains nothing on formats with length fields. One input gets trimWork at most.
	trimShare, trimWork = 0.05, 50 * time.Millisecond
	// The passes cut an input into firstBlocks, and at last into lastBlocks, which takes about twice that many runs in all.
	firstBlocks, lastBlocks = 4, 64
	// smallestBlock is AFL's.
	smallestBlock = 4
)

// Trim removes the blocks of a favoured seed that its run does not depend on. The shorter
// an input is, the likelier a mutation is to hit a byte that matters.
func Trim(x *fuzz.Executor, scheduler *schedule.Scheduler) fuzz.Stage {
	return fuzz.Stage{Technique: trimming, Share: trimShare, Run: func(ctx context.Context, _ time.Duration) {
		seed := scheduler.Draw(x.Rand)
		if !seed.Favoured.Load() || seed.Trimmed.Swap(true) {
			return
		}
		subject, end := seed.Subject(), x.Work+trimWork
		input := subject.Data
		original := feedback.Fingerprint(x.Mutant(input, seed.Entry, 0))
		for size := len(input) / firstBlocks; size >= max(smallestBlock, len(input)/lastBlocks); size /= 2 {
			for at := len(input) - size; at >= 0 && x.Work < end && ctx.Err() == nil; at -= size {
				if shorter := subject.Without(mutate.Span{Start: at, End: at + size}); feedback.Fingerprint(x.Mutant(shorter.Data, seed.Entry, 0)) == original {
					subject, input = shorter, shorter.Data
				}
			}
		}
		seed.SetSubject(subject)
	}}
}
