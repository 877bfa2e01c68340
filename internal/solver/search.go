package solver

import (
	"math"
	"math/bits"

	"symfuzz/internal/expr"
)

// patience is how many moves in a row may fail to help before the search accepts a worse one.
const patience = 200

// search is hill climbing on how far the broken facts are from holding. It meets conditions that
// need many small changes together, such as a count of matches or several coupled inequalities.
func (p *problem) search() Status {
	c := climber{problem: p}
	limit := p.work + p.searchWork
	c.survey()
	for best, failures := c.cost(), 0; best > 0; {
		if p.work += stepWork; p.work > limit || p.expired() || len(c.numbers) == 0 {
			return Unknown
		}
		number := c.numbers[p.random.IntN(len(c.numbers))]
		before := number.get()
		step := c.step(number)
		// A move that helps is made again with twice the step, which crosses a long slope quickly.
		for c.put(number, before+step) {
			cost := c.cost()
			if cost > best && failures < patience {
				break
			}
			before, step = number.get(), 2*step
			if cost == best {
				break
			}
			best, failures = cost, 0
			c.survey()
		}
		failures++
		c.put(number, before)
	}
	return Sat
}

type climber struct {
	*problem
	numbers []number // what a move can change
	known   bitset   // the nodes already searched for numbers
}

// number is input bytes that the program reads as one value, the most significant first.
type number []*variable

func (n number) get() uint64 {
	var v uint64
	for _, b := range n {
		v = v<<8 | b.node.value
	}
	return v
}

// put sets a number, unless a byte would leave its domain.
func (c *climber) put(n number, v uint64) bool {
	for i, b := range n {
		if !b.domain.has(v >> (8 * (len(n) - 1 - i)) & 0xff) {
			return false
		}
	}
	for i, b := range n {
		c.set(b, v>>(8*(len(n)-1-i))&0xff)
	}
	return true
}

// survey adds the numbers under the facts that are now broken.
func (c *climber) survey() {
	for pending := c.brokenFacts(); len(pending) > 0; {
		n := pop(&pending)
		if n.constant() || c.known.has(int(n.index)) {
			continue
		}
		c.known.add(int(n.index))
		if bytes := numberAt(n); bytes != nil && (len(bytes) > 1 || !bytes[0].pinned()) {
			c.numbers = append(c.numbers, bytes)
		}
		pending = append(pending, n.args[:]...)
	}
}

// numberAt returns the bytes of n if it is a plain concatenation of them.
func numberAt(n *node) number {
	var bytes number
	for ; n.op() == expr.OpConcat && n.args[0].isInput(); n = n.args[1] {
		bytes = append(bytes, n.args[0].only)
	}
	if !n.isInput() {
		return nil
	}
	return append(bytes, n.only)
}

// step picks an amount to add to a number.
func (c *climber) step(n number) uint64 {
	if len(n) == 1 && c.random.IntN(2) == 0 {
		return n[0].choiceNear(c.random.Uint64N(256)) - n.get()
	}
	step := uint64(1) << c.random.IntN(8*len(n))
	if c.random.IntN(2) == 0 {
		return -step
	}
	return step
}

// cost is 0 when every fact holds. The logarithm keeps one distant fact from drowning the others.
func (c *climber) cost() float64 {
	var total float64
	for _, n := range c.brokenFacts() {
		total += 1 + math.Log1p(distance(n, n.need, distanceDepth))
		c.work += stepWork / 3
	}
	return total
}

// distanceDepth is how many levels of ANDs and ORs distance looks through.
const distanceDepth = 4

// distance estimates how far n is from matching want.
func distance(n *node, want pattern, depth int) float64 {
	if want.has(n.value) {
		return 0
	}
	x, y := n.args[0], n.args[1]
	switch op := n.op(); {
	case op == expr.OpNot:
		return distance(x, want.inverted(), depth)
	case n.width() == 1 && depth > 0 && (op == expr.OpAnd || op == expr.OpOr):
		dx, dy := distance(x, want, depth-1), distance(y, want, depth-1)
		if (op == expr.OpAnd) == (want.bits == 1) {
			return dx + dy
		}
		return min(dx, dy)
	case op == expr.OpFEq || op == expr.OpFLt:
		if d := math.Abs(expr.Float(x.value, x.width()) - expr.Float(y.value, y.width())); d <= math.MaxFloat64 {
			return d
		}
		return math.MaxFloat64
	case op == expr.OpUlt:
		return float64(difference(x.value, y.value))
	case op == expr.OpEq || op == expr.OpSlt:
		return float64(magnitude(expr.Signed(x.value-y.value, x.width())))
	case op == expr.OpXor || op == expr.OpAnd || op == expr.OpOr:
		return float64(bits.OnesCount64((n.value ^ want.bits) & want.mask))
	}
	return float64(magnitude(expr.Signed(n.value-want.over(n.value), n.width())))
}
