package triage

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func never() bool { return false }

func TestShrinkLeavesOnlyWhatIsNeeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		input := rapid.SliceOfN(rapid.Byte(), 1, 200).Draw(t, "input")
		start := rapid.IntRange(0, len(input)-1).Draw(t, "start")
		needed := slices.Clone(input[start:rapid.IntRange(start+1, len(input)).Draw(t, "end")])
		if got := shrink(input, func(variant []byte) bool { return bytes.Contains(variant, needed) }, never); !bytes.Equal(got, needed) {
			t.Fatalf("got %x, want %x", got, needed)
		}
	})
}

// Each record must have its exact length and a trailer, so that no cut alone keeps it valid.
func TestShrinkLowersLengthFields(t *testing.T) {
	const enough = 17
	for name, c := range map[string]struct {
		body   int
		header func(body int) []byte
	}{
		"byte":            {200, func(n int) []byte { return []byte{'T', byte(n)} }},
		"little-endian":   {1030, func(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }},
		"big-endian":      {1030, func(n int) []byte { return append(binary.BigEndian.AppendUint32(nil, uint32(n)), "TYPE"...) }},
		"with its header": {90, func(n int) []byte { return []byte{'T', byte(n + 2)} }},
	} {
		record := func(body int) []byte {
			return slices.Concat(c.header(body), bytes.Repeat([]byte{0xee}, body), []byte{0})
		}
		holds := func(variant []byte) bool {
			body := len(variant) - len(record(0))
			return body >= enough && bytes.Equal(variant, record(body))
		}
		if got := shrink(record(c.body), holds, never); !bytes.Equal(got, record(enough)) {
			t.Errorf("%s: got %x", name, got)
		}
	}
}
