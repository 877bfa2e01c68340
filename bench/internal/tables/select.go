package tables

import (
	"cmp"
	"slices"

	"symfuzz/bench/internal/results"
)

// trials are records to choose from.
type trials []results.Record

func (t trials) where(keep func(results.Record) bool) trials {
	return slices.DeleteFunc(slices.Clone(t), func(r results.Record) bool { return !keep(r) })
}

func (t trials) ofKind(kind results.Kind) trials {
	return t.where(func(r results.Record) bool { return r.Kind == kind })
}

func (t trials) byTools(tools ...string) trials {
	return t.where(func(r results.Record) bool { return slices.Contains(tools, r.Tool) })
}

func (t trials) of(subject, tool string) trials {
	return t.where(func(r results.Record) bool { return r.Subject == subject && r.Tool == tool })
}

// distinct returns the values of a field, in order.
func (t trials) distinct(field func(results.Record) string) (values []string) {
	for _, r := range t {
		values = append(values, field(r))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func (t trials) subjects() []string {
	return t.distinct(func(r results.Record) string { return r.Subject })
}

const (
	symfuzz      = "symfuzz"
	undirected   = "coverage-nosolver"
	afl          = "afl"
	aflNoASan    = "afl-noasan"
	aflNoCmpLog  = "afl-nocmplog"
	libFuzzer    = "libfuzzer"
	valueProfile = "libfuzzer-valueprofile"
)

var toolOrder = []string{
	symfuzz, "paper", "aflgo", "coverage", "auto-nosolver", "paper-nosolver", "aflgo-nosolver", undirected, afl, aflNoASan, aflNoCmpLog,
	libFuzzer, valueProfile, "target", "no-target",
}

func (t trials) tools() []string {
	tools := t.distinct(func(r results.Record) string { return r.Tool })
	slices.SortStableFunc(tools, func(a, b string) int { return cmp.Compare(slices.Index(toolOrder, a), slices.Index(toolOrder, b)) })
	return tools
}

// comparesSchedules reports whether there is more than SymFuzz's default and AFL++.
func (t trials) comparesSchedules() bool { return len(t.byTools(symfuzz, afl, aflNoASan)) < len(t) }

// measure reads a figure from a record.
type measure func(results.Record) figure

func (t trials) sample(m measure) sample {
	var figures []figure
	for _, r := range t {
		figures = append(figures, m(r))
	}
	return newSample(figures)
}

func timeOr(seconds *float64, limit float64) figure {
	if seconds == nil {
		return figure{limit, true}
	}
	return figure{value: *seconds}
}

func entered(r results.Record) figure { return timeOr(r.Hunt.Entered, r.Hunt.Ran) }
func reached(r results.Record) figure { return timeOr(r.Hunt.Reached, r.Hunt.Ran) }
func exposed(r results.Record) figure { return timeOr(r.Hunt.Exposed, r.Hunt.Ran) }

// triggered is the time from entering the bug's function to exposing the bug.
func triggered(r results.Record) figure {
	end := exposed(r)
	return figure{end.value - entered(r).value, end.open}
}

// reachTrials returns those of the paper's Table 2. A tool that was not run for that table has its full hunts there.
func (t trials) reachTrials() trials {
	own := t.ofKind(results.Reach)
	subjects := own.subjects()
	return append(own, t.ofKind(results.Bugs).where(func(r results.Record) bool {
		return slices.Contains(subjects, r.Subject) && len(own.of(r.Subject, r.Tool)) == 0
	})...)
}
