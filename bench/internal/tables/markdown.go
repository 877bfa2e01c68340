package tables

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"symfuzz/bench/internal/results"
)

const none = "–"

type table struct {
	title, caption string
	header         []string
	rows           [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t table) write(text *strings.Builder) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintf(text, "### %s\n\n%s\n\n", t.title, t.caption)
	for _, row := range slices.Concat([][]string{t.header, slices.Repeat([]string{"---"}, len(t.header))}, t.rows) {
		fmt.Fprintf(text, "| %s |\n", strings.Join(row, " | "))
	}
	text.WriteString("\n")
}

// Markdown returns a table for each part of the benchmark that has records.
func Markdown(records []results.Record) string {
	all := trials(records)
	challenges, bugs, harnessed := all.ofKind(results.Challenges), all.ofKind(results.Bugs), all.ofKind(results.Harness)
	dialogues := all.ofKind(results.Dialogues)
	var text strings.Builder
	for _, t := range []table{
		reports(all.ofKind(results.Reports)),
		rivalry("Real bugs", bugs), rivalry("Challenges", challenges), rivalry("Dialogues", dialogues),
		schedules("Table 2: time to reach a real bug", all.reachTrials(), reached),
		schedules("Time to expose a real bug, by schedule", bugs, exposed),
		schedules("Time to expose a dialogue's bug, by schedule", dialogues, exposed),
		schedules("Table 3: time to expose a challenge's bug", challenges, exposed),
		phases(challenges), ablation(all.ofKind(results.Ablation)),
		speed(all.ofKind(results.Speed)),
		harnessRivalry(harnessed, "libFuzzer", libFuzzer, valueProfile), harnessRivalry(harnessed, "AFL++", afl), harnesses(harnessed),
		sanitized(all.ofKind(results.Sanitizer)), computations(all.ofKind(results.Compute)), analyses(all.ofKind(results.Analyze)),
		provenance(all),
	} {
		t.write(&text)
	}
	return text.String()
}

func rivalry(title string, hunts trials) table {
	t := table{
		title:   title,
		caption: "Seconds: the median (least–most). A figure after > is a lower bound, from trials that timed out.",
		header: []string{
			"Bug", "Reach: SymFuzz", "Reach: AFL++", "Expose: SymFuzz", "Trials that exposed", "Expose: AFL++", "Trials that exposed", "AFL++ ÷ SymFuzz",
		},
	}
	successes := func(s sample) string {
		if len(s) == 0 {
			return none
		}
		return s.successes()
	}
	for _, subject := range hunts.byTools(symfuzz, afl).subjects() {
		ours, theirs := hunts.of(subject, symfuzz), hunts.of(subject, afl)
		we, they := ours.sample(exposed), theirs.sample(exposed)
		t.add(subject, ours.sample(reached).String(), theirs.sample(reached).String(),
			we.String(), successes(we), they.String(), successes(they), ratio(they, we))
	}
	return t
}

// shortest keeps a time of 0 from deciding a geometric mean, or falling off a logarithmic axis.
const shortest = 0.01

func schedules(title string, hunts trials, m measure) table {
	tools := hunts.tools()
	t := table{
		title: title,
		caption: "Median seconds [trials that succeeded/trials]. `symfuzz` is `auto` with the solver. " +
			"The last row covers the bugs that every tool ran, less those that the seed settles.",
		header: append([]string{"Bug"}, tools...),
	}
	if !hunts.comparesSchedules() {
		return t
	}
	medians := make([][]figure, len(tools))
	for _, subject := range hunts.subjects() {
		row, figures := []string{subject}, []figure{}
		for _, tool := range tools {
			s := hunts.of(subject, tool).sample(m)
			if row = append(row, s.brief()); len(s) > 0 && s.median().value > 0 {
				figures = append(figures, s.median())
			}
		}
		if t.add(row...); len(figures) == len(tools) {
			for i, f := range figures {
				medians[i] = append(medians[i], f)
			}
		}
	}
	row := []string{"Geometric mean"}
	for _, figures := range medians {
		row = append(row, meanOf(figures))
	}
	t.add(row...)
	return t
}

func meanOf(figures []figure) string {
	if len(figures) == 0 {
		return none
	}
	return meanFigure(figures).String()
}

// meanFigure is the geometric mean, which is open if any of the figures is.
func meanFigure(figures []figure) figure {
	var values []float64
	for _, f := range figures {
		values = append(values, max(f.value, shortest))
	}
	return figure{geometricMean(values), slices.ContainsFunc(figures, isOpen)}
}

func phases(hunts trials) table {
	tools := hunts.tools()
	t := table{
		title:   "Table 4: where the time goes",
		caption: "Median seconds until the bug's function runs (T1) + from then until the bug is exposed (T2). Table 3 has the total.",
		header:  append([]string{"Bug"}, tools...),
	}
	if !hunts.comparesSchedules() {
		return t
	}
	for _, subject := range hunts.subjects() {
		row := []string{subject}
		for _, tool := range tools {
			cell := none
			if some := hunts.of(subject, tool); len(some) > 0 {
				first := some.sample(entered).median()
				if cell = first.String(); !first.open {
					cell += " + " + some.sample(triggered).median().String()
				}
			}
			row = append(row, cell)
		}
		t.add(row...)
	}
	return t
}

// rate leaves out the runs that were ended early.
func rate(r results.Record) figure {
	execs := r.Throughput.Execs
	if early := r.Throughput.EndedEarly; early != nil {
		execs -= min(*early, execs)
	}
	return figure{value: float64(execs) / r.Throughput.Seconds}
}

