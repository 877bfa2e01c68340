package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// The text stays short enough to read; the JSON has everything.
const (
	maxEntriesShown   = 8
	maxFunctionsShown = 5
)

// WriteText writes the analysis for a person.
func (a *Analysis) WriteText(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	a.writeModules(table)
	for i := range a.Targets {
		a.Targets[i].writeText(table)
	}
	if a.Suspects != nil {
		a.Suspects.writeText(table)
		fmt.Fprintln(table, "\nName a site with --target to see its call path and distances.")
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func (a *Analysis) writeModules(w io.Writer) {
	fmt.Fprintln(w, "module\tfunctions\tblocks\tjump tables\topen calls")
	var skipped, large, problems []string
	for _, m := range a.Modules {
		switch {
		case m.Analyzed:
			fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\n", Escape(m.Name), m.Functions, m.Blocks, m.Switches, m.OpenCalls)
		case m.TooLarge:
			large = append(large, Escape(m.Name))
		default:
			skipped = append(skipped, Escape(m.Name))
		}
		problems = append(problems, m.Problems...)
	}
	if skipped != nil {
		fmt.Fprintln(w, "runtime libraries, not analyzed:", strings.Join(skipped, ", "))
	}
	if large != nil {
		fmt.Fprintln(w, "incomplete: the program is large, so these are not ranked:", strings.Join(large, ", "))
	}
	for _, problem := range problems {
		fmt.Fprintln(w, "incomplete:", Escape(problem))
	}
}

func (t *targetAnalysis) writeText(w io.Writer) {
	fmt.Fprintf(w, "\ntarget %s\n", Escape(t.Spec))
	for i, site := range t.Sites {
		if len(t.Sites) > 1 {
			fmt.Fprintf(w, "\n  site %d of %d: %s\n", i+1, len(t.Sites), Escape(site.Spec))
		}
		site.writeEntries(w)
		site.writePath(w, i+1 < len(t.Sites))
	}
	if len(t.Functions) == 0 {
		return
	}
	nearest := t.Functions[:min(len(t.Functions), maxFunctionsShown)]
	fmt.Fprintf(w, "\n  nearest functions (%d of %d), with the number of calls to the target function\n", len(nearest), len(t.Functions))
	for _, f := range nearest {
		fmt.Fprintf(w, "    %5d\t%s\n", f.Calls, Escape(f.name()))
	}
}

func (s *siteAnalysis) writeEntries(w io.Writer) {
	fmt.Fprintln(w, "  starts at")
	for _, e := range s.Entries[:min(len(s.Entries), maxEntriesShown)] {
		loop := ""
		if e.InLoop {
			loop = "in a loop"
		}
		fmt.Fprintf(w, "    %s!%s\t%s\t%s\t%s\n", Escape(e.Module), e.Address, Escape(e.Function), Escape(e.Location), loop)
	}
	if more := len(s.Entries) - maxEntriesShown; more > 0 {
		fmt.Fprintf(w, "    and %d more\n", more)
	}
}

var callRemarks = map[string]string{
	indirectCall: "calls through a pointer",
	possibleCall: "may call through a pointer",
}

func (s *siteAnalysis) writePath(w io.Writer, sitesFollow bool) {
	switch {
	case len(s.Path) > 0:
		fmt.Fprintln(w, "  shortest path, with the distance from each function's entry")
	case sitesFollow:
		fmt.Fprintln(w, "  no path in the binary leads here and then to the later sites; check their order")
	default:
		fmt.Fprintln(w, "  no path in the binary leads here")
	}
	for _, h := range s.Path {
		fmt.Fprintf(w, "    %5.1f\t%s\t%s\t%s\n", h.Distance, Escape(h.name()), Escape(h.Location), callRemarks[h.Call])
	}
}
