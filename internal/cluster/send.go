package cluster

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"symfuzz/internal/store"
)

// The headers that say who found an input, and its id in that worker's folder.
const (
	workerHeader = "Symfuzz-Worker"
	idHeader     = "Symfuzz-Id"
)

// outbox lists all that the campaign has saved. The inputs stay in the folder, so an outage costs no memory.
type outbox struct {
	grown chan struct{}

	mu      sync.Mutex
	letters []*letter
}

type letter struct {
	item    store.Item
	subject string // empty until the input has been read
}

func newOutbox() *outbox { return &outbox{grown: make(chan struct{}, 1)} }

func (o *outbox) add(item store.Item) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.letters = append(o.letters, &letter{item: item})
	select {
	case o.grown <- struct{}{}:
	default:
	}
}

func (o *outbox) after(count int) []*letter {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.letters[count:]
}

func (s *session) keepSending(ctx context.Context) error {
	for {
		if err := s.sendSaved(ctx); err != nil {
			return err
		}
		select {
		case <-s.worker.outbox.grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) sendSaved(ctx context.Context) error {
	for _, l := range s.worker.outbox.after(s.sent) {
		if err := s.send(ctx, l); err != nil {
			return err
		}
		s.sent++
	}
	return nil
}

// send publishes an input, unless the server has it.
func (s *session) send(ctx context.Context, l *letter) error {
	if s.stored.has(l.subject) {
		return nil
	}
	input, err := s.worker.store.Load(l.item)
	if err != nil {
		s.link.Note(fmt.Sprintf("an input is not shared: %v", err))
		return nil
	}
	ch, name := corpusChannel, digest(input)
	if filepath.Dir(l.item.Name) == string(store.Crashes) {
		ch = findingsChannel
	}
	l.subject = s.address.subject(ch, name)
	s.worker.had.add(l.subject)
	if s.stored.has(l.subject) {
		return nil
	}
	payload, err := s.pack(ctx, name, compress(input))
	// The job goes first, so that an entry on the server proves that its job was queued.
	if err == nil && ch == corpusChannel {
		_, err = s.js.Publish(ctx, s.address.subject(jobsChannel, name), payload, jetstream.WithMsgID(name))
	}
	if err == nil {
		err = s.publishOnce(ctx, &nats.Msg{Subject: l.subject, Data: payload, Header: nats.Header{
			workerHeader: {s.worker.name}, idHeader: {strconv.Itoa(l.item.ID)},
		}})
	}
	return err
}

// publishOnce has the server drop the message if another worker was quicker with the same input.
func (s *session) publishOnce(ctx context.Context, msg *nats.Msg) error {
	_, err := s.js.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(0))
	if err == nil || hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		s.stored.add(msg.Subject)
		return nil
	}
	return err
}
