package semantics

import (
	"testing"

	"symfuzz/internal/expr"
)

// FuzzScanner checks that any format and text are read to an end, under conditions that hold for that text.
func FuzzScanner(f *testing.F) {
	f.Add("%d,%3x %*s%n", "12,ff word")
	f.Add("%[^]a-]%5c%%%lf", "xyz-1234%-.5e3")
	f.Add("%hhhi%99999999999999999999[", "0x")
	f.Add("%n%n%n%n%n%n", "")
	f.Fuzz(func(t *testing.T, format, text string) {
		r := &recorder{builder: expr.NewBuilder([]byte(text))}
		// With no conversion counted as stored, the scanner touches no guest memory.
		tracer := &Tracer{terms: terms{r.builder}, listener: r, assumed: map[*expr.Term]bool{}, bounds: map[*expr.Term]arc{}}
		cells := make([]cell, len(text))
		for i := range cells {
			split(cells[i:i+1], r.builder.Input(i))
		}
		s := scanner{reader: reader{call: &call{Tracer: tracer, terms: tracer.terms}, text: cells}, format: []byte(format), inRegisters: make([]uint64, len(format))}
		if s.scan(0); !r.admits([]byte(text)) {
			t.Errorf("path %v", r.path)
		}
	})
}
