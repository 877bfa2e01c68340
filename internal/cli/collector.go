package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// gcPercent keeps the heap close to what is live. Fuzzing allocates next to nothing, so only the solver pays for that.
	gcPercent = 30
	// leastHeap spares start-up a dozen collections of a heap that only grows.
	leastHeap = 64 << 20
)

// paceCollector sets the garbage collector's pace now and after each of its cycles, unless the user has.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const runtimeLeast = 4 << 20 // the runtime's own least heap, which it scales by the percentage too
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := int(max(sample[0].Value.Uint64(), runtimeLeast))
	debug.SetGCPercent(max(gcPercent, 100*(leastHeap-live)/live))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
