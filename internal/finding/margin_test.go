package finding

import "testing"

func TestMarginIsWhatAnAccessLeavesOfItsObject(t *testing.T) {
	triage, config := newTriageAndConfig(t)
	gauge := NewGauge(config, triage.targets)
	t.Cleanup(gauge.Close)
	for input, want := range map[string]uint64{"1\x00": 20, "1\x03": 8, "1\x05": 0, "1\x06": NoMargin, "x": NoMargin} {
		if margins, err := gauge.Margins([]byte(input)); err != nil || margins[0].Bytes != want {
			t.Errorf("margins of %q = %v, %v; want %d", input, margins, err, want)
		}
	}
}

func TestAStrayIndexLandsInNoOtherObject(t *testing.T) {
	triage := newTriage(t)
	for index := byte(6); index != 0; index++ {
		if triage.Examine([]byte{'1', index}) == nil {
			t.Fatalf("index %d of 6 shows no error", index)
		}
	}
}

func TestAnErrorThatNeedsUnsetMemoryToBeZeroIsNotFirm(t *testing.T) {
	triage := newTriage(t)
	for input, want := range map[string]bool{"1\x06-b": true, "u--b": false} {
		if f := triage.Examine([]byte(input)); f == nil || f.Firm() != want {
			t.Errorf("%q shows %+v, want firm = %v", input, f, want)
		}
	}
}

func TestSteadyFindsTheVariantThatSetsTheMemory(t *testing.T) {
	if got := string(newTriage(t).Steady([]byte("u\x05-b"))); got != "u\x03-b" {
		t.Errorf("steadied to %q", got)
	}
}
