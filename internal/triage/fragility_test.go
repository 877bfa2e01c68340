package triage

import "testing"

func TestAStrayIndexLandsInNoOtherObject(t *testing.T) {
	examiner := newExaminer(t)
	for index := byte(6); index != 0; index++ {
		if examiner.first([]byte{'1', index}) == nil {
			t.Fatalf("index %d of 6 shows no error", index)
		}
	}
}

func TestAnErrorThatNeedsUnsetMemoryToBeZeroIsFragile(t *testing.T) {
	examiner := newExaminer(t)
	for input, want := range map[string]bool{"1\x06-b": false, "u--b": true} {
		if f := examiner.first([]byte(input)); f == nil || f.IsFragile() != want {
			t.Errorf("%q shows %+v, want fragile = %v", input, f, want)
		}
	}
}
