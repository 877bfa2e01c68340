package ubsan

import (
	"testing"

	"symfuzz/internal/errkind"
	"symfuzz/internal/vm/mem"
)

// FuzzHandle gives each handler arbitrary data, as a program that has overwritten its own would.
func FuzzHandle(f *testing.F) {
	const page = mem.ExeBase
	space, err := mem.New(mem.PageSize)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(space.Close)
	f.Add([]byte{}, uint64(0), uint64(0))
	f.Add([]byte("\x00\x00\xff\xff............\x00\x00\x55\x15\x00\x00\x00\x00\x00\x00\x55\x15\x00\x00\x00\x00"), uint64(page), uint64(1<<64-1))
	f.Add([]byte("\x00\x00\x55\x15\x00\x00\x00\x00\x00\x00\x55\x15\x00\x00\x00\x00\x00\x00\x55\x15\x00\x00\x00\x00"), uint64(page+16), uint64(page))
	f.Fuzz(func(t *testing.T, data []byte, a, b uint64) {
		for number, c := range checks {
			if err := space.Map(page, mem.PageSize, mem.Read|mem.Write); err != nil {
				t.Fatal(err)
			}
			space.Poke(page, data[:min(len(data), mem.PageSize)])
			r, failed := HandlerOf(HandlerPrefix+c.name+"_v1_abort").Handle(space, [4]uint64{page, a, b, page})
			if failed && !errkind.IsUndefinedBehaviour(r.Kind) || !errkind.IsUndefinedBehaviour(Trap(int64(number)).Kind) {
				t.Errorf("%s gives %+v, and as a trap %+v", c.name, r, Trap(int64(number)))
			}
		}
	})
}
