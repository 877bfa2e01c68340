package rank

import (
	"testing"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

func TestLeadsFollowCoverage(t *testing.T) {
	r := rankFile(t, testprog.Build(t, testprog.Source(t, "prog.c", `
		int ratio(int *p) { return p[0] / p[1]; }
		int main(int argc, char **argv) {
			if (argc > 1 && argc < 9)
				return ratio((int *)argv);
			return 0;
		}`)))
	graph := r.Graph
	site, tracker := siteIn(t, r, "ratio"), NewTracker(r)
	cover := func(b cfg.BlockID) { tracker.Cover(graph.Location(b), graph.Blocks[b].End()) }

	// Unoptimized, main starts with its two tests and the call.
	var last float64
	for _, b := range []cfg.BlockID{graph.Main, graph.Main + 1, graph.Main + 2} {
		cover(b)
		leads, _ := tracker.Leads()
		if len(leads) != 1 || leads[0].Block != b || leads[0].Weight <= last {
			t.Fatalf("after block %d, leads = %+v; want that block, with a weight over %v", b, leads, last)
		}
		last = leads[0].Weight
		if tracker.Promise(site.At) != site.Score || tracker.Promise(graph.Location(graph.Main+4)) != 0 {
			t.Error("only code on the way to the site has promise")
		}
	}
	cover(site.Blocks[0])
	stack := []program.Location{{}, site.At}
	if leads, _ := tracker.Leads(); len(leads) != 1 || leads[0].Block != site.Blocks[0] || tracker.Suspicion(stack) != site.Score {
		t.Fatalf("at the site, leads = %+v", leads)
	}
	tracker.Expose(stack)
	if leads, _ := tracker.Leads(); len(leads) != 0 || tracker.Suspicion(stack) != 0 || tracker.Progress() != (Progress{1, 1, 1}) {
		t.Errorf("once exposed, leads = %+v and progress = %+v", leads, tracker.Progress())
	}
}
