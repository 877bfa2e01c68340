package stage

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"symfuzz/internal/budget"
	"symfuzz/internal/corpus"
	"symfuzz/internal/distance"
	"symfuzz/internal/fuzz"
	"symfuzz/internal/store"
	"symfuzz/internal/technique"
)

var deep = technique.New("deep")

const (
	// The default checks may cost a tenth of the runs, and the optional ones three tenths. These shares leave room for the cheap checks.
	deepShare, eagerDeepShare = 0.04, 0.15
	// deepDelay is the work before the machine is started, unless there is a reason for it. Most targets that are reached fall sooner.
	deepDelay = 500 * time.Millisecond
	// deepSlowdown is about how many plain runs a Deep one costs.
	deepSlowdown = 30
	// A run starts once it would take no more than leastDeepLoan, or one part in deepLoanShare of the work so far.
	leastDeepLoan, deepLoanShare = 50 * time.Millisecond, 10
	// lastDeepWork is what an ended campaign spends on the inputs that still wait: too short to notice.
	lastDeepWork = 200 * time.Millisecond
	// maxUnkept and maxUnkeptBytes bound the waiting inputs that the corpus does not hold.
	maxUnkept, maxUnkeptBytes = 1 << 12, 64 << 20
	// maxSamples is more than the runs that a turn of havoc pays for. One sample in otherSamplePeriod need not reach a target.
	maxSamples, otherSamplePeriod = 16, 4
)

// deepInput waits for its run.
type deepInput struct {
	input      []byte
	from       store.Provenance
	parent     *corpus.Entry
	by         technique.Set
	cost       time.Duration // on the Fast machine
	kept       bool
	remoteness float64 // within a queue, the least goes first
}

func (in *deepInput) set(x *fuzz.Executor, run *fuzz.Run) {
	*in = deepInput{input: append(in.input[:0], run.Input...), from: x.Source, parent: run.Parent, by: run.By, cost: run.Cost}
}

// The queues, in the order in which they are served.
const (
	suspectQueue  = iota // mutants that may have left a variable at a target
	reachingQueue        // kept inputs that reach a target
	givenQueue           // seeds, and the solver's answers
	keptQueue
	queueCount
)

// Deep gives inputs one more run, on a machine that sees the errors that the Fast one cannot. As in
// QMSan, that is only for a few: kept inputs, seeds and answers, and then samples of the mutants.
type Deep struct {
	// Eager says that the user has asked for errors that only this stage sees.
	Eager bool
	// Leaks are checked. An Exact machine sees those too, and runs far more samples for its work.
	Leaks bool
	// Unbudgeted makes every input run at once, for a campaign that only solves.
	Unbudgeted bool
	// Focus, unless it is nil, orders the inputs that reach a target.
	Focus *distance.Focus

	mu                  sync.Mutex
	queues              [queueCount][]deepInput
	unkept, unkeptBytes int
}

// Screen runs an input on a Deep or an Exact machine, adds the work to its executor's, hands any errors
// to triage, and reports whether there were some. It fills in the run's result.
type Screen func(ctx context.Context, run *fuzz.Run, deep bool) (erred bool)

// DeepWorker is one worker's part in the stage.
type DeepWorker struct {
	*Deep
	x        *fuzz.Executor
	screen   Screen
	seesMore bool // a Deep machine does, in the code that has been loaded

	reaching, others samples
	drawn            int
	sampleWork       map[bool]time.Duration // by whether it was on the Deep machine
}

// samples is a stack of inputs whose storage is used again, so that taking one costs no allocation.
type samples struct {
	inputs [maxSamples]deepInput
	count  int
}

func (s *samples) push(x *fuzz.Executor, run *fuzz.Run) {
	if s.count < maxSamples {
		s.inputs[s.count].set(x, run)
		s.count++
	}
}

// pop returns nil if there is none. The input is valid until the next push.
func (s *samples) pop() *deepInput {
	if s.count == 0 {
		return nil
	}
	s.count--
	return &s.inputs[s.count]
}

// NewWorker returns a worker that takes its inputs from an executor.
func (d *Deep) NewWorker(x *fuzz.Executor, screen Screen) *DeepWorker {
	return &DeepWorker{Deep: d, x: x, screen: screen, sampleWork: map[bool]time.Duration{}}
}

func (w *DeepWorker) isOn() bool { return (w.seesMore || w.Leaks) && w.x.Counters.Enabled(deep) }

