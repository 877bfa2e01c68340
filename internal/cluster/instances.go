package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"symfuzz/internal/store"
)

// maxSummary leaves room for thousands of findings.
const maxSummary = 64 << 20

// ReadInstances reads the state of every worker that has been in a campaign, in order of name.
// It changes nothing on the server. The notes tell of workers that were passed over.
func ReadInstances(ctx context.Context, address Address) (instances []store.Instance, notes []string, err error) {
	c, err := dial(address, "symfuzz reader")
	if err != nil {
		return nil, nil, err
	}
	defer c.close()
	names, err := c.workerNames(ctx)
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) || err == nil && len(names) == 0 {
		return nil, nil, fmt.Errorf("no worker has been in %s; give the address that `symfuzz fuzz --cluster` was given", address)
	} else if err != nil {
		return nil, nil, c.explain(err)
	}
	for _, name := range names {
		summary, err := c.readState(ctx, name)
		switch {
		case errors.Is(err, errDamaged):
			notes = append(notes, fmt.Sprintf("the state of %s is left out, since %v", name, err))
		case err != nil:
			return nil, notes, c.explain(err)
		default:
			instances = append(instances, store.Instance{Name: name, Summary: summary})
		}
	}
	if len(instances) == 0 {
		return nil, notes, fmt.Errorf("no worker's state in %s can be read", address)
	}
	var pings sync.WaitGroup
	for i := range instances {
		pings.Go(func() { instances[i].Running = c.running(ctx, instances[i].Name) })
	}
	pings.Wait()
	return instances, notes, nil
}

func (c *connection) workerNames(ctx context.Context) (names []string, err error) {
	if c.bucket, err = c.js.KeyValue(ctx, c.address.bucket()); err != nil {
		return nil, err
	}
	if _, err := c.identity(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	keys, err := c.bucket.ListKeys(ctx)
	if err != nil {
		return nil, err
	}
	for key := range keys.Keys() {
		if name, ok := strings.CutPrefix(key, statePrefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), ctx.Err()
}

// readState tries more than once, since a worker may be replacing the parts of a large summary.
func (c *connection) readState(ctx context.Context, worker string) (summary store.Summary, err error) {
	const attempts, pause = 3, 200 * time.Millisecond
	for attempt := 1; ; attempt++ {
		entry, err := c.bucket.Get(ctx, statePrefix+worker)
		if err != nil {
			return summary, err
		}
		text, err := c.unpack(ctx, worker, entry.Value(), maxSummary)
		if errors.Is(err, errDamaged) && attempt < attempts {
			time.Sleep(pause)
			continue
		}
		if err == nil && json.Unmarshal(text, &summary) != nil {
			err = errDamaged
		}
		return summary, err
	}
}
