// Package cluster shares a campaign between machines, through a NATS server with JetStream.
//
// Each worker is a whole campaign with its own folder, and the server holds only copies. On every
// connection a worker sends whatever the server lacks, so nothing is lost when either of them dies.
// docs/cluster.md describes the streams and keys.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"time"

	"symfuzz/internal/campaign"
	"symfuzz/internal/store"
)

const (
	// The pause before connecting again doubles from the shortest to the longest, and
	// starts over after a connection that lasted.
	shortestPause, longestPause = 200 * time.Millisecond, 10 * time.Second
	// leaveTimeout bounds the wait for the server when the campaign has ended.
	leaveTimeout = 10 * time.Second
)

// notInName matches what cannot be in a key or in a subject's token.
var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Worker is one process's part in a cluster. It is a campaign.JobQueue.
type Worker struct {
	address  Address
	name     string
	identity identity
	store    *store.Store
	outbox   *outbox
	had      subjects // of the inputs that the campaign has saved or has been given
	cursors  map[channel]*cursor
	offline  atomic.Bool
}

// Join checks that the campaign at an address is the one that config describes, or founds it.
// The server has to be there, unless the folder is resumed: then the check waits until it is.
func Join(ctx context.Context, address Address, config campaign.Config) (*Worker, error) {
	w := &Worker{
		address: address, store: config.Store, outbox: newOutbox(),
		cursors: map[channel]*cursor{corpusChannel: {}, findingsChannel: {}},
	}
	var err error
	if w.name, err = workerName(config.Store.Dir()); err != nil {
		return nil, err
	}
	if w.identity, err = identify(config.Command.Program, config.Targets); err != nil {
		return nil, err
	}
	s, err := w.connect(ctx)
	if errors.Is(err, errUnreachable) && config.Store.Previous().Execs > 0 {
		return w, nil
	} else if err != nil {
		return nil, err
	}
	defer s.close()
	if s.running(ctx, w.name) {
		return nil, fmt.Errorf("%s already has a worker named %s, from the same host name and folder; choose another name with --name", address, w.name)
	}
	return w, nil
}

// workerName is the same whenever a folder is resumed, and differs between the folders of one machine.
func workerName(dir string) (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	name := fmt.Sprintf("%.24s-%.24s-%.6s", host, filepath.Base(dir), digest([]byte(host+dir)))
	return notInName.ReplaceAllString(name, "_"), nil
}

// Name returns what the other workers, and status, call this one.
func (w *Worker) Name() string { return w.name }

// Saved implements campaign.Peer.
func (w *Worker) Saved(item store.Item) { w.outbox.add(item) }

// Queuing implements campaign.JobQueue.
func (w *Worker) Queuing() bool { return !w.offline.Load() }

// Exchange implements campaign.Peer. It outlasts any trouble with the server but a refusal.
func (w *Worker) Exchange(ctx context.Context, link campaign.Link) error {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		start := time.Now()
		err := w.takePart(ctx, link)
		if _, refused := errors.AsType[refusal](err); refused {
			return err
		}
		if ctx.Err() == nil && !w.offline.Swap(true) {
			link.Note(fmt.Sprintf("out of touch with %s since %s (%v); fuzzing goes on, and catches up later", w.address, timeOfDay(), err))
		}
		if time.Since(start) > longestPause {
			pause = shortestPause
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): // so that the workers do not all return at once
		case <-ctx.Done():
			if err := w.leave(link); err != nil {
				link.Note(fmt.Sprintf("the latest results did not reach %s (%v); they are in %s, and resuming sends them", w.address, err, w.store.Dir()))
			}
			return nil
		}
	}
}

// timeOfDay keeps the notes on one outage apart from those on the next.
func timeOfDay() string { return time.Now().Format(time.TimeOnly) }

// takePart trades with the cluster until the connection fails or ctx ends.
func (w *Worker) takePart(ctx context.Context, link campaign.Link) error {
	s, err := w.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	s.link = link
	return s.explain(s.run(ctx))
}

// leave sends what the campaign saved last, which is often the finding that ended it.
func (w *Worker) leave(link campaign.Link) error {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	s, err := w.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	s.link = link
	return s.explain(s.catchUp(ctx))
}
