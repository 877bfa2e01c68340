package campaign

import (
	"testing"
	"time"
)

func TestTimeGoesToWhoeverGains(t *testing.T) {
	for _, c := range []struct {
		name                    string
		fuzzerGains, solverGain int
		slice                   time.Duration
		least, most             float64 // the solver's share
	}{
		{"neither", 0, 0, solverSlice, 0.4, 0.6},
		{"neither, with slow queries", 0, 0, time.Second, 0.3, 0.6},
		{"the fuzzer", 1, 0, solverSlice, 0.08, 0.12},
		{"the solver", 0, 5, solverSlice, 0.85, 0.92},
	} {
		split := timeSplit{workers: 1}
		var solving time.Duration
		for split.age < time.Minute {
			if split.solverDue() {
				split.solved(c.slice, c.solverGain)
				solving += c.slice
			} else {
				split.fuzzed(time.Millisecond, c.fuzzerGains)
			}
		}
		if share := float64(solving) / float64(split.age); share < c.least || share > c.most {
			t.Errorf("when %s gains, the solver gets %.2f of the time", c.name, share)
		}
	}
}
