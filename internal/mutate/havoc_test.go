package mutate

import (
	"bytes"
	"testing"

	"symfuzz/internal/technique"
)

func testMutator(limit int) *Havoc {
	m := NewHavoc(new(NewRand(1, 0)))
	m.subject = new(Subject)
	m.Dictionary = [][]byte{[]byte("KEYWORD")}
	m.MaxLength, m.Donor, m.Constants = limit, &Subject{Data: []byte("0123456789abcdefghij")}, [][]byte{{0xfe, 0xca, 0xad, 0xde}}
	return m
}

func (m *Havoc) mutant(input []byte) []byte {
	m.subject.Data = input
	m.Take(m.subject)
	mutant, _ := m.Mutate()
	return mutant
}

func TestHavocStaysWithinTheLimit(t *testing.T) {
	for _, input := range []string{"", "7", "width=99999999999999999999999", string(make([]byte, 300))} {
		for _, limit := range []int{1, 40, 5000} {
			m, original := testMutator(limit), []byte(input)
			for range 5000 {
				if got := m.mutant(original); len(got) > max(limit+growthAllowance, len(input)) {
					t.Fatalf("%d bytes from %d, with a limit of %d", len(got), len(input), limit)
				}
			}
			if string(original) != input {
				t.Fatalf("havoc changed its input to %q", original)
			}
		}
	}
}

func TestHavocMakesEachKindOfChange(t *testing.T) {
	wanted := map[string]string{
		"a longer number":     "size=4096;\x01\x02\x03\x04;",
		"the next number":     "size=100;\x01\x02\x03\x04;",
		"the largest integer": "size=99;\x7f\xff\xff\xff;",
		"a user's token":      "size=99;KEYWORD\x01\x02\x03\x04;",
		"a constant":          "size=99;\xfe\xca\xad\xde;",
		"a deletion":          "size=99;;",
		"a repeated block":    "size=99;size=99;\x01\x02\x03\x04;",
		"a splice":            "size=56789abcdefghij",
	}
	m, input := testMutator(64), []byte("size=99;\x01\x02\x03\x04;")
	for i := 0; i < 2_000_000 && len(wanted) > 0; i++ {
		got := m.mutant(input)
		for name, want := range wanted {
			if string(got) == want {
				delete(wanted, name)
			}
		}
	}
	for name := range wanted {
		t.Errorf("never made %s", name)
	}
}

func TestResizingCorrectsLengthFields(t *testing.T) {
	const input, want = "RIFF\x13\x00\x00\x00tag\x00\x03abcmore", "RIFF\x15\x00\x00\x00tag\x00\x05a++bcmore"
	m, corrected := testMutator(64), 0
	for range 1000 {
		m.data = append(m.data[:0], input...)
		if m.resize(14, 0, []byte("++")); string(m.data) == want {
			corrected++
		}
	}
	if corrected < 100 {
		t.Errorf("both lengths were corrected %d times in 1000", corrected)
	}
}

func TestDifference(t *testing.T) {
	for mutant, want := range map[string]Span{"abXdef": {2, 3}, "abcXXdef": {3, 5}, "abef": {2, 2}, "abcdefff": {6, 8}, "": {}} {
		if got := Difference([]byte("abcdef"), []byte(mutant)); got != want {
			t.Errorf("%q: got %v, want %v", mutant, got, want)
		}
	}
}

func TestHavocRepeatsAndDoesNotAllocate(t *testing.T) {
	a, b, input := testMutator(200), testMutator(200), []byte("some input with 123 in it")
	allocations := testing.AllocsPerRun(1, func() {
		for range 10000 {
			if !bytes.Equal(a.mutant(input), b.mutant(input)) {
				t.Fatal("the same seed gave different inputs")
			}
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestLocalityKeepsMutantsNearTheLastChange(t *testing.T) {
	const mutants, changed = 1000, 1500
	subject := &Subject{Data: make([]byte, 2000), Changed: []Span{{changed, changed + 1}}}
	for _, off := range []technique.Set{0, locality} {
		m, near := testMutator(len(subject.Data)), 0
		m.Disabled = off
		m.Take(subject)
		for range mutants {
			mutant, _ := m.Mutate()
			if d := Difference(subject.Data, mutant); changed-localReach <= d.Start && d.Start <= changed+localReach {
				near++
			}
		}
		if off == 0 && near < mutants/3 || off != 0 && near > mutants/20 {
			t.Errorf("with %q off, %d of %d mutants differ first near the change", off, near, mutants)
		}
	}
}
