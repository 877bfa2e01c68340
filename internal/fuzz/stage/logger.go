package stage

import (
	"errors"
	"time"

	"symfuzz/internal/fuzz"
	"symfuzz/internal/vm"
)

// Logger is a worker's second Fast machine, which logs comparisons. The stages that need them share it.
type Logger struct {
	*fuzz.Executor
	Config vm.Config
	Fail   func(error)

	machine    *vm.Machine // started on first use
	translated uint64      // its work for that, as far as it has been charged
}

// quota says how often a run logs a site.
type quota func(*vm.ComparisonSite) uint16

func logNothing(*vm.ComparisonSite) uint16 { return 0 }

func (l *Logger) isDue() bool { return l.machine != nil || l.CanAffordMachine() }

// with has the executor run its inputs on the machine while work lasts.
func (l *Logger) with(q quota, work func()) {
	if l.machine == nil {
		var err error
		if l.machine, err = vm.New(l.Config); err != nil {
			l.Fail(err)
			return
		}
	}
	if !l.machine.ReadsInput() {
		if l.machine.Result().End != vm.Interrupted {
			l.Fail(errors.New("started once more, the program ended before it read its input; if it starts slowly, raise the limit with -t"))
		}
		return
	}
	l.listen(q)
	l.On(l.machine, work)
	l.Work += time.Duration(l.machine.TranslationCost() - l.translated)
	l.translated = l.machine.TranslationCost()
}

// listen changes what is logged.
func (l *Logger) listen(q quota) {
	const siteWork = 5 * time.Nanosecond
	l.machine.LogComparisons(q)
	l.Work += siteWork * time.Duration(len(l.machine.ComparisonSites()))
}

func (l *Logger) site(c *vm.Comparison) *vm.ComparisonSite {
	return &l.machine.ComparisonSites()[c.Site]
}

// untakenWay returns where a site's branch has never gone, and reports whether there is such a way.
func (l *Logger) untakenWay(site *vm.ComparisonSite) (way int, ok bool) {
	for way, to := range site.Ways {
		if site.Branch.Module != nil && !l.Corpus.Covered(site.Branch, to) {
			return way, true
		}
	}
	return 0, false
}

// Close releases the machine.
func (l *Logger) Close() {
	if l.machine != nil {
		l.machine.Close()
	}
}
