package finding

import (
	"strings"
	"testing"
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
