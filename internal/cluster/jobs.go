package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"symfuzz/internal/campaign"
)

const (
	// solversConsumer is shared by all workers, so that each job goes to one of them.
	solversConsumer = "solvers"
	// A job goes to another worker when its own has been silent for leaseTime, which is three renewals.
	leaseTime, renewalPeriod = 6 * time.Second, 2 * time.Second
	// maxAttempts keeps a job that kills its solver from going round for ever.
	maxAttempts = 10
	// maxSolvers is how many may wait for a job at once. The server's default is 512.
	maxSolvers = 1 << 16
)

// leases holds the jobs that a worker has taken, and not yet reported as done.
type leases struct {
	finished chan struct{} // signals that done has grown

	mu   sync.Mutex
	open map[jetstream.Msg]bool
	done []jetstream.Msg
}

// serveJobs feeds the solver from the work queue. When it ends, it hands back what is unfinished.
func (s *session) serveJobs(ctx context.Context) error {
	consumer, err := s.streams[jobsChannel].Consumer(ctx, solversConsumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = s.streams[jobsChannel].CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: solversConsumer, AckPolicy: jetstream.AckExplicitPolicy, AckWait: leaseTime, MaxDeliver: maxAttempts,
			MaxAckPending: -1, MaxWaiting: maxSolvers,
		})
	}
	if err != nil {
		return err
	}
	held := &leases{finished: make(chan struct{}, 1), open: map[jetstream.Msg]bool{}}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return held.maintain(ctx) })
	tasks.Go(func() error {
		for ctx.Err() == nil {
			if err := s.takeJob(ctx, consumer, held); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	// The server hands on the jobs of a connection that has failed, too, once their leases run out.
	return cmp.Or(tasks.Wait(), held.acknowledge(), held.tellAll(jetstream.Msg.Nak))
}

// takeJob asks for one job only, and waits until the solver has room for it. So a busy worker hoards none.
func (s *session) takeJob(ctx context.Context, consumer jetstream.Consumer, held *leases) error {
	waiting, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := consumer.Next(jetstream.FetchContext(waiting))
	if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	done := held.add(msg)
	input, err := s.inputOf(ctx, msg)
	if errors.Is(err, errDamaged) {
		done()
		return nil
	} else if err != nil {
		return err
	}
	select {
	case s.link.Jobs() <- campaign.Job{Input: input, Done: done}:
	case <-ctx.Done():
	}
	return nil
}

// add starts a lease. The function that ends it leaves the network to maintain, since the solver calls it.
func (l *leases) add(job jetstream.Msg) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[job] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, job)
		l.done = append(l.done, job)
		select {
		case l.finished <- struct{}{}:
		default:
		}
	}
}

// maintain renews the open leases, and reports the jobs that are done.
func (l *leases) maintain(ctx context.Context) (err error) {
	renewal := time.NewTicker(renewalPeriod)
	defer renewal.Stop()
	for err == nil {
		select {
		case <-renewal.C:
			err = l.tellAll(jetstream.Msg.InProgress)
		case <-l.finished:
			err = l.acknowledge()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (l *leases) acknowledge() error {
	l.mu.Lock()
	jobs := l.done
	l.done = nil
	l.mu.Unlock()
	return tell(jobs, jetstream.Msg.Ack)
}

func (l *leases) tellAll(verdict func(jetstream.Msg) error) error {
	l.mu.Lock()
	jobs := slices.Collect(maps.Keys(l.open))
	l.mu.Unlock()
	return tell(jobs, verdict)
}

func tell(jobs []jetstream.Msg, verdict func(jetstream.Msg) error) error {
	for _, job := range jobs {
		if err := verdict(job); err != nil {
			return err
		}
	}
	return nil
}
