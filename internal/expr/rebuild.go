package expr

// Rebuild returns t's operator applied to other operands of the same widths. The term t may
// come from another Builder, so this copies a graph with some of its parts replaced.
func (b *Builder) Rebuild(t *Term, args [3]*Term) *Term {
	x, y := args[0], args[1]
	switch t.op { // the operators whose normal form depends on their operands' shape
	case OpExtract:
		return b.Extract(x, int(t.imm), t.Width())
	case OpConcat:
		return b.Concat(x, y)
	case OpSExt:
		return b.SExt(x, t.Width())
	case OpNot:
		return b.Not(x)
	case OpAdd:
		return b.Add(x, y)
	case OpEq:
		return b.Eq(x, y)
	case OpUlt:
		return b.Ult(x, y)
	}
	return b.intern(t.op, t.Width(), t.imm, t.table, args)
}
