package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// bookmarksFile says how far each sibling's shelves have been read.
const bookmarksFile = ".synced.json"

// settleTime is how long a file must have been left alone. afl-fuzz writes its files in place.
const settleTime = 500 * time.Millisecond

// Offer is an input that another fuzzer in the same output folder has saved.
type Offer struct {
	Sibling string
	Shelf   Shelf
	ID      int
	path    string
}

// Siblings follows the other fuzzers in the output folder. It is for one goroutine at a time.
//
// A bookmark is a file's name, and not its id. So when a fuzzer starts over and
// numbers its inputs anew, its bookmark is gone, and its shelves are read from the start.
type Siblings struct {
	store     *Store
	bookmarks map[string]string // by the shelf's path inside the output folder
}

// Siblings takes up where the folder's last campaign left off. Without sound bookmarks it reads everything again.
func (s *Store) Siblings() *Siblings {
	var bookmarks map[string]string
	if text, err := readRegular(filepath.Join(s.dir, bookmarksFile)); err != nil || json.Unmarshal(text, &bookmarks) != nil || bookmarks == nil {
		bookmarks = map[string]string{}
	}
	return &Siblings{s, bookmarks}
}

// Offers returns the siblings' crashes and queue entries that Pass has not been given yet.
// A sibling may come and go at any moment, so what cannot be listed now is left for a later call.
func (s *Siblings) Offers() (offers []Offer) {
	out := filepath.Dir(s.store.dir)
	folders, _ := os.ReadDir(out)
	for _, folder := range folders {
		if name := folder.Name(); name != filepath.Base(s.store.dir) && !strings.HasPrefix(name, ".") {
			offers = slices.Concat(offers, s.unread(out, name, Crashes), s.unread(out, name, Queue))
		}
	}
	return offers
}

func (s *Siblings) unread(out, sibling string, shelf Shelf) (offers []Offer) {
	dir := filepath.Join(out, sibling)
	items, _ := list(dir, shelf)
	bookmark := s.bookmarks[filepath.Join(sibling, string(shelf))]
	read := slices.IndexFunc(items, func(item Item) bool { return filepath.Base(item.Name) == bookmark })
	for _, item := range items[read+1:] {
		path := filepath.Join(dir, item.Name)
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if time.Since(info.ModTime()).Abs() < settleTime {
			break
		}
		offers = append(offers, Offer{sibling, shelf, item.ID, path})
	}
	return offers
}

// Read returns up to maxSize bytes of the input.
func (o Offer) Read(maxSize int) ([]byte, error) {
	file, err := readSeed(o.path, maxSize)
	return file.Data, err
}

// Pass moves the bookmarks past some offers, which must come in the order of Offers.
func (s *Siblings) Pass(offers []Offer) error {
	for _, o := range offers {
		s.bookmarks[filepath.Join(o.Sibling, string(o.Shelf))] = filepath.Base(o.path)
	}
	text, err := json.Marshal(s.bookmarks)
	if err != nil {
		return err
	}
	return s.store.write(bookmarksFile, text, false)
}
