package solver

import "testing"

func TestZ3FactorsANumber(t *testing.T) {
	r := newRun([]byte{2, 0, 2, 0})
	x, y := r.ZExt(r.word(0, 2), 32), r.ZExt(r.word(2, 2), 32)
	solve(t, withZ3(t), r.query(r.is(r.Mul(x, y), 40009*50021)), Sat)
}
