package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"time"
)

const (
	// statePrefix, and then a worker's name, is the key of its summary.
	statePrefix = "worker."
	// stateRate, in bytes a second, spaces out the summaries. With many findings they would outweigh the inputs.
	stateRate = 1000
	// Whatever its size, a summary is looked at this often at most, and at least.
	shortestStateGap, longestStateGap = time.Second, time.Minute
)

func (s *session) keepSendingState(ctx context.Context) error {
	for {
		gap := min(max(time.Duration(s.stateSize)*time.Second/stateRate, shortestStateGap), longestStateGap)
		select {
		case <-time.After(gap):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := s.sendState(ctx); err != nil {
			return err
		}
	}
}

// sendState copies the folder's summary into the bucket, if it has changed.
func (s *session) sendState(ctx context.Context) error {
	text, err := s.worker.store.CurrentSummary()
	if err != nil || bytes.Equal(text, s.lastState) {
		return err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return err
	}
	compressed := compress(compact.Bytes())
	s.lastState, s.stateSize = text, len(compressed)
	payload, err := s.pack(ctx, s.worker.name, compressed)
	if err == nil {
		_, err = s.bucket.Put(ctx, statePrefix+s.worker.name, payload)
	}
	return err
}
