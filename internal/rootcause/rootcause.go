// Package rootcause tells what the variables held at a finding, and how the input brought it about.
package rootcause

import (
	"slices"
	"sync"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/semantics"
	"symfuzz/internal/timeline"
	"symfuzz/internal/vm"
)

// Analyzer keeps its machines from one finding to the next. It is safe for concurrent use.
type Analyzer struct {
	config   vm.Config
	sources  *finding.Sources
	mu       sync.Mutex
	timeline *timeline.Timeline
	machine  *vm.Machine // the tracer's; nil until it is needed
	tracer   *semantics.Tracer
}

// New takes the configuration of an Exact machine, and starts none yet.
func New(config vm.Config, sources *finding.Sources) *Analyzer {
	config.Stdout, config.Stderr, config.Dialogue, config.Notice, config.Probes = nil, nil, nil, nil, nil
	return &Analyzer{config: config, sources: sources, timeline: timeline.New(config)}
}

// Close releases the machines.
func (a *Analyzer) Close() {
	if a.timeline.Close(); a.machine != nil {
		a.machine.Close()
	}
}

// Explain fills in a finding's cause and the values of its frames, as far as they can be told. It returns about what work that took.
func (a *Analyzer) Explain(f *finding.Finding, input []byte) (work time.Duration) {
	if f.PastTimeLimit {
		return 0 // each run would take the whole time limit
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	f.Stack = slices.Clone(f.Stack)
	return a.readValues(f, input) + a.traceCause(f, input)
}
