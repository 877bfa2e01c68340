package distance

import (
	"container/heap"
	"math"

	"symfuzz/internal/cfg"
)

// field holds a distance for each block, or for each node of some other graph.
type field []float32

var unreachable = float32(math.Inf(1))

func newField(nodes int) field {
	f := make(field, nodes)
	for i := range f {
		f[i] = unreachable
	}
	return f
}

func (f field) has(b cfg.BlockID) bool { return b != cfg.NoBlock && f[b] < unreachable }

func (f field) at(b cfg.BlockID) (float64, bool) {
	if !f.has(b) {
		return 0, false
	}
	return float64(f[b]), true
}

// search is Dijkstra's algorithm over a graph that its caller supplies as it goes.
type search[Node ~int32] struct {
	distances field
	queue     queue[Node]
}

func newSearch[Node ~int32](nodes int) *search[Node] {
	return &search[Node]{distances: newField(nodes)}
}

// offer proposes a distance for a node.
func (s *search[Node]) offer(n Node, distance float32) {
	if distance < s.distances[n] {
		s.distances[n] = distance
		s.queue = append(s.queue, queued[Node]{n, distance})
		heap.Fix(&s.queue, len(s.queue)-1) // heap.Push would allocate
	}
}

// run visits the nodes, nearest first. The visitor offers each one's neighbours.
func (s *search[Node]) run(visit func(n Node, distance float32)) field {
	for len(s.queue) > 0 {
		next := s.queue[0]
		heap.Pop(&s.queue)
		if next.distance == s.distances[next.node] {
			visit(next.node, next.distance)
		}
	}
	return s.distances
}

type queued[Node ~int32] struct {
	node     Node
	distance float32
}

// queue implements heap.Interface. Items enter and leave through the slice itself, so that none is boxed.
type queue[Node ~int32] []queued[Node]

func (q *queue[Node]) Len() int           { return len(*q) }
func (q *queue[Node]) Less(i, j int) bool { return (*q)[i].distance < (*q)[j].distance }
func (q *queue[Node]) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *queue[Node]) Push(item any)      { *q = append(*q, item.(queued[Node])) }
func (q *queue[Node]) Pop() any           { *q = (*q)[:len(*q)-1]; return nil }
