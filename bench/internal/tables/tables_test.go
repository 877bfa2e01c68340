package tables

import (
	"bytes"
	"slices"
	"strconv"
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
	sanitized := func(tool string, execs uint64) results.Record {
		r := speed(tool, execs, nil)
		r.Kind, r.Subject = results.Sanitizer, "lib"
		return r
	}
	compute := func(name string, checked float64) results.Record {
		return results.Record{
			Key:         results.Key{Kind: results.Compute, Tool: symfuzz, Subject: name},
			Computation: &results.Computation{Native: 1, Checked: checked},
		}
	}
	return []results.Record{
		hunt(results.Challenges, symfuzz, new(2.0)), hunt(results.Challenges, afl, nil), hunt(results.Challenges, "paper", new(4.0)),
		hunt(results.Dialogues, symfuzz, new(7.0)),
		hunt(results.Reach, "aflgo", nil), hunt(results.Bugs, afl, new(9.0)),
		speed(symfuzz, 100000, new(uint64(20000))), speed(afl, 4000, nil), compute("a", 1), compute("b", 9),
		sanitized(symfuzz, 90000), sanitized(aflNoCmpLog, 6000),
		{Key: results.Key{Kind: results.Analyze, Tool: "target", Subject: "p"}, Analysis: &results.Analysis{CodeMB: 20, Seconds: 5}},
	}
}

