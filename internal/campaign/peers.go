package campaign

import (
	"context"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/store"
	"symfuzz/internal/technique"
)

// Peer connects a campaign to fuzzers outside its process.
type Peer interface {
	// Exchange trades inputs through the link until ctx ends, which is after the campaign has saved
	// its last finding and written its last state. An error ends the campaign.
	Exchange(ctx context.Context, link Link) error
	// Saved is told of each corpus entry and finding that is in the folder, those of earlier campaigns too,
	// and again when a finding gets a better input. Any worker may call it, so it must not block.
	Saved(item store.Item)
}

// Link is a peer's way into the campaign. It is safe for concurrent use.
type Link interface {
	// Import has a worker run the inputs, and keep those that show something new there.
	// It returns when they have all run, or with ctx's error.
	Import(ctx context.Context, inputs ...Import) error
	// Jobs is where the solver takes jobs from, a few at a time. It is nil if there is no solver.
	Jobs() chan<- Job
	// Note tells the user something, once.
	Note(text string)
}

// Import is an input from outside. Nothing that is said about it is trusted.
type Import struct {
	Input []byte
	Peer  string // the name of the fuzzer that found it
	ID    int    // its id there
	Crash bool   // it is said to show an error, and so is examined even if that looks like a known one
}

// importBatch is the inputs of one call of Import. The worker closes done once they have all run.
type importBatch struct {
	inputs []Import
	done   chan struct{}
}

// link implements Link.
type link struct{ *campaign }

// startPeers returns a function that ends the exchanges, and waits for them.
func (c *campaign) startPeers() (end func()) {
	c.imports = make(chan importBatch)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, peer := range c.Peers {
		running.Go(func() {
			if err := peer.Exchange(ctx, link{c}); err != nil {
				c.Fail(err)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (c *campaign) share(item store.Item) {
	for _, peer := range c.Peers {
		peer.Saved(item)
	}
}

func (l link) Import(ctx context.Context, inputs ...Import) error {
	batch := importBatch{slices.Clone(inputs), make(chan struct{})}
	select {
	case l.imports <- batch:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-batch.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

var importing = technique.Required("import")

// importStage runs a batch of imports, if one is waiting.
func (w *worker) importStage() fuzz.Stage {
	return fuzz.Stage{Technique: importing, Share: budget.Always, Run: func(ctx context.Context, _ time.Duration) {
		select {
		case batch := <-w.imports:
			for _, in := range batch.inputs {
				input := in.Input[:min(len(in.Input), w.maxLength())]
				w.executor.Source = store.Provenance{Origin: store.Import, Peer: in.Peer, Parent: in.ID}
				if w.executor.Try(input, 0); ctx.Err() != nil {
					return
				} else if in.Crash {
					w.triage.Submit(input, w.provenance(&fuzz.Run{}), importing)
				}
			}
			w.triage.DoUrgent()
			close(batch.done)
		default:
		}
	}}
}
