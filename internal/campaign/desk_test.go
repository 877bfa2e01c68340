package campaign

import (
	"strconv"
	"testing"
	"time"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/store"
	"symfuzz/internal/vm"
)

// suspectAt makes findings that share a place for each kind, and a group for each target.
func suspectAt(kind vm.Kind, target int) suspect {
	return suspect{finding: &finding.Finding{Kind: kind, Targets: []int{target}, Stack: []finding.Frame{{Frame: program.Frame{Function: "f"}}}}}
}

func TestNewPlacesAreSettledFirstAndRepeatsWait(t *testing.T) {
	d := newCrashDesk()
	d.file(suspectAt(vm.SEGV, 0).finding, &store.Item{}, 0)
	d.done(suspect{}, true, time.Second)
	d.postpone(suspectAt(vm.SEGV, 1))
	d.postpone(suspectAt(vm.FPE, 1))

	if _, ok := d.next(time.Second, time.Hour); ok {
		t.Error("settling went on past its share")
	}
	if s, ok := d.next(time.Second, 0); !ok || s.finding.Kind != vm.FPE {
		t.Errorf("at the end, the new place was not settled: %v", ok)
	}
	if _, ok := d.next(novelShare*time.Second, 0); ok {
		t.Error("a repeat got the share of a new place")
	}
	if s, ok := d.next(repeatShare*time.Second, time.Hour); !ok || s.finding.Kind != vm.SEGV {
		t.Errorf("the repeat was never settled: %v", ok)
	}
}

func TestAFullDeskTurnsAwayOnlyRepeats(t *testing.T) {
	d := newCrashDesk()
	for i := range 2 * maxWaiting {
		for _, s := range []suspect{suspectAt(vm.SEGV, i), suspectAt(vm.Kind(strconv.Itoa(i)), i)} {
			d.claim(s.finding)
			d.postpone(s)
		}
	}
	if want := 2*maxWaiting + maxWaiting/2; len(d.waiting) != want {
		t.Errorf("%d wait, want %d", len(d.waiting), want)
	}
	if !d.claim(suspectAt(vm.SEGV, maxWaiting).finding) {
		t.Error("a finding that was turned away cannot come back")
	}
}

func TestADoubtfulExposureKeepsItsTargetWanted(t *testing.T) {
	d := newCrashDesk()
	far := func(target int) *finding.Finding {
		f := suspectAt(vm.HeapBufferOverflow, target).finding
		f.Doubt = 1000
		return f
	}
	d.file(far(0), &store.Item{}, time.Hour)
	d.file(far(1), &store.Item{}, -time.Second)
	if !d.endGrace() || !d.seeksFirmer(0) || d.seeksFirmer(1) {
		t.Error("only the target whose grace is over should be given up")
	}
	d.file(suspectAt(vm.HeapBufferOverflow, 0).finding, &store.Item{}, time.Hour)
	d.file(far(0), &store.Item{}, time.Hour)
	if d.seeksFirmer(0) || !d.hasFirm(0) || d.hasFirm(1) {
		t.Error("a firm exposure did not end the search")
	}
}
