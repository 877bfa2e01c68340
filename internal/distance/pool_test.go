package distance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/cfg"
	"symfuzz/internal/testprog"
)

// A target's own tables, which are made by a search backward, are the oracle for the pool's search forward.
func TestPooledTargetsAgreeWithTheirOwnTables(t *testing.T) {
	const functions = manyTargets + 1
	var source strings.Builder
	var specs []string
	source.WriteString("volatile int v; void (*volatile hook)(void);\n")
	for i := functions - 1; i >= 0; i-- {
		fmt.Fprintf(&source, "void f%d(void) {", i)
		for _, callee := range []int{2*i + 1, 2*i + 2} {
			if callee < functions-2 {
				fmt.Fprintf(&source, " if (v == %d) f%d();", callee, callee)
			}
		}
		source.WriteString(" }\n")
		specs = append(specs, fmt.Sprint("f", i))
	}
	// Of the two functions that are left, one is called through a pointer and the other never.
	fmt.Fprintf(&source, "int main(void) { hook = f%d; f0(); hook(); }\n", functions-2)
	f := newFixture(t, testprog.Build(t, testprog.Source(t, "tree.c", source.String())), false, specs...)
	if !f.Pooled() || f.Route(0, 0) != nil || len(f.Route(1, 0)) != 2 {
		t.Fatalf("pooled: %v; routes %v and %v", f.Pooled(), f.Route(0, 0), f.Route(1, 0))
	}
	sources := []cfg.BlockID{f.graph.Main, f.graph.BlockAt(f.at("f2"))}
	spread := f.SpreadFrom(sources)
	for i, spec := range specs {
		own := New(f.graph, f.targets[i:i+1])
		if got, want := f.Route(i, 0), own.Route(0, 0); !slices.Equal(got, want) {
			t.Errorf("%s: route %v, want %v", spec, got, want)
		}
		want, wantDistance := cfg.NoBlock, 0.0
		for _, b := range sources {
			if d, ok := own.SiteDistance(0, 0, f.graph.Location(b)); ok && (want == cfg.NoBlock || d < wantDistance) {
				want, wantDistance = b, d
			}
		}
		if got, distance, _ := spread.Nearest(i, 0); got != want || distance != wantDistance {
			t.Errorf("%s: nearest is %v at %v, want %v at %v", spec, got, distance, want, wantDistance)
		}
	}
}
