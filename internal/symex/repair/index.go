package repair

import (
	"slices"

	"symfuzz/internal/expr"
	"symfuzz/internal/semantics"
	"symfuzz/internal/symex/trace"
	"symfuzz/internal/technique"
)

// SameIndex changes the earlier indexes that equalled a changed one along with it. A command that
// names a slot often needs the one that filled the slot to name the same, and no term links the two.
var SameIndex = technique.New("same-index")

// WithSameIndex returns that draft, if the first steps of a trace have such an index.
func (d Draft) WithSameIndex(tr *trace.Trace, steps int, changed []int) []Draft {
	if len(d.Input) != len(tr.Input) || len(changed) > trace.MaxField {
		return nil
	}
	input := slices.Clone(d.Input)
	for _, s := range tr.Steps[:steps] {
		if s.Assumed == nil || s.Assumed.Kind != semantics.PinAddress || tr.BytesOf(s.Cond).Len() > trace.MaxField {
			continue
		}
		for _, offset := range expr.Inputs(s.Cond) {
			if i := slices.IndexFunc(changed, func(c int) bool { return tr.Input[c] == tr.Input[offset] }); i >= 0 && !slices.Contains(d.Kept, offset) {
				input[offset] = d.Input[changed[i]]
			}
		}
	}
	if slices.Equal(input, d.Input) {
		return nil
	}
	return []Draft{{input, d.Kept, d.By | SameIndex}}
}
