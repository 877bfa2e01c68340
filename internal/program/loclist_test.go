package program

import (
	"bytes"
	"debug/dwarf"
	"iter"
	"slices"
	"testing"
)

func FuzzLocationLists(f *testing.F) {
	f.Add([]byte{listBaseIndex, 1, listOffsetPair, 0, 8, 2, opRSPOffset, 16, listEnd})
	f.Add(slices.Concat(make([]byte, 8), []byte{8, 0, 0, 0, 0, 0, 0, 0, 2, 0, opRSPOffset, 16}, make([]byte, 16)))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := &scopeReader{debugInfo: &debugInfo{addresses: data}, unit: &dwarf.Entry{}}
		for _, list := range []iter.Seq2[Range, []byte]{r.locationList(&cursor{data: data}, 0), oldLocationList(&cursor{data: data}, 0)} {
			var all [][]byte
			for _, expression := range list {
				all = append(all, expression)
			}
			if len(all) > len(data) || len(bytes.Join(all, nil)) > len(data) {
				t.Fatalf("%d bytes give %q", len(data), all)
			}
		}
	})
}
