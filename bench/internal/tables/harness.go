package tables

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"symfuzz/bench/internal/results"
)

func branches(r results.Record) figure { return figure{value: float64(r.Throughput.Branches)} }

// withBranches leaves out the trials of a release that counted only lines.
func (t trials) withBranches() trials {
	return t.where(func(r results.Record) bool { return r.Throughput.TotalBranches > 0 })
}

func harnesses(runs trials) table {
	t := table{
		title:   "Harnesses",
		caption: "The median (least–most). Branches and lines are the library's, by llvm-cov. libFuzzer is restarted after each crash, timeout or lack of memory.",
		header:  []string{"Library", "Tool", "Trials", "Executions a second", "Ended early", "Restarts", "Branches covered", "Of", "Lines covered", "Of"},
	}
	for _, subject := range runs.subjects() {
		for _, tool := range runs.tools() {
			some, total := runs.of(subject, tool), none
			if len(some) == 0 {
				continue
			}
			counted := some.withBranches()
			if len(counted) > 0 {
				total = fmt.Sprint(counted[0].Throughput.TotalBranches)
			}
			restarts := some.sample(func(r results.Record) figure { return figure{value: float64(r.Throughput.Restarts)} })
			lines := some.sample(func(r results.Record) figure { return figure{value: float64(r.Throughput.Lines)} })
			t.add(subject, tool, lengths(some), some.sample(rate).String(), endedEarly(some), fmt.Sprint(restarts.median().value),
				counted.sample(branches).String(), total, lines.String(), fmt.Sprint(some[0].Throughput.TotalLines))
		}
	}
	return t
}

// harnessRivalry compares SymFuzz with a peer. Of the peer's tools, each figure takes the one with the greatest median.
func harnessRivalry(runs trials, peer string, tools ...string) table {
	t := table{
		title:   "Harnesses: SymFuzz against " + peer,
		caption: "The median (least–most). For each library and figure, the peer is its tool with the greatest median.",
		header:  []string{"Library", "Executions a second: SymFuzz", peer, "Ratio", "Branches: SymFuzz", peer, "Ratio"},
	}
	var libraries []string
	for _, subject := range runs.byTools(tools...).subjects() {
		if len(runs.of(subject, symfuzz)) > 0 {
			libraries = append(libraries, subject)
		}
	}
	if libraries == nil {
		return t
	}
	rates, coverage := compare(runs, rate, libraries, tools), compare(runs.withBranches(), branches, libraries, tools)
	for i, name := range append(libraries, "Geometric mean", "SymFuzz is behind on") {
		t.add(slices.Concat([]string{name}, rates[i], coverage[i])...)
	}
	return t
}

// compare returns the three cells of one figure: for each library, for the mean, and for the libraries where SymFuzz is behind.
func compare(runs trials, m measure, libraries, tools []string) (rows [][]string) {
	var ratios []figure
	var behind []string
	for _, library := range libraries {
		ours := runs.of(library, symfuzz).sample(m)
		ran := runs.byTools(tools...).where(func(r results.Record) bool { return r.Subject == library }).tools()
		if len(ours) == 0 || len(ran) == 0 {
			rows = append(rows, []string{ours.String(), none, none})
			continue
		}
		median := func(tool string) float64 { return runs.of(library, tool).sample(m).median().value }
		best := slices.MaxFunc(ran, func(a, b string) int { return cmp.Compare(median(a), median(b)) })
		theirs := runs.of(library, best).sample(m)
		rows = append(rows, []string{ours.String(), fmt.Sprintf("%s, `%s`", theirs, best), ratio(ours, theirs)})
		if median(best) > 0 {
			ratios = append(ratios, figure{value: median(symfuzz) / median(best)})
		}
		if median(symfuzz) < median(best) {
			behind = append(behind, library)
		}
	}
	verdict := cmp.Or(strings.Join(behind, ", "), "none")
	if ratios == nil {
		verdict = none
	}
	return append(rows, []string{"", "", meanOf(ratios)}, []string{"", "", verdict})
}
