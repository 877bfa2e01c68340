package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"symfuzz/internal/testprog"
)

const freeingSource = `#include <stdlib.h>
#include <unistd.h>
volatile int sink;
int main(void) {
	char c, *p = malloc(8);
	read(0, &c, 1);
	free(p);
	if (c == 'u')
		sink = *p;
}
`

// sarifOf finds the use after free in a source file, and returns its result from a log that the schema accepts.
func sarifOf(t *testing.T, source, target string, flags ...string) (*sarif.Result, string) {
	t.Helper()
	root := t.TempDir()
	file := filepath.Join(root, "my src", "prog.c")
	if err := os.Mkdir(filepath.Dir(file), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(source), 0o666); err != nil {
		t.Fatal(err)
	}
	binary := testprog.Build(t, file, flags...)
	t.Chdir(root)
	if run := testprog.Run(t, "", "fuzz", "--no-symbolic", "--target", target, "-i", testprog.Source(t, "seed", "u"), "-j", "1", "-V", "60", "--", binary); run.Status != exitFinding {
		t.Fatal(run)
	}
	run := testprog.Run(t, "", "report", "symfuzz-out", "--sarif", "-")
	log, err := sarif.FromString(run.Stdout, sarif.WithStrictValidation())
	if err == nil {
		err = log.Validate()
	}
	if run.Status != exitClean || err != nil || len(log.Runs[0].Results) != 1 {
		t.Fatal(err, run)
	}
	result := log.Runs[0].Results[0]
	if rule := log.Runs[0].Tool.Driver.Rules[result.RuleIndex]; *rule.ID != "heap-use-after-free" || *result.RuleID != *rule.ID {
		t.Errorf("the rule is %s, and the result's %s", *rule.ID, *result.RuleID)
	}
	return result, run.Stdout
}

func TestSARIF(t *testing.T) {
	testprog.Slow(t)
	result, log := sarifOf(t, freeingSource, "prog.c:9")
	if place := result.Locations[0].PhysicalLocation; *place.ArtifactLocation.URI != "my%20src/prog.c" || *place.Region.StartLine != 9 {
		t.Errorf("the result is at %s:%d", *place.ArtifactLocation.URI, *place.Region.StartLine)
	}
	var lines []int
	for _, step := range result.CodeFlows[0].ThreadFlows[0].Locations {
		lines = append(lines, *step.Location.PhysicalLocation.Region.StartLine)
	}
	if !slices.Equal(lines, []int{5, 7, 9}) {
		t.Errorf("the code flow has the lines %v", lines)
	}

	// SymFuzz reads its own log as it does an analyzer's.
	binary := testprog.Build(t, filepath.Join("my src", "prog.c"))
	if run := testprog.Run(t, log, "analyze", "--targets", "-", "--", binary); !strings.Contains(run.Stdout, "prog.c:7 -> prog.c:9") {
		t.Error(run)
	}

	moved, _ := sarifOf(t, "\n\n"+freeingSource, "prog.c:11")
	for key, print := range result.PartialFingerprints {
		if moved.PartialFingerprints[key] != print {
			t.Errorf("%s changes when the code moves", key)
		}
	}
}

func TestSARIFWithoutDebugInformation(t *testing.T) {
	result, _ := sarifOf(t, freeingSource, "main", "-g0")
	if place := result.Locations[0].PhysicalLocation; *place.ArtifactLocation.URI != "prog" || place.Address.AbsoluteAddress <= 0 {
		t.Errorf("the result is at %s, %+v", *place.ArtifactLocation.URI, place.Address)
	}
}
