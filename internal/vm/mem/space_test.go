package mem

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func newSpace(t *testing.T, limit uint64) *Space {
	t.Helper()
	s, err := New(limit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// modelPage is what a page should look like through the exported methods. Only its first word is used.
type modelPage struct {
	perm         Perm
	word, mirror uint64
	shadow       bool
}

// TestRestoreAgainstModel applies random operations to a space and to a plain map, over enough runs to evict pages.
func TestRestoreAgainstModel(t *testing.T) {
	const base, count = 0x4000_0000, 24
	rng := rand.New(rand.NewPCG(1, 2))
	s, model := newSpace(t, 1<<20), map[uint64]modelPage{}

	mutate := func() {
		addr := base + rng.Uint64N(count)*PageSize
		perm := []Perm{0, Read, Read | Write, Read | Write, Read | Exec}[rng.IntN(5)]
		p, isMapped := model[addr]
		switch value := rng.Uint64(); rng.IntN(8) {
		case 0:
			if err := s.Map(addr, 2*PageSize, perm); err != nil {
				t.Fatal(err)
			}
			model[addr], model[addr+PageSize] = modelPage{perm: perm}, modelPage{perm: perm}
			return
		case 1:
			s.Unmap(addr, PageSize)
			delete(model, addr)
			return
		case 2:
			if err := s.Protect(addr, PageSize, perm); (err == nil) != isMapped {
				t.Fatalf("Protect of %#x: %v", addr, err)
			}
			p.perm = perm
		case 3:
			if isMapped {
				s.SetShadow(addr, 1, Freed)
				s.SetMirror(addr, value)
				p.shadow, p.mirror = true, value
			}
		default:
			if ok := s.Store64(addr, value); ok != (p.perm&Write != 0) {
				t.Fatalf("Store64 at %#x gave %v", addr, ok)
			} else if ok {
				p.word = value
			}
		}
		if isMapped {
			model[addr] = p
		}
	}
	verify := func(run int) {
		for addr := uint64(base); addr <= base+count*PageSize; addr += PageSize {
			var got modelPage
			var isMapped bool
			got.perm, isMapped = s.Perm(addr)
			got.word, _ = s.Load64(addr)
			_, got.mirror, _ = s.NextMirror(addr, addr+PageSize)
			_, got.shadow = s.FindShadow(addr, PageSize, Freed)
			want, wantMapped := model[addr]
			if want.perm == 0 {
				want.word = 0
			}
			if got != want || isMapped != wantMapped {
				t.Fatalf("run %d, page %#x: got %+v (mapped %v), want %+v (mapped %v)", run, addr, got, isMapped, want, wantMapped)
			}
		}
	}

	for range 200 {
		mutate()
	}
	s.Snapshot()
	snapshot, room := maps.Clone(model), s.Room()
	for run := range 2000 {
		for range rng.IntN(20) * (run / 100 % 2) {
			mutate()
		}
		verify(run)
		s.Restore()
		model = maps.Clone(snapshot)
		verify(run)
	}
	if s.Room() != room || s.Failure() != nil {
		t.Errorf("room %d, at the snapshot %d; failure %v", s.Room(), room, s.Failure())
	}
}

func TestIdlePagesLeaveTheRestoreList(t *testing.T) {
	const addr, size = 0x4000_0000, 1000 * PageSize
	s := newSpace(t, size)
	if err := s.Map(addr, size, Read|Write); err != nil {
		t.Fatal(err)
	}
	s.Snapshot()
	data, _ := s.Writable(addr, size)
	fill(data, 7)
	for range backupLooks + sampleEvery + 2 {
		s.Restore()
		s.Store64(addr, 1)
	}
	if len(s.dirty) != 1 {
		t.Errorf("%d pages are still restored on each run, want 1", len(s.dirty))
	}
}

func TestBadRangesAreRefused(t *testing.T) {
	s := newSpace(t, 4*PageSize)
	for _, span := range []Span{{0, PageSize}, {Limit, PageSize}, {MinAddr + 1, 1}, {MinAddr, ^uint64(0)}, {1 << 32, PageSize}, {ArenaBase, PageSize}} {
		if err := s.Map(span.Addr, span.Size, Read); !errors.Is(err, ErrRange) {
			t.Errorf("Map(%#x, %#x): %v", span.Addr, span.Size, err)
		}
		if _, ok := s.Readable(span.Addr, span.Size); ok {
			t.Errorf("%#x is readable", span.Addr)
		}
	}
	if err := s.Map(MinAddr, 5*PageSize, Write); !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("mapping past the limit: %v", err)
	}
}

func TestAMappedFileIsAPrivateCopy(t *testing.T) {
	const addr, size = 0x4000_0000, copyChunk + 2*PageSize
	path := filepath.Join(t.TempDir(), "file")
	for _, length := range []int{size - PageSize - 5, size + 9, 1} {
		content := bytes.Repeat([]byte{byte(length)}, PageSize+length)
		content[PageSize] = 1
		want := append(content[PageSize:], make([]byte, size)...)[:size]
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		spaces := []*Space{newSpace(t, size), newSpace(t, size)}
		for _, s := range spaces {
			if err := s.MapFile(addr, size, Read|Write, f, PageSize); err != nil {
				t.Fatal(err)
			}
		}
		if err := errors.Join(f.Close(), os.Truncate(path, 0)); err != nil {
			t.Fatal(err)
		}
		for _, s := range spaces {
			data, _ := s.Writable(addr, size)
			if !bytes.Equal(data, want) {
				t.Errorf("a mapping of %d bytes of a file differs from them", length)
			}
			fill(data, 9)
		}
	}
}
