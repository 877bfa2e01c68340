package program

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzLocationLists(f *testing.F) {
	f.Add([]byte{listBaseIndex, 1, listOffsetPair, 0, 8, 2, opRSPOffset, 16, listEnd})
	f.Add(slices.Concat(make([]byte, 8), []byte{8, 0, 0, 0, 0, 0, 0, 0, 2, 0, opRSPOffset, 16}, make([]byte, 16)))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, all := range [][][]byte{slices.Collect(locationList(&cursor{data: data})), slices.Collect(oldLocationList(&cursor{data: data}))} {
			if len(all) > len(data) || len(bytes.Join(all, nil)) > len(data) {
				t.Fatalf("%d bytes give %q", len(data), all)
			}
		}
	})
}
