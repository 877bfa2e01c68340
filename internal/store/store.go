// Package store keeps a campaign's output folder, in AFL++'s layout.
//
// Every file appears whole or not at all, and the names of the saved inputs say when and how each
// was found. So a campaign can resume from its folder however its process ended.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Store is one instance's folder, OUT/NAME, locked against other processes. It is safe for concurrent use.
type Store struct {
	dir      string
	lock     *os.File
	previous Summary

	mu     sync.Mutex
	nextID map[Shelf]int
}

// temporaryPrefix starts the name of a file that is still being written.
const temporaryPrefix = ".partial-"

// validName is AFL++'s rule for instance names.
var validName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Open creates the folder out/name, or takes up the one that an earlier campaign left.
func Open(out, name string) (*Store, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("the name %q may hold only letters, digits, - and _", name)
	}
	s := &Store{dir: filepath.Join(out, name), nextID: map[Shelf]int{}}
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot create the output folder: %w; choose another with -o", err)
	}
	if err := s.takeLock(); err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// takeLock locks the folder itself, as afl-fuzz does, so the two keep out of each other's way too.
func (s *Store) takeLock() (err error) {
	if s.lock, err = os.Open(s.dir); err != nil {
		return err
	}
	if err = unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return nil
	}
	s.lock.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another fuzzer is using %s; stop it, or choose another folder with -o", s.dir)
	}
	return fmt.Errorf("cannot lock %s: %w; choose a folder on a local disk with -o", s.dir, err)
}

func (s *Store) prepare() error {
	if err := s.claim(); err != nil {
		return err
	}
	for _, shelf := range []Shelf{Queue, Crashes, Hangs} {
		if err := os.MkdirAll(filepath.Join(s.dir, string(shelf)), 0o777); err != nil {
			return err
		}
		items, err := s.List(shelf)
		if err != nil {
			return err
		}
		if len(items) > 0 {
			s.nextID[shelf] = items[len(items)-1].ID + 1
		}
	}
	return nil
}

// claim makes sure that the folder is empty or a campaign's, and marks it as a campaign's.
func (s *Store) claim() error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var leftovers []string
	for _, file := range files {
		if strings.HasPrefix(file.Name(), temporaryPrefix) {
			leftovers = append(leftovers, filepath.Join(s.dir, file.Name()))
		}
	}
	if len(files) == len(leftovers) {
		err = s.WriteSummary(Summary{})
	} else if s.previous, err = readSummary(filepath.Join(s.dir, summaryFile)); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s holds files that are not from SymFuzz; choose another folder with -o", s.dir)
	}
	if err != nil {
		return err
	}
	for _, path := range leftovers {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// Close releases the folder.
func (s *Store) Close() { s.lock.Close() }

// Dir returns the folder's path.
func (s *Store) Dir() string { return s.dir }

// Previous returns the summary that the folder held when it was opened.
func (s *Store) Previous() Summary { return s.previous }

// CurrentInput returns the path that the program is told its input has. No such file is written.
func (s *Store) CurrentInput() string { return filepath.Join(s.dir, ".cur_input") }

// write replaces a file in one step. A durable file survives a power cut once write returns.
func (s *Store) write(name string, data []byte, durable bool) error {
	path := filepath.Join(s.dir, name)
	temporary := filepath.Join(s.dir, temporaryPrefix+strings.ReplaceAll(name, "/", "-"))
	err := writeFile(temporary, os.O_TRUNC, data, durable)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err == nil && durable {
		err = syncFolder(filepath.Dir(path))
	}
	if err != nil {
		os.Remove(temporary)
		return writeError(path, err)
	}
	return nil
}

func writeFile(path string, mode int, data []byte, durable bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

func writeError(path string, err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot write %s: %w; once that is fixed, the same command resumes the campaign", path, err)
}
