package cluster

import (
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"symfuzz/internal/campaign"
)

// session is what a worker does and knows during one connection. The first error ends it.
type session struct {
	*connection
	worker  *Worker
	link    campaign.Link
	streams map[channel]jetstream.Stream

	stored    subjects // of the inputs that the server is known to hold
	sent      int      // how much of the outbox has been dealt with
	lastState []byte
	stateSize int // of lastState, compressed
}

// subjects is a set that is safe for concurrent use. An input's subject ends in its digest.
type subjects struct{ set sync.Map }

func (s *subjects) add(subject string) { s.set.Store(subject, nil) }

func (s *subjects) has(subject string) bool {
	_, found := s.set.Load(subject)
	return found
}

func (w *Worker) connect(ctx context.Context) (*session, error) {
	c, err := dial(w.address, "symfuzz "+w.name)
	if err != nil {
		return nil, err
	}
	s := &session{connection: c, worker: w, streams: map[channel]jetstream.Stream{}}
	ctx, cancel := s.whileOpen(ctx)
	defer cancel()
	if err := s.open(ctx); err != nil {
		defer c.close()
		return nil, c.explain(err)
	}
	return s, nil
}

// whileOpen returns a context that ends with the connection, so that no request waits for an answer in vain.
func (s *session) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-s.closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

func (s *session) open(ctx context.Context) (err error) {
	if err := s.openBucket(ctx); err != nil {
		return err
	}
	if err := s.agree(ctx, s.worker.identity); err != nil {
		return err
	}
	for ch, retention := range map[channel]jetstream.RetentionPolicy{
		corpusChannel: jetstream.LimitsPolicy, findingsChannel: jetstream.LimitsPolicy, jobsChannel: jetstream.WorkQueuePolicy,
	} {
		if s.streams[ch], err = s.openStream(ctx, ch, retention); err != nil {
			return err
		}
	}
	return nil
}

// catchUp sends all that the server lacks.
func (s *session) catchUp(ctx context.Context) error {
	for ch := range s.worker.cursors {
		info, err := s.streams[ch].Info(ctx, jetstream.WithSubjectFilter(s.address.subject(ch, "*")))
		if err != nil {
			return err
		}
		for subject := range info.State.Subjects {
			s.stored.add(subject)
		}
	}
	if err := s.sendState(ctx); err != nil {
		return err
	}
	return s.sendSaved(ctx)
}

func (s *session) run(ctx context.Context) error {
	ctx, cancel := s.whileOpen(ctx)
	defer cancel()
	answer := func(ping *nats.Msg) { _ = ping.Respond(nil) } // if that fails, the worker is rightly taken for gone
	if _, err := s.nats.Subscribe(s.address.pingSubject(s.worker.name), answer); err != nil {
		return err
	}
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	if s.worker.offline.Swap(false) {
		s.link.Note(fmt.Sprintf("back in touch with %s since %s", s.address, timeOfDay()))
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return s.keepSending(ctx) })
	tasks.Go(func() error { return s.keepSendingState(ctx) })
	for ch, at := range s.worker.cursors {
		tasks.Go(func() error { return s.receive(ctx, ch, at) })
	}
	if s.link.Jobs() != nil {
		tasks.Go(func() error { return s.serveJobs(ctx) })
	}
	return tasks.Wait()
}
