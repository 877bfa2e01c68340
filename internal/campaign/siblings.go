package campaign

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"symfuzz/internal/mutate"
	"symfuzz/internal/store"
)

const (
	// The output folder is looked at every siblingPeriod, or so seldom that listing it takes one part in listingShare of a core.
	siblingPeriod = time.Second
	listingShare  = 200
	// siblingBatch is how many inputs are held in memory, and run between two turns of a worker.
	siblingBatch = 64
)

// siblings is the Peer for the other fuzzers in the output folder, such as AFL++.
type siblings struct{ folder *store.Siblings }

// Siblings returns a Peer that imports what the other fuzzers in the store's output folder find.
func Siblings(s *store.Store) Peer { return siblings{s.Siblings()} }

// Saved has nothing to do, since siblings read the queue for themselves.
func (siblings) Saved(store.Item) {}

func (s siblings) Exchange(ctx context.Context, link Link) error {
	for {
		start := time.Now()
		offers := s.folder.Offers()
		pause := max(siblingPeriod, time.Since(start)*listingShare)
		for batch := range slices.Chunk(offers, siblingBatch) {
			if link.Import(ctx, readOffers(batch, link)...) != nil {
				return nil // the campaign is over
			}
			if err := s.folder.Pass(batch); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(pause, time.Minute)):
		}
	}
}

func readOffers(offers []store.Offer, link Link) (imports []Import) {
	for _, offer := range offers {
		input, err := offer.Read(mutate.MaxInputSize)
		if err == nil {
			imports = append(imports, Import{Input: input, Peer: offer.Sibling, ID: offer.ID, Crash: offer.Shelf == store.Crashes})
		} else if errors.Is(err, fs.ErrPermission) {
			link.Note("the inputs of " + offer.Sibling + " are not readable, and are not imported; run both fuzzers as one user")
		}
	}
	return imports
}
