package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"symfuzz/internal/campaign"
	"symfuzz/internal/store"
)

func crashAt(function string, by store.Origin, targets ...int) store.FindingSummary {
	return store.FindingSummary{
		Kind: "SEGV", Input: "crashes/" + function, FoundBy: by, Targets: targets,
		Evidence: store.Evidence{Stack: []store.Frame{{Function: function, File: "a.c", Line: len(function)}}},
	}
}

func TestInstancesAreCombined(t *testing.T) {
	o := combine([]store.Instance{
		{Name: "one", Summary: store.Summary{
			Targets:  []store.TargetSummary{{Spec: "f", Reached: new(1.0), Exposed: new(9.0)}, {Spec: "g", Distance: new(7.0)}},
			Findings: []store.FindingSummary{crashAt("other", store.Fuzz), crashAt("f", store.Import, 0)},
		}},
		{Name: "two", Summary: store.Summary{
			Targets:  []store.TargetSummary{{Spec: "g", Distance: new(2.0)}, {Spec: "h"}, {Spec: "h"}, {Spec: "f", Reached: new(1.0), Exposed: new(5.0)}},
			Findings: []store.FindingSummary{crashAt("f", store.Symbolic, 3)},
		}},
		{Name: "afl", Foreign: true},
	})
	var got []string
	for i, target := range o.targets {
		got = append(got, fmt.Sprint(target.Spec, " from ", o.judges[i].Name, ": ", progressText(target)))
	}
	for _, f := range o.findings {
		got = append(got, fmt.Sprint(inputPath(f.owner, f.Input), f.Targets))
	}
	want := []string{"f from two: after 5.00 s", "g from two: distance 2", "h from two: ", "h from two: ", "two/crashes/f[0]", "one/crashes/other[]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestScreenFitsItsSize(t *testing.T) {
	instance := store.Instance{Name: "default", Running: true}
	for i := range 300 {
		instance.Targets = append(instance.Targets, store.TargetSummary{Spec: strings.Repeat("解析.c:1 -> ", i%9) + "end"})
		instance.Findings = append(instance.Findings, crashAt(strings.Repeat("f", i), store.Fuzz))
	}
	instance.Targets[299] = store.TargetSummary{Spec: "last", Exposed: new(1.0)}
	for _, size := range [][2]int{{120, 40}, {80, 24}, {40, 13}, {10, 5}, {1, 1}} {
		screen := Screen(instance, size[0], size[1])
		if width, height := lipgloss.Size(screen); width > size[0] || height > size[1] {
			t.Errorf("%v takes %d by %d:\n%s", size, width, height, screen)
		}
		if size[1] > 12 && !strings.Contains(screen, "last") {
			t.Errorf("%v leaves out the exposed target:\n%s", size, screen)
		}
	}
}

func TestOverviewsOfManyTargetsAreShort(t *testing.T) {
	var status campaign.Status
	for i := range 100 {
		status.Summary.Targets = append(status.Summary.Targets, store.TargetSummary{Spec: fmt.Sprint("a.c:", i)})
	}
	status.Summary.Targets[99].Exposed = new(1.0)
	var summary, text, page strings.Builder
	Summary(&summary, status, "out", "symfuzz")
	if got := summary.String(); strings.Count(got, "a.c:") != mostVerdicts || !strings.Contains(got, "a.c:99: reached") ||
		!strings.HasSuffix(got, "`symfuzz report out` also lists the other 88 targets.\n") {
		t.Error(got)
	}
	instances := []store.Instance{{Summary: status.Summary}}
	if Text(&text, instances, "symfuzz"); strings.Count(text.String(), "a.c:") != 100 {
		t.Error(&text)
	}
	err := HTML(&page, instances, "symfuzz")
	shown, folded, _ := strings.Cut(page.String(), "88 more targets")
	if link := `href="#target-`; err != nil || strings.Count(shown, link) != mostVerdicts || strings.Count(folded, link) != 88 {
		t.Error(err, &page)
	}
}

func TestPlotSteps(t *testing.T) {
	p := newPlot("", "", []series{{name: "none"}, {"steps", []store.Point{{Time: 0, Value: 0}, {Time: 300, Value: 40}}, 600}})
	if want := (curve{"steps", "M48 170H258V10H468", 40}); len(p.Curves) != 1 || p.Curves[0] != want {
		t.Errorf("got %v, want %v", p.Curves, want)
	}
	if last := p.Times[len(p.Times)-1]; last != (tick{plotRight, "10 min"}) || p.Values[len(p.Values)-1] != (tick{plotTop, "40"}) {
		t.Errorf("the ticks are %v and %v", p.Times, p.Values)
	}
}

// FuzzReports feeds every form of report a summary, which may come from another machine.
// None may fail, or pass on a control character.
func FuzzReports(f *testing.F) {
	const frame = `{"function": "~", "file": "~", "line": 2, "source": {"first_line": 1, "lines": ["~", "~"]}}`
	const sample = `{"size": 9, "data": "GwA8"}`
	f.Add(strings.ReplaceAll(`{"command": ["~", "~"], "ending": "~", "elapsed_s": 2, "coverage": [{"time_s": 1, "value": 5}],
		"targets": [{"spec": "~", "distance": 1, "distance_history": [{"time_s": 1, "value": 1}], "sites": [{"spec": "~", "place": `+frame+`, "path": [`+frame+`]}],
			"blocker": {"function": "~", "module": "~", "address": "~", "input": "~", "sample": `+sample+`, "bytes": [{"offset": 1, "length": 1}]}}],
		"findings": [{"kind": "~", "input": "~,orig:~", "found_by": "seed", "targets": [0], "error": "~", "sample": `+sample+`,
			"native": {"program": "~", "outcome": "~", "detail": "~"}, "stack": [`+frame+`], "free_stack": [`+frame+`]}]}`,
		"~", `\u001b]0;x\u0007<script>\u202e[a](b){0}`))
	f.Add(`{}`)
	f.Add(`{"targets": [{"exposed_s": 1}], "findings": [{"targets": [-1, 7]}]}`)
	f.Add(`{"elapsed_s": 1e308, "coverage": [{"time_s": -1, "value": 1.7e308}, {"time_s": 1.7e308, "value": -5}]}`)
	f.Fuzz(func(t *testing.T, summary string) {
		instances := []store.Instance{{Name: "a\x1b"}}
		if json.Unmarshal([]byte(summary), &instances[0].Summary) != nil {
			t.Skip()
		}
		render := func(name string, write func(io.Writer) error) string {
			var out strings.Builder
			if err := write(&out); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("%s has a control character: %q", name, &out)
			}
			return out.String()
		}
		render("text", func(w io.Writer) error { Text(w, instances, "symfuzz"); return nil })
		if screen := Screen(instances[0], 0, 0); strings.ContainsAny(screen, "\a\u202e") || strings.Contains(ansi.Strip(screen), "\x1b") {
			t.Errorf("the screen has a control character: %q", screen)
		}
		if page := render("HTML", func(w io.Writer) error { return HTML(w, instances, "symfuzz") }); strings.Contains(page, "<script") {
			t.Errorf("the page has a script: %s", page)
		}
		log, err := sarif.FromString(render("SARIF", func(w io.Writer) error { return SARIF(w, instances, "symfuzz", "/") }), sarif.WithStrictValidation())
		if err == nil {
			err = log.Validate()
		}
		if err != nil {
			t.Error(err)
		}
	})
}