func endedEarly(some trials) string {
	if slices.ContainsFunc(some, func(r results.Record) bool { return r.Throughput.EndedEarly == nil }) {
		return "not told"
	}
	return some.sample(func(r results.Record) figure {
		return figure{value: 100 * float64(*r.Throughput.EndedEarly) / float64(max(r.Throughput.Execs, 1))}
	}).median().String() + "%"
}

// lengths says how many trials there were, and how long.
func lengths(some trials) string {
	seconds := some.sample(func(r results.Record) figure { return figure{value: r.Throughput.Seconds} })
	return fmt.Sprintf("%d × %.0f s", len(some), seconds.median().value)
}

func speed(runs trials) table {
	t := table{
		title:   "Speed",
		caption: "The median (least–most). Runs that a fuzzer says it ended early are not counted.",
		header: []string{
			"Program", "Tool", "Trials", "Executions a second", "Ended early", "÷ AFL++ with ASan", "÷ AFL++ without", "First mutant saved, s", "Peak MB",
		},
	}
	for _, subject := range runs.subjects() {
		for _, tool := range runs.tools() {
			if some := runs.of(subject, tool); len(some) > 0 {
				rates := some.sample(rate)
				t.add(subject, tool, lengths(some), rates.String(), endedEarly(some),
					ratio(rates, runs.of(subject, afl).sample(rate)), ratio(rates, runs.of(subject, aflNoASan).sample(rate)),
					some.sample(func(r results.Record) figure { return timeOr(r.Throughput.Startup, r.Throughput.Seconds) }).String(),
					some.sample(func(r results.Record) figure { return figure{value: r.Throughput.PeakMB} }).String())
			}
		}
	}
	return t
}

func sanitized(runs trials) table {
	t := table{
		title:   "AddressSanitizer builds",
		caption: "The median (least–most). Both tools run a program from `clang -O2 -fsanitize=address`, AFL++ through its fork server.",
		header:  []string{"Library", "Tool", "Trials", "Executions a second", "Ended early", "÷ AFL++"},
	}
	for _, subject := range runs.subjects() {
		for _, tool := range runs.tools() {
			if some := runs.of(subject, tool); len(some) > 0 {
				rates := some.sample(rate)
				t.add(subject, tool, lengths(some), rates.String(), endedEarly(some), ratio(rates, runs.of(subject, aflNoCmpLog).sample(rate)))
			}
		}
	}
	return t
}

func computations(runs trials) table {
	t := table{
		title:   "Long computations",
		caption: "Processor seconds with edge counters and all of the fuzzer's checks: the median (least–most).",
		header:  []string{"Work", "Trials", "Native", "SymFuzz", "÷ native"},
	}
	var slowdowns []figure
	for _, subject := range runs.subjects() {
		some := runs.of(subject, symfuzz)
		if len(some) == 0 {
			continue
		}
		slowdown := some.sample(func(r results.Record) figure { return figure{value: r.Computation.Checked / r.Computation.Native} })
		slowdowns = append(slowdowns, slowdown.median())
		t.add(subject, fmt.Sprint(len(some)),
			some.sample(func(r results.Record) figure { return figure{value: r.Computation.Native} }).median().String(),
			some.sample(func(r results.Record) figure { return figure{value: r.Computation.Checked} }).median().String(),
			slowdown.String())
	}
	if slowdowns != nil {
		t.add("Geometric mean", "", "", "", meanOf(slowdowns))
	}
	return t
}

func analysisSeconds(r results.Record) figure { return figure{value: r.Analysis.Seconds} }

func analyses(runs trials) table {
	t := table{
		title:   "Analysis",
		caption: "`symfuzz analyze`: the median (least–most). Code includes the libraries other than the C and C++ runtime.",
		header:  []string{"Program", "Mode", "Trials", "MB of code", "Seconds", "Seconds per MB", "Peak MB"},
	}
	for _, mode := range runs.tools() {
		for _, some := range bySize(runs, mode) {
			code, seconds := some[0].Analysis.CodeMB, some.sample(analysisSeconds)
			t.add(some[0].Subject, mode, fmt.Sprint(len(some)), number(code), seconds.String(), number(seconds.median().value/code),
				some.sample(func(r results.Record) figure { return figure{value: r.Analysis.PeakMB} }).median().String())
		}
	}
	return t
}

// bySize groups the analyses of one mode by program, the smallest first.
func bySize(runs trials, mode string) (groups []trials) {
	for _, subject := range runs.byTools(mode).subjects() {
		groups = append(groups, runs.of(subject, mode))
	}
	slices.SortFunc(groups, func(a, b trials) int { return cmp.Compare(a[0].Analysis.CodeMB, b[0].Analysis.CodeMB) })
	return groups
}

// provenance shows it when a folder mixes the results of several builds or machines.
func provenance(all trials) table {
	t := table{title: "What was measured", caption: "Each trial had one core.", header: []string{"Tool", "Machine", "Parts", "Results", "With an engine failure"}}
	for _, version := range all.distinct(func(r results.Record) string { return r.Version }) {
		for _, machine := range all.distinct(func(r results.Record) string { return r.Machine }) {
			if some := all.where(func(r results.Record) bool { return r.Version == version && r.Machine == machine }); len(some) > 0 {
				failed := some.where(func(r results.Record) bool { return r.Incidents > 0 })
				kinds := some.distinct(func(r results.Record) string { return string(r.Kind) })
				t.add(version, machine, strings.Join(kinds, ", "), fmt.Sprint(len(some)), fmt.Sprint(len(failed)))
			}
		}
	}
	return t
}
