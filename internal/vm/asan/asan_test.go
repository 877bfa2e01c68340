package asan

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/vm/mem"
)

func newRuntime(t *testing.T) *Runtime {
	t.Helper()
	space, err := mem.New(1 << 30)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(space.Close)
	r, err := New(space)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRestoreAndUnmapTakePoisonAway(t *testing.T) {
	r := newRuntime(t)
	addr, _ := r.FindFree(1 << 20)
	if err := r.Map(addr, 1<<20, mem.Read|mem.Write); err != nil {
		t.Fatal(err)
	}
	r.Poison(addr+1<<19+3, 13, UserPoisoned)
	r.Space.Snapshot()
	for run := range 200 { // enough for idle pages to leave the restore list
		switch run % 100 {
		case 0:
			r.Poison(addr, 1<<20, AfterScope)
		case 90:
			r.Unmap(addr, 1<<20)
			if at, found := r.FirstPoisoned(addr, 1<<20); found {
				t.Fatalf("%#x is poisoned, and unmapped", at)
			}
		}
		r.Space.Restore()
		if span, ok := r.Extent(addr + 1<<19 - 1); !ok || span.End != addr+1<<19+3 {
			t.Fatalf("run %d: the extent is %+v", run, span)
		}
	}
}

func TestAnyRangeIsSafe(t *testing.T) {
	r, random := newRuntime(t), rand.New(rand.NewPCG(1, 1))
	edges := []uint64{0, 1 << 27, mem.ExeBase, mem.Limit, mem.ASanOffset, 1 << 32, 1 << 63}
	near := func() uint64 { return edges[random.IntN(len(edges))] + uint64(random.IntN(64)) - 32 }
	for range 2000 {
		addr, size := near(), uint64(random.IntN(5000))
		if addr+1<<16 > mem.Limit {
			size = near()
		}
		r.Poison(addr, size, stackLeft)
		r.FindShadow(addr, size, mem.Poisoned)
		r.PoisonAlloca(addr, size%64)
		r.RegisterGlobals(mem.Span{Addr: addr, Size: size})
		r.Unpoison(addr, size)
		if at, found := r.FirstPoisoned(addr, size); found {
			t.Fatalf("%#x is poisoned after %#x bytes at %#x were allowed", at, size, addr)
		}
	}
	r.Describe(near())
}

func TestParseFrame(t *testing.T) {
	got := parseFrame("3 32 8 9 before:31 64 13 4 a b: 96 4 9 <unknown> 128")
	want := []variable{
		{mem.Span{Addr: 32, Size: 8}, "local variable before"}, {mem.Span{Addr: 64, Size: 13}, "local variable a b"}, {mem.Span{Addr: 96, Size: 4}, "local variable"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseFrame(f *testing.F) {
	f.Add("2 32 8 9 before:31 64 13 7 line:31")
	f.Add("1 32 8 99 short")
	f.Fuzz(func(t *testing.T, description string) {
		for _, v := range parseFrame(description) {
			if name := strings.TrimSpace(strings.TrimPrefix(v.name, "local variable")); !strings.Contains(description, name) {
				t.Errorf("the name %q is not in the description", name)
			}
		}
	})
}

func FuzzOptions(f *testing.F) {
	f.Add("a=1:b='x y',c")
	f.Fuzz(func(t *testing.T, list string) {
		o := Options{}
		if o.Parse(list + ":last=no"); !o.IsOff("last") {
			t.Errorf("the options are %q", o)
		}
	})
}