// Observe is told of each run that ends, and of its entry if it is kept.
func (w *DeepWorker) Observe(run *fuzz.Run, kept *corpus.Entry) {
	if !w.seesMore && (kept != nil || w.drawn == 0) { // a library that is loaded late brings new coverage
		w.seesMore, w.drawn = run.Machine.DeepSeesMore(), max(w.drawn, 1)
	}
	if !w.isOn() {
		return
	}
	reaches := slices.ContainsFunc(run.Progress, func(p corpus.TargetStage) bool { return p.Stage >= len(w.x.Targets[p.Target].Sites) })
	switch origin := w.x.Source.Origin; {
	case kept != nil && reaches:
		w.enqueue(reachingQueue, run, kept)
	case origin == store.Seed || origin == store.Symbolic:
		w.enqueue(givenQueue, run, kept)
	case kept != nil:
		w.enqueue(keptQueue, run, kept)
	case run.Faulty:
	case run.Result.Suspect:
		w.x.Counters.Used(watch, 0)
		w.enqueue(suspectQueue, run, nil)
	case reaches:
		w.reaching.push(w.x, run)
	default:
		w.others.push(w.x, run)
	}
}

func (w *DeepWorker) enqueue(queue int, run *fuzz.Run, kept *corpus.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	in := deepInput{from: w.x.Source, parent: run.Parent, by: run.By, cost: run.Cost, kept: kept != nil}
	switch queue {
	case suspectQueue:
		in.by |= watch
	case reachingQueue:
		in.remoteness = w.remoteness(run, kept)
	}
	switch {
	case kept != nil:
		in.input = kept.Input()
	case queue == suspectQueue && w.unkept >= maxUnkept/2: // they leave room for answers
		return
	case w.unkept < maxUnkept && w.unkeptBytes < maxUnkeptBytes:
		in.input, w.unkept, w.unkeptBytes = slices.Clone(run.Input), w.unkept+1, w.unkeptBytes+len(run.Input)
	default:
		return
	}
	w.queues[queue] = append(w.queues[queue], in)
}

// remoteness puts first an entry that has come to a variable's edge, and then those that run new code nearest to a target.
func (w *DeepWorker) remoteness(run *fuzz.Run, e *corpus.Entry) float64 {
	least := math.Inf(1)
	for _, p := range e.Progress {
		if w.Focus != nil && p.Stage == len(w.x.Targets[p.Target].Sites) {
			least = min(least, w.Focus.Novelty(p.Target, e))
		}
	}
	if run.Result.Suspect {
		return -1
	}
	return least
}

// take returns the first waiting input whose run would cost no more than some work.
func (d *Deep) take(most time.Duration) (in deepInput, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for q, queue := range d.queues {
		i := -1
		for j := range queue {
			if queue[j].cost <= most/deepSlowdown && (i < 0 || queue[j].remoteness < queue[i].remoteness) {
				i = j
			}
		}
		if i >= 0 {
			in, queue[i], d.queues[q] = queue[i], queue[0], queue[1:] // the first may as well wait further back
			if queue[0] = (deepInput{}); !in.kept {
				d.unkept, d.unkeptBytes = d.unkept-1, d.unkeptBytes-len(in.input)
			}
			return in, true
		}
	}
	return in, false
}

// Stage runs one waiting input in each turn, or else a sample.
func (w *DeepWorker) Stage() fuzz.Stage {
	share := budget.Share(deepShare)
	if w.Unbudgeted {
		share = budget.Always
	} else if w.Eager {
		share = eagerDeepShare
	}
	return fuzz.Stage{Technique: deep, Share: share, Run: w.turn}
}

func (w *DeepWorker) turn(ctx context.Context, credit time.Duration) {
	most := max(credit, leastDeepLoan, w.x.TotalWork()/deepLoanShare)
	if w.Unbudgeted {
		most = deepSlowdown * max(w.x.Timeout, time.Hour)
	} else if !w.isOn() || !w.Eager && w.x.TotalWork() < deepDelay {
		return
	}
	if in, ok := w.take(most); ok {
		w.run(ctx, &in, true)
	} else if in := w.sample(); in != nil && in.cost <= most/deepSlowdown {
		before, isDeep := w.x.Work, !w.Leaks || w.seesMore && w.sampleWork[true] < w.sampleWork[false]
		w.run(ctx, in, isDeep)
		w.sampleWork[isDeep] += w.x.Work - before
	}
}

// sample prefers the mutants that reach a target: an error there seldom brings the new coverage that would have them kept.
func (w *DeepWorker) sample() *deepInput {
	if w.drawn++; w.reaching.count == 0 || w.drawn%otherSamplePeriod == 0 && w.others.count > 0 {
		return w.others.pop()
	}
	return w.reaching.pop()
}

func (w *DeepWorker) run(ctx context.Context, in *deepInput, isDeep bool) (erred bool) {
	w.x.Source = in.from
	return w.screen(ctx, &fuzz.Run{Input: in.input, Parent: in.parent, By: in.by | deep}, isDeep)
}

// Drain runs the inputs that wait, as far as that is brief. It returns how many kept ones are left.
func (w *DeepWorker) Drain() (left int) {
	for end := w.x.Work + lastDeepWork; ; {
		before := w.x.Work
		in, ok := w.take(end - before)
		if !ok {
			break
		}
		w.run(context.Background(), &in, true)
		w.x.Counters.Used(deep, w.x.Work-before)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(slices.Concat(w.queues[:]...)) - w.unkept
}
