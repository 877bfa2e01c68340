package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"symfuzz/internal/campaign"
	"symfuzz/internal/mutate"
)

// importBatch bounds the inputs that wait in memory, and how long importing keeps a core from fuzzing.
const importBatch = 64

// cursor is the last message of a stream whose input has been run.
type cursor struct {
	sequence uint64
	subject  string
}

// receive has the campaign run a stream's inputs, in order.
func (s *session) receive(ctx context.Context, ch channel, at *cursor) error {
	if err := s.checkCursor(ctx, ch, at); err != nil {
		return err
	}
	consumer, err := s.streams[ch].OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: at.sequence + 1, MaxResetAttempts: 1,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(importBatch / 2))
	if err != nil {
		return err
	}
	defer messages.Stop()

	arrived := make(chan jetstream.Msg, importBatch-1)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return forward(ctx, messages, arrived) })
	tasks.Go(func() error {
		for {
			select {
			case first := <-arrived:
				batch := []jetstream.Msg{first}
				for range len(arrived) {
					batch = append(batch, <-arrived)
				}
				if err := s.importAll(ctx, ch, batch, at); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return tasks.Wait()
}

// checkCursor goes back to the start of a stream that has lost messages, since their numbers are used again.
func (s *session) checkCursor(ctx context.Context, ch channel, at *cursor) error {
	if at.sequence == 0 {
		return nil
	}
	msg, err := s.streams[ch].GetMsg(ctx, at.sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && msg.Subject != at.subject {
		*at = cursor{}
		return nil
	}
	return err
}

func forward(ctx context.Context, messages jetstream.MessagesContext, to chan<- jetstream.Msg) error {
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		select {
		case to <- msg:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) importAll(ctx context.Context, ch channel, batch []jetstream.Msg, at *cursor) error {
	var imports []campaign.Import
	for _, msg := range batch {
		s.stored.add(msg.Subject())
		if s.worker.had.has(msg.Subject()) {
			continue
		}
		input, err := s.inputOf(ctx, msg)
		if errors.Is(err, errDamaged) {
			continue
		} else if err != nil {
			return err
		}
		id, _ := strconv.ParseUint(msg.Headers().Get(idHeader), 10, 31) // it only labels the file
		imports = append(imports, campaign.Import{Input: input, Peer: msg.Headers().Get(workerHeader), ID: int(id), Crash: ch == findingsChannel})
	}
	if len(imports) > 0 {
		if err := s.link.Import(ctx, imports...); err != nil {
			return err
		}
	}
	for _, msg := range batch {
		s.worker.had.add(msg.Subject())
	}
	last := batch[len(batch)-1]
	about, err := last.Metadata()
	if err == nil {
		*at = cursor{about.Sequence.Stream, last.Subject()}
	}
	return err
}

// inputOf unpacks the input of an entry, a finding or a job. It tells the user of a damaged one.
func (s *session) inputOf(ctx context.Context, msg jetstream.Msg) ([]byte, error) {
	name := msg.Subject()[strings.LastIndexByte(msg.Subject(), '.')+1:]
	input, err := s.unpack(ctx, name, msg.Data(), mutate.MaxInputSize)
	if errors.Is(err, errDamaged) {
		s.link.Note(fmt.Sprintf("a message in %s is skipped, since %v", s.address, err))
	}
	return input, err
}
