package gdbserver

import (
	"io"
	"strings"
	"testing"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
)

func config(tb testing.TB, source string) Config {
	prog, err := program.Load(testprog.Build(tb, testprog.Source(tb, "prog.c", source)), nil)
	if err != nil {
		tb.Fatal(err)
	}
	return Config{Machine: finding.Command{Program: prog, Args: []string{"prog"}}.Machine(""), Examine: func() ([]*finding.Finding, error) { return nil, nil }}
}

func TestCtrlCStopsAnEndlessRun(t *testing.T) {
	toServer, requests := io.Pipe()
	replies, fromServer := io.Pipe()
	config, ended := config(t, "int main(void) { for (;;); }"), make(chan error)
	go func() { ended <- Serve(toServer, fromServer, config) }()
	go io.WriteString(requests, "$c#63\x03") //nolint:errcheck // the reply tells
	for reply := range readPackets(replies, nil) {
		if !strings.HasPrefix(reply, "T02") {
			t.Errorf("the reply is %q", reply)
		}
		break
	}
	if requests.Close(); <-ended != nil {
		t.Error("the end of the session is an error")
	}
}

// FuzzServe checks that each request gets its acknowledgement, whatever it is.
func FuzzServe(f *testing.F) {
	config := config(f, "int main(void) { return 0; }")
	for _, seed := range []string{"qSupported:x", "qXfer:auxv:read::ffff,1", "m0,ffffffffffffffff", "Z2,ffffffffffffffff,8", "Hg-1", "vCont;s:9", "bs", "bc", "", "T"} {
		f.Add(seed, "c")
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		var out strings.Builder
		err := Serve(strings.NewReader("$"+first+"#00$"+second+"#00"), &out, config)
		if err != nil || len(first) < maxPacket && !strings.HasPrefix(out.String(), "+") {
			t.Errorf("%v after %q", err, out.String())
		}
	})
}
