package tables

import (
	"bytes"
	"strings"
	"testing"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/testprog"
)

// times makes a sample in which a negative number is a time-out.
func times(values ...float64) sample {
	var figures []figure
	for _, value := range values {
		figures = append(figures, figure{max(value, -value), value < 0})
	}
	return newSample(figures)
}

func TestTimeOutsStayInTheMedian(t *testing.T) {
	for _, c := range []struct {
		sample sample
		want   string
	}{
		{times(3, 1, 2), "2.00 (1.00–3.00)"},
		{times(10, 20), "15.0 (10.0–20.0)"},
		{times(1, 2, -60), "2.00 (1.00–>60.0)"},
		{times(1, -60, -60), ">60.0 (1.00–>60.0)"},
		{times(10, -60), ">35.0 (10.0–>60.0)"},
		{times(-10, 20, 300), ">20.0 (>10.0–>300)"},
		{times(-600, -600), ">600"},
	} {
		if got := c.sample.String(); got != c.want {
			t.Errorf("%v: got %s, want %s", []figure(c.sample), got, c.want)
		}
	}
}

func TestRatioOfBounds(t *testing.T) {
	for want, got := range map[string]string{
		"30.0": ratio(times(60), times(2)), ">30.0": ratio(times(-60), times(2)),
		"<0.50": ratio(times(30), times(-60)), none: ratio(times(-60), times(-30)),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func someRecords() []results.Record {
	hunt := func(kind results.Kind, tool string, exposed *float64) results.Record {
		return results.Record{
			Key:  results.Key{Kind: kind, Tool: tool, Subject: "it's"},
			Hunt: &results.Hunt{Entered: new(0.5), Reached: new(1.0), Exposed: exposed, Ran: 60},
		}
	}
	speed := func(tool string, execs uint64, early *uint64) results.Record {
		return results.Record{
			Key:        results.Key{Kind: results.Speed, Tool: tool, Subject: "p"},
			Throughput: &results.Throughput{Seconds: 10, Execs: execs, EndedEarly: early},
		}
	}
	compute := func(name string, checked float64) results.Record {
		return results.Record{
			Key:         results.Key{Kind: results.Compute, Tool: symfuzz, Subject: name},
			Computation: &results.Computation{Native: 1, Checked: checked},
		}
	}
	return []results.Record{
		hunt(results.Challenges, symfuzz, new(2.0)), hunt(results.Challenges, afl, nil), hunt(results.Challenges, "paper", new(4.0)),
		hunt(results.Reach, "aflgo", nil), hunt(results.Bugs, afl, new(9.0)),
		speed(symfuzz, 100000, new(uint64(20000))), speed(afl, 4000, nil), compute("a", 1), compute("b", 9),
		{Key: results.Key{Kind: results.Analyze, Tool: "target", Subject: "p"}, Analysis: &results.Analysis{CodeMB: 20, Seconds: 5}},
	}
}

func TestTables(t *testing.T) {
	text := Markdown(someRecords())
	for _, row := range []string{
		"| it's | 1.00 | 1.00 | 2.00 | 1/1 | >60.0 | 0/1 | >30.0 |",
		"| it's | 1.00 [1/1] | 1.00 [1/1] |",
		"| it's | 2.00 [1/1] | 4.00 [1/1] | >60.0 [0/1] |",
		"| it's | 0.50 + 1.50 | 0.50 + 3.50 | 0.50 + >59.5 |",
		"| p | symfuzz | 1 × 10 s | 8000 | 20.0% | 20.0 | – |",
		"| Geometric mean |  |  |  | 3.00 |",
		"| p | target | 1 | 20.0 | 5.00 | 0.25 |",
	} {
		if !strings.Contains(text, row) {
			t.Errorf("no row %s in\n%s", row, text)
		}
	}
}

func TestGnuplotDrawsEveryPlot(t *testing.T) {
	testprog.Tool(t, "gnuplot")
	plots := Plots(someRecords())
	if len(plots) != 7 {
		t.Errorf("got %d plots, want 7", len(plots))
	}
	for _, plot := range plots {
		if svg, err := plot.Draw(); err != nil || !bytes.Contains(svg, []byte("</svg>")) {
			t.Errorf("%s: %v", plot.Name, err)
		}
	}
}
