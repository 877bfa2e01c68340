package z3

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestReadReplies(t *testing.T) {
	replies := []string{"sat", "((b0 #x41)\n (b12 #xff))", `(error "line 1: ')' expected")`, "unknown"}
	r := strings.NewReader(strings.Join(replies, "\n") + "\n(cut short")
	for _, want := range replies {
		if got, err := readReply(r); err != nil || got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
	if got, err := readReply(r); err == nil {
		t.Fatalf("got %q from half a reply", got)
	}
}

func TestParseModel(t *testing.T) {
	if got, err := parseModel("((b0 #x41)\n (b12 #xff))"); err != nil || !maps.Equal(got, map[int]byte{0: 0x41, 12: 0xff}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"", "()", "((b0))", "((b0 #x100))", "((b-1 #x00))", "((0 41))", `(error "x")`} {
		if got, err := parseModel(bad); err == nil {
			t.Errorf("%q gave %v", bad, got)
		}
	}
}

func FuzzReply(f *testing.F) {
	for _, seed := range []string{"sat\n", "((b0 #x41)\n (b12 #xff))", `(error "a ) b")`, ")", "\"\x1b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		text, err := readReply(strings.NewReader(output))
		if err != nil {
			return
		}
		if !strings.Contains(output, text) {
			t.Fatalf("made up %q", text)
		}
		if _, err := parseVerdict(text); err != nil && strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Fatalf("control characters in %q", err)
		}
		model, err := parseModel(text)
		if err != nil {
			return
		}
		var printed strings.Builder
		for offset, value := range model {
			fmt.Fprintf(&printed, "(b%d #x%02x)", offset, value)
		}
		if again, err := parseModel(printed.String()); err != nil || !maps.Equal(model, again) {
			t.Fatalf("%v came back as %v, %v", model, again, err)
		}
	})
}
