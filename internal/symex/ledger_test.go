package symex

import (
	"maps"
	"testing"
)

func FuzzParseLedger(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte("short"))
	f.Add((&Ledger{all: map[uint64]uint32{1: closed, 2: 1000}}).Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		ledger, err := ParseLedger(data)
		if err != nil {
			return
		}
		again, err := ParseLedger(ledger.Bytes())
		if err != nil || !maps.Equal(again.earlier, ledger.earlier) {
			t.Errorf("%v came back as %v, %v", ledger, again, err)
		}
	})
}
