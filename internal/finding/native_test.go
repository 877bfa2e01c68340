package finding

import (
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

func FuzzReadReport(f *testing.F) {
	f.Add("==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n    #0 0x1 in f /a.c:3:4\n\nSUMMARY: AddressSanitizer: SEGV /a.c:3:4 in f\n")
	f.Add("thread 'main' panicked at a.rs:1:2:\nno\n==1== ERROR: libFuzzer: deadly signal\nSUMMARY: libFuzzer: deadly signal\n")
	f.Add("a.c:3:4: runtime error: division by zero\n")
	f.Fuzz(func(t *testing.T, output string) {
		if run := readReport(output); run.Erred != (run.Detail != "") || strings.Contains(run.Detail, "\n") {
			t.Errorf("%+v", run)
		}
	})
}

func TestAnErrorInALibrarysHeaderAgrees(t *testing.T) {
	module, err := program.Open(testprog.Build(t, testprog.Source(t, "a.c", "int main(void) {}")))
	if err != nil {
		t.Fatal(err)
	}
	run := readReport("==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x10\n    #0 0x1 in load /usr/include/stb/image.h:30:4\n" +
		"    #1 0x2 in main /a.c:3:4\n\nSUMMARY: AddressSanitizer: heap-buffer-overflow /usr/include/stb/image.h:30:4 in load\n")
	for line, want := range map[int]bool{30: true, 90: false} {
		site := Frame{Frame: program.Frame{File: "/usr/include/stb/image.h", Line: line}, At: program.Location{Module: module}}
		if _, agrees := run.Showing(&Finding{Kind: "heap-buffer-overflow", Stack: []Frame{site}}); agrees != want || run.Detail != "heap-buffer-overflow image.h:30 in load" {
			t.Errorf("line %d: agrees is %v for %+v", line, agrees, run)
		}
	}
}
