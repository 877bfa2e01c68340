package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"symfuzz/bench/internal/results"
	"symfuzz/internal/testprog"
)

func TestAblationRunsOnlyWhatCouldDiffer(t *testing.T) {
	testprog.Slow(t)
	s := scriptedSession(t, `echo '{"techniques": {"trim": {"uses": 3}, "z3": {"uses": 0}}}' > summary.json; printf 2 > crashes/id:0; exec sleep 100`)
	p := part{kind: results.Ablation, tools: []string{"symfuzz", "no-z3", "no-trim", "no-z3+trim"}, trials: 1, budget: time.Minute}
	for _, j := range s.planHunts(p, guardedSubject(t, s)) {
		if err := s.runJob(t.Context(), p.kind, s.ablate(j, results.Bugs, p.trials), 1); err != nil {
			t.Fatal(err)
		}
		r, err := s.folder.Read(results.Key{Kind: p.kind, Tool: j.tool, Subject: "bug", Trial: 1})
		if err != nil || r.Ablated.Seconds == nil || r.Ablated.Unused != (j.tool == "no-z3") {
			t.Fatalf("%s: got %+v, %v", j.tool, r.Ablated, err)
		}
		if j.tool == "no-z3+trim" && !strings.Contains(strings.Join(r.Command, " "), " --disable z3,trim ") {
			t.Errorf("the command is %q", r.Command)
		}
	}
	if starts, _ := os.ReadFile(filepath.Join(s.out, "starts")); len(starts) != 3 {
		t.Errorf("the fuzzer was started %d times", len(starts))
	}
}