func TestTables(t *testing.T) {
	text := Markdown(someRecords())
	for _, row := range []string{
		"| it's | 1.00 | 1.00 | 2.00 | 1/1 | >60.0 | 0/1 | >30.0 |",
		"| it's | 1.00 | – | 7.00 | 1/1 | – | – | – |",
		"| it's | 1.00 [1/1] | 1.00 [1/1] |",
		"| lib | symfuzz | 1 × 10 s | 9000 | not told | 15.0 |",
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

// reportRecords makes a trial of each outcome, which is a number of seconds or a miss.
func reportRecords(subject, tool string, outcomes ...string) (records []results.Record) {
	for _, outcome := range outcomes {
		r := &results.Reproduction{Error: "SEGV|FPE", Ran: 64}
		if seconds, err := strconv.ParseFloat(outcome, 64); err == nil {
			r.Seconds = &seconds
		} else {
			r.Miss = results.Miss(outcome)
		}
		records = append(records, results.Record{Key: results.Key{Kind: results.Reports, Tool: tool, Subject: subject}, Reproduction: r})
	}
	return records
}

func TestTableOfReports(t *testing.T) {
	text := Markdown(slices.Concat(
		reportRecords("both", symfuzz, "1", "0.5", "false claim"), reportRecords("both", afl, "4", "2", "8"),
		reportRecords("ours", symfuzz, "4"), reportRecords("ours", afl, "timed out", "timed out", "9"),
		reportRecords("seed", symfuzz, "2"), reportRecords("seed", afl, "0"),
		reportRecords("unpaired", symfuzz, "refused", "found, but not called exposed"),
	))
	const want = `| Bug | Kind | symfuzz | Trials that reproduced | afl | Trials that reproduced | AFL++ ÷ SymFuzz |
| --- | --- | --- | --- | --- | --- | --- |
| both | SEGV\|FPE | 1.00 (0.50–>64.0) | 2/3; false claim: 1 | 4.00 (2.00–8.00) | 3/3 | 4.00 |
| ours | SEGV\|FPE | 4.00 | 1/1 | >64.0 (9.00–>64.0) | 1/3 | >16.0 |
| seed | SEGV\|FPE | 2.00 | 1/1 | 0 | 1/1 | 0 |
| unpaired | SEGV\|FPE | >64.0 | 0/2; refused: 1; found, but not called exposed: 1 | – | – | – |
| Bugs reproduced in most trials |  |  | 3 of 4 (75%) |  | 2 of 3 (66%) |  |
| Bugs with a median under 60 s |  |  | 3 of 4 (75%) |  | 2 of 3 (66%) |  |
| Missed, of the bugs that AFL++ reproduced in most trials |  |  | 0 of 2 |  |  |  |
| Missed, of the bugs that AFL++ reproduced in any trial |  |  | 0 of 3 |  |  |  |
| All trials |  |  | 4/7; refused: 1; found, but not called exposed: 1; false claim: 1 |  | 5/7 |  |
| Geometric mean of 2 |  | 2.00 |  | >16.0 |  | >8.00 |
| Geometric mean of 2, with a miss taken as its budget |  | 2.00 |  | 16.0 |  | 8.00 |
| Geometric mean of the 2 that SymFuzz reproduced |  | 2.00 |  | >16.0 |  | >8.00 |
| Geometric mean of the 1 that every tool reproduced |  | 1.00 |  | 4.00 |  | 4.00 |
`
	if !strings.Contains(text, want) {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
}

func TestReportsWhenEveryToolMisses(t *testing.T) {
	const miss = "timed out"
	text := Markdown(slices.Concat(
		reportRecords("easy", symfuzz, "1"), reportRecords("easy", undirected, "4"), reportRecords("easy", afl, miss),
		reportRecords("late", symfuzz, "64"), reportRecords("late", undirected, "1"), reportRecords("late", afl, "16"),
		reportRecords("lost", symfuzz, miss, miss, "1"), reportRecords("lost", undirected, "16"), reportRecords("lost", afl, "4"),
		reportRecords("rare", symfuzz, miss), reportRecords("rare", undirected, miss), reportRecords("rare", afl, miss, miss, "1"),
	))
	for _, row := range []string{
		"| AFL++ ÷ SymFuzz | coverage-nosolver ÷ SymFuzz |",
		"| Bugs reproduced in most trials |  |  | 2 of 4 (50%) |  | 3 of 4 (75%) |  | 2 of 4 (50%) |  |  |",
		"| Bugs with a median under 60 s |  |  | 1 of 4 (25%) |  | 3 of 4 (75%) |  | 2 of 4 (50%) |  |  |",
		"reproduced in most trials |  |  | 1 of 2: lost |  | 0 of 2 |  |  |  |  |",
		"reproduced in any trial |  |  | 2 of 3: lost, rare |  | 1 of 3: rare |  |  |  |  |",
		"| Geometric mean of 4 |  | >22.6 |  | >8.00 |  | >22.6 |  | – | – |",
		"| Geometric mean of 4, with a miss taken as its budget |  | 22.6 |  | 8.00 |  | 22.6 |  | 1.00 | 0.35 |",
		"| Geometric mean of the 2 that SymFuzz reproduced |  | 8.00 |  | 2.00 |  | >32.0 |  | >4.00 | 0.25 |",
		"| Geometric mean of the 1 that every tool reproduced |  | 64.0 |  | 1.00 |  | 16.0 |  | 0.25 | 0.02 |",
	} {
		if !strings.Contains(text, row) {
			t.Errorf("no row %s in\n%s", row, text)
		}
	}
}

func TestGnuplotDrawsEveryPlot(t *testing.T) {
	testprog.Tool(t, "gnuplot")
	plots := Plots(append(someRecords(), reportRecords("r", afl, "1")...))
	if len(plots) != 9 {
		t.Errorf("got %d plots, want 9", len(plots))
	}
	for _, plot := range plots {
		if svg, err := plot.Draw(); err != nil || !bytes.Contains(svg, []byte("</svg>")) {
			t.Errorf("%s: %v", plot.Name, err)
		}
	}
}

func TestAblationPairsTrials(t *testing.T) {
	var records []results.Record
	for tool, times := range map[string][]*float64{"symfuzz": {new(1.0), new(4.0)}, "no-slow": {new(4.0), nil}, "no-idle": {new(1.0), new(4.0)}} {
		for i, seconds := range times {
			records = append(records, results.Record{
				Key:     results.Key{Kind: results.Ablation, Tool: tool, Subject: "bug", Trial: i},
				Ablated: &results.Ablated{Suite: results.Reports, Seconds: seconds, Ran: 16, Unused: tool == "no-idle"},
			})
		}
	}
	for _, row := range []string{"| `slow` | – | – | – | – | 4.00 (4.00–4.00) | 2 → 1 | bug |  |", "| `idle` | – | – | – | – | unused | – |  |  |"} {
		if text := Markdown(records); !strings.Contains(text, row) {
			t.Errorf("%q is missing from\n%s", row, text)
		}
	}
}

// harnessRecords makes a trial of 10 s from each pair of executions a second and branches.
func harnessRecords(subject, tool string, pairs ...[2]int) (records []results.Record) {
	for _, pair := range pairs {
		t := &results.Throughput{Seconds: 10, Execs: uint64(10 * pair[0]), Lines: 700, TotalLines: 2000, Branches: pair[1]}
		if t.Branches > 0 {
			t.TotalBranches = 900
		}
		if tool == libFuzzer {
			t.Restarts = 3
		}
		records = append(records, results.Record{Key: results.Key{Kind: results.Harness, Tool: tool, Subject: subject}, Throughput: t})
	}
	return records
}

func TestHarnessesTakeTheBetterLibFuzzerForEachFigure(t *testing.T) {
	text := Markdown(slices.Concat(
		harnessRecords("a", symfuzz, [2]int{700, 400}, [2]int{800, 410}, [2]int{900, 390}),
		harnessRecords("a", libFuzzer, [2]int{100, 100}), harnessRecords("a", valueProfile, [2]int{50, 200}, [2]int{60, 190}, [2]int{999, 210}),
		harnessRecords("b", symfuzz, [2]int{100, 800}), harnessRecords("b", valueProfile, [2]int{200, 100}),
		harnessRecords("unpaired", libFuzzer, [2]int{100, 100}),
		harnessRecords("lines only", symfuzz, [2]int{600, 0}), harnessRecords("lines only", afl, [2]int{200, 0}),
	))
	for _, want := range []string{
		"| a | 800 (700–900) | 100, `libfuzzer` | 8.00 | 400 (390–410) | 200 (190–210), `libfuzzer-valueprofile` | 2.00 |\n" +
			"| b | 100 | 200, `libfuzzer-valueprofile` | 0.50 | 800 | 100, `libfuzzer-valueprofile` | 8.00 |\n" +
			"| Geometric mean |  |  | 2.00 |  |  | 4.00 |\n| SymFuzz is behind on |  |  | b |  |  | none |\n",
		"| lines only | 600 | 200, `afl` | 3.00 | – | – | – |\n| Geometric mean |  |  | 3.00 |  |  | – |\n| SymFuzz is behind on |  |  | none |  |  | – |\n",
		"| a | libfuzzer | 1 × 10 s | 100 | not told | 3 | 100 | 900 | 700 | 2000 |",
		"| lines only | afl | 1 × 10 s | 200 | not told | 0 | – | – | 700 | 2000 |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("got\n%s\nwant\n%s", text, want)
		}
	}
}
