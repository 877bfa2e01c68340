package search

import (
	"bytes"

	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// keywording writes in the constant that a word was compared with, at its own length.
var keywording = technique.New("keyword")

func keywordChoice(k trace.Keyword, state uint64) Choice {
	return Choice{Context: k.Context, Way: trace.HashBytes(k.Want), state: state}
}

func (p *plan) hasKeyword(k trace.Keyword) bool {
	return bytes.Equal(p.Input[k.Have.Offset:][:k.Have.Len], k.Want)
}

func (p *plan) keywords() {
	input := p.Input
	for _, k := range p.Keywords {
		if !p.hasKeyword(k) {
			h, c := p.toward(k.Context, k.Context.PC, false), keywordChoice(k, p.before[k.At].state)
			p.offerChoice(&Task{
				Kind: keywording, ID: p.question(keywording, k.At, c.Way, uint64(k.Have.Offset)), At: k.At, Choice: c,
				Edit: func() []byte { return k.Apply(input) }, target: h.target, cost: h.cost, covered: func() bool { return false },
			}, true, k.Have.Offset)
		}
	}
}
