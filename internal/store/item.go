package store

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Shelf is one of the folders that hold inputs.
type Shelf string

// The shelves, by AFL++'s names where it has them.
const (
	Queue       Shelf = "queue"
	Crashes     Shelf = "crashes"
	Hangs       Shelf = "hangs"
	OutOfMemory Shelf = "oom"
)

// Origin says where an input came from. Its values are those of found_by in the summary.
type Origin string

// The origins of inputs.
const (
	Seed     Origin = "seed"
	Fuzz     Origin = "fuzz"
	Symbolic Origin = "symbolic"
	Import   Origin = "import"
)

// Provenance says when and how an input was found.
type Provenance struct {
	Origin   Origin
	Time     time.Duration // since the campaign began; file names hold it in milliseconds
	Execs    uint64
	Parent   int    // for Fuzz, the queue id of the input that was mutated; for Import, its id at the peer
	SeedName string // for Seed, the name of the user's file
	Peer     string // for Import, the name of the fuzzer that found it
}

// Item is an input's place in the folder.
type Item struct {
	ID   int
	Name string // relative to the instance's folder, as in "queue/id:000007,..."
	Provenance
}

// Reserve returns the place for a shelf's next input. The id is used up even if nothing is saved there.
func (s *Store) Reserve(shelf Shelf, from Provenance) Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	item := s.next(shelf, from)
	s.nextID[shelf]++
	return item
}

func (s *Store) next(shelf Shelf, from Provenance) Item {
	id := s.nextID[shelf]
	return Item{ID: id, Name: filepath.Join(string(shelf), fileName(id, from)), Provenance: from}
}

// Add saves a shelf's next input. The inputs that it saves appear in the order of their ids and leave
// no gap, however the process ends: at a gap, afl-fuzz would stop importing for good.
func (s *Store) Add(shelf Shelf, from Provenance, input []byte) (Item, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	item := s.next(shelf, from)
	err := s.Save(item, input)
	if err == nil {
		s.nextID[shelf]++
	}
	return item, err
}

// Holds reports whether a shelf has an input. It reads the shelf, so it is for small ones.
func (s *Store) Holds(shelf Shelf, input []byte) bool {
	items, _ := s.List(shelf) // a shelf that cannot be read holds nothing
	return slices.ContainsFunc(items, func(item Item) bool {
		saved, err := s.Load(item)
		return err == nil && bytes.Equal(saved, input)
	})
}

// Save writes an input to its place, or replaces the one there. A crash is synced to the disk.
func (s *Store) Save(item Item, input []byte) error {
	return s.write(item.Name, input, filepath.Dir(item.Name) == string(Crashes))
}

// Load reads a saved input.
func (s *Store) Load(item Item) ([]byte, error) { return os.ReadFile(s.Path(item)) }

// Path returns an item's path, relative to the working directory if the output folder's was.
func (s *Store) Path(item Item) string { return filepath.Join(s.dir, item.Name) }

// List returns the inputs on a shelf, in the order of their ids.
func (s *Store) List(shelf Shelf) ([]Item, error) { return list(s.dir, shelf) }

func list(dir string, shelf Shelf) ([]Item, error) {
	files, err := os.ReadDir(filepath.Join(dir, string(shelf)))
	if err != nil {
		return nil, err
	}
	var items []Item
	for _, file := range files {
		if id, from, ok := parseFileName(withColons(file.Name())); ok && isRegular(filepath.Join(dir, string(shelf), file.Name()), file) {
			items = append(items, Item{ID: id, Name: filepath.Join(string(shelf), file.Name()), Provenance: from})
		}
	}
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(a.ID, b.ID) })
	return items, nil
}

func fileName(id int, from Provenance) string {
	when := fmt.Sprintf("time:%d,execs:%d", from.Time.Milliseconds(), from.Execs)
	switch from.Origin {
	case Seed:
		return fmt.Sprintf("id:%06d,%s,orig:%s", id, when, harmless(from.SeedName))
	case Fuzz:
		return fmt.Sprintf("id:%06d,src:%06d,%s,op:havoc", id, from.Parent, when)
	case Import:
		return fmt.Sprintf("id:%06d,sync:%s,src:%06d,%s", id, harmless(from.Peer), from.Parent, when)
	default:
		return fmt.Sprintf("id:%06d,%s,op:%s", id, when, from.Origin)
	}
}

// ProvenanceOf returns what the path of a saved input says of it.
func ProvenanceOf(path string) Provenance {
	_, from, _ := parseFileName(withColons(filepath.Base(path)))
	return from
}

// parseFileName undoes fileName. A field that is missing or damaged reads as zero.
func parseFileName(name string) (id int, from Provenance, ok bool) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(name, ",") {
		key, value, _ := strings.Cut(field, ":")
		fields[key] = value
	}
	number := func(key string, bits int) uint64 {
		if n, err := strconv.ParseUint(fields[key], 10, bits); err == nil {
			return n
		}
		return 0
	}
	const idBits, millisecondBits = 31, 43 // fit an int32 and a time.Duration
	from = Provenance{
		Origin: Seed, SeedName: fields["orig"], Parent: int(number("src", idBits)),
		Time: time.Duration(number("time", millisecondBits)) * time.Millisecond, Execs: number("execs", 64),
	}
	if peer, imported := fields["sync"]; imported {
		from.Origin, from.Peer = Import, peer
	} else if op := fields["op"]; op == string(Symbolic) {
		from.Origin = Symbolic
	} else if op != "" {
		from.Origin = Fuzz
	}
	return int(number("id", idBits)), from, strings.HasPrefix(name, "id:")
}

// harmless reduces a name to a short word that means nothing to a shell, a terminal or gnuplot.
func harmless(name string) string {
	const maxLength = 64
	word := strings.Map(func(r rune) rune {
		if r == '.' || validName.MatchString(string(r)) {
			return r
		}
		return '_'
	}, name)
	return word[:min(len(word), maxLength)]
}
