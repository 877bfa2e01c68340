package tables

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"symfuzz/bench/internal/results"
)

// Plot is a script for gnuplot.
type Plot struct {
	Name   string
	script strings.Builder
	series []string
}

// Plots returns a plot for each part of the benchmark that has records and gains from one.
func Plots(records []results.Record) []*Plot {
	all := trials(records)
	challenges, bugs := all.ofKind(results.Challenges), all.ofKind(results.Bugs)
	return slices.DeleteFunc([]*Plot{
		strips("reports", "reproduce", all.ofKind(results.Reports), reproduced),
		strips("bugs-reach", "reach", bugs, reached), strips("bugs-expose", "expose", bugs, exposed),
		strips("challenges-reach", "reach", challenges, reached), strips("challenges-expose", "expose", challenges, exposed),
		strips("dialogues-expose", "expose", all.ofKind(results.Dialogues), exposed),
		steps("table2", "reached", all.reachTrials(), reached), steps("table3", "exposed", challenges, exposed),
		growth(all.ofKind(results.Analyze)),
	}, func(p *Plot) bool { return p.series == nil })
}

// Draw returns the plot as SVG.
func (p *Plot) Draw() ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.Command("gnuplot")
	cmd.Stdin, cmd.Stderr = strings.NewReader(p.script.String()+"plot "+strings.Join(p.series, ", ")+"\n"), &complaints
	svg, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the tables are saved, but the plot %s needs gnuplot: %w\n%s", p.Name, err, complaints.Bytes())
	}
	return svg, nil
}

func newPlot(name string, height int) *Plot {
	p := &Plot{Name: name}
	p.set("terminal svg size 800,%d font 'sans-serif,13' noenhanced background 'white'", height)
	p.set("border 3 linecolor '#888888'")
	p.set("tics nomirror textcolor 'black'")
	p.set("grid linetype 1 linecolor '#e4e4e4'")
	return p
}

func (p *Plot) set(format string, args ...any) { fmt.Fprintf(&p.script, "set "+format+"\n", args...) }

type point struct{ x, y float64 }

func (p *Plot) add(title, style string, points []point) {
	if len(points) == 0 {
		return
	}
	block := fmt.Sprintf("$series%d", len(p.series))
	fmt.Fprintf(&p.script, "%s << END\n", block)
	for _, point := range points {
		fmt.Fprintln(&p.script, point.x, point.y)
	}
	p.script.WriteString("END\n")
	p.series = append(p.series, fmt.Sprintf("%s title %s with %s", block, quote(title), style))
}

// quote makes a string in which gnuplot interprets nothing.
func quote(text string) string {
	return "'" + strings.NewReplacer("'", "''", "\n", " ", "`", " ").Replace(text) + "'"
}

// colour is from Okabe and Ito's palette, and is the same for a schedule with and without the solver.
func colour(tool string) string {
	switch strings.TrimSuffix(tool, "-nosolver") {
	case symfuzz, "auto", "target":
		return "linecolor '#0072b2'"
	case "paper":
		return "linecolor '#009e73'"
	case "aflgo":
		return "linecolor '#cc79a7'"
	case "coverage":
		return "linecolor '#555555'"
	default:
		return "linecolor '#d55e00'"
	}
}

func (p *Plot) setTimeAxis(label string, times sample) {
	p.set("logscale x")
	p.set("xrange [%g:%g]", shortest*0.8, max(times[len(times)-1].value, 1)*1.5)
	p.set("xlabel %s", quote(label))
}

// strips has a row for each bug, and a mark for each trial.
func strips(name, verb string, hunts trials, m measure) *Plot {
	const rowHeight, margins, apart = 32, 130, 0.3
	hunts = hunts.byTools(symfuzz, afl)
	subjects := hunts.subjects()
	p := newPlot(name, margins+rowHeight*len(subjects))
	if len(hunts) == 0 {
		return p
	}
	var labels []string
	for row, subject := range subjects {
		labels = append(labels, fmt.Sprint(quote(subject), " ", row))
	}
	p.setTimeAxis("Seconds to "+verb+", one mark for each trial", hunts.sample(m))
	p.set("ytics (%s)", strings.Join(labels, ", "))
	p.set("yrange [%g:-0.5]", float64(len(subjects))-0.5)
	p.set("key above vertical maxrows 2")
	for i, rival := range []struct{ tool, title string }{{symfuzz, "SymFuzz"}, {afl, "AFL++"}} {
		points := map[bool][]point{}
		for row, subject := range subjects {
			for _, f := range hunts.of(subject, rival.tool).sample(m) {
				points[f.open] = append(points[f.open], point{max(f.value, shortest), float64(row) + apart*(float64(i)-0.5)})
			}
		}
		p.add(rival.title, "points pointtype 7 pointsize 0.7 "+colour(rival.tool), points[false])
		p.add(rival.title+", timed out", "points pointtype 2 pointsize 0.8 "+colour(rival.tool), points[true])
	}
	return p
}

// steps has a line for each tool: the share of its trials that have succeeded, over time.
func steps(name, participle string, hunts trials, m measure) *Plot {
	p := newPlot(name, 440)
	if !hunts.comparesSchedules() {
		return p
	}
	p.setTimeAxis("Seconds", hunts.sample(m))
	p.set("ylabel %s", quote("Trials that have "+participle+" their bug, %"))
	p.set("yrange [0:102]")
	p.set("key outside right")
	for _, tool := range hunts.tools() {
		times := hunts.byTools(tool).sample(m)
		points, share := []point{{shortest, 0}}, 0.0
		for _, f := range times {
			if !f.open {
				share += 100 / float64(len(times))
			}
			points = append(points, point{max(f.value, shortest), share})
		}
		style := "steps linewidth 2 " + colour(tool)
		if strings.Contains(tool, "-no") {
			style += " dashtype 2"
		}
		p.add(tool, style, points)
	}
	return p
}

func growth(runs trials) *Plot {
	p := newPlot("analyze", 400)
	p.set("xlabel 'MB of code'")
	p.set("ylabel 'Seconds'")
	p.set("xrange [0:*]")
	p.set("yrange [0:*]")
	p.set("key left")
	for _, mode := range runs.tools() {
		var points []point
		for _, some := range bySize(runs, mode) {
			points = append(points, point{some[0].Analysis.CodeMB, some.sample(analysisSeconds).median().value})
		}
		p.add(mode, "linespoints pointtype 7 linewidth 2 "+colour(mode), points)
	}
	return p
}
