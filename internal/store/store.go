// Package store keeps a campaign's output folder, in AFL++'s layout.
//
// Every file appears whole or not at all, and the names of the saved inputs say when and how each
// was found. So a campaign can resume from its folder however its process ended.
package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Store is one instance's folder, OUT/NAME, locked against other processes. It is safe for concurrent use.
type Store struct {
	dir      string
	lock     *os.File
	previous Summary
	rebuilt  bool
	owner    int // the process that stands for the campaign

	mu     sync.Mutex
	nextID map[Shelf]int
}

// temporaryPrefix starts the name of a file that is still being written.
const temporaryPrefix = ".partial-"

// lockPatience outlasts a look by `symfuzz status`, and the exit of a campaign that has just been killed.
const lockPatience = 1500 * time.Millisecond

// validName is AFL++'s rule for instance names.
var validName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Open creates the folder out/name, or takes up the one that an earlier campaign left.
func Open(out, name string) (*Store, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("the name %q may hold only letters, digits, - and _", name)
	}
	s := &Store{dir: filepath.Join(out, name), owner: os.Getpid(), nextID: map[Shelf]int{}}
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

// Exists reports whether out/name holds a campaign.
func Exists(out, name string) bool {
	_, err := os.Stat(filepath.Join(out, name, summaryFile))
	return err == nil || isCampaign(filepath.Join(out, name))
}

// Execs returns the runs that the summary in out/name counts, or 0 if there is no sound one.
func Execs(out, name string) uint64 {
	summary, _ := readSummary(filepath.Join(out, name, summaryFile))
	return summary.Execs
}

// isCampaign recognizes a campaign's folder without its summary: it has a queue, and nothing that shows another fuzzer.
func isCampaign(dir string) bool {
	queue, err := os.Stat(filepath.Join(dir, string(Queue)))
	_, aflErr := os.Stat(filepath.Join(dir, "cmdline")) // which afl-fuzz writes before its first run
	stats, _ := readRegular(filepath.Join(dir, statsFile))
	return err == nil && queue.IsDir() && aflErr != nil && (len(stats) == 0 || bytes.Contains(stats, []byte(": symfuzz")))
}

// takeLock locks the folder itself, as afl-fuzz does, so the two keep out of each other's way too.
func (s *Store) takeLock() (err error) {
	if s.lock, err = os.Open(s.dir); err != nil {
		return err
	}
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err = unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return nil
		}
		if !errors.Is(err, unix.EWOULDBLOCK) || time.Since(start) > lockPatience {
			break
		}
	}
	s.lock.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another fuzzer is using %s; stop it, or work beside it with another --name", s.dir)
	}
	return fmt.Errorf("cannot lock %s: %w; choose a folder on a local disk with -o", s.dir, err)
}

func (s *Store) prepare() error {
	if err := s.claim(); err != nil {
		return err
	}
	for _, shelf := range []Shelf{Queue, Crashes, Hangs, OutOfMemory} {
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
		if s.rebuilt && shelf == Queue && len(items) > 0 {
			s.previous.Inputs, s.previous.Execs = len(items), items[len(items)-1].Execs
		}
	}
	return s.mendPlot()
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
	s.previous, err = readSummary(filepath.Join(s.dir, summaryFile))
	switch lost := errors.Is(err, fs.ErrNotExist) || errors.Is(err, errLostSummary); {
	case len(files) == len(leftovers):
		err = s.WriteSummary(Summary{})
	case lost && isCampaign(s.dir):
		s.rebuilt, err = true, s.WriteSummary(Summary{})
	case lost:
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

// SetOwner names the process to signal in order to stop the campaign, if that is not this one.
// It must be called before the store is shared.
func (s *Store) SetOwner(pid int) { s.owner = pid }

// Dir returns the folder's path.
func (s *Store) Dir() string { return s.dir }

// Previous returns the summary that the folder held when it was opened.
func (s *Store) Previous() Summary { return s.previous }

// LostSummary reports whether the folder held a campaign, but no sound summary of it.
func (s *Store) LostSummary() bool { return s.rebuilt }

// CurrentInput returns the path that the program is told its input has. No such file is written.
func (s *Store) CurrentInput() string { return filepath.Join(s.dir, ".cur_input") }

// WriteSuppressions saves the rules that the campaign has made for itself, and returns the file's path.
func (s *Store) WriteSuppressions(lines []string) (string, error) {
	const name = "existing.supp"
	return filepath.Join(s.dir, name), s.write(name, []byte(strings.Join(lines, "\n")+"\n"), true)
}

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
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NONBLOCK|mode, 0o666) // a FIFO must not hang it
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// readRegular takes anything but a regular file for missing, since reading a FIFO or a device may never end.
func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	}
	return os.ReadFile(path)
}

// isRegular reports whether a folder's entry is a regular file, or a link to one.
func isRegular(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.Type().IsRegular()
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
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
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("cannot write %s: %w; the disk is full: make room, and the same command resumes the campaign", path, err)
	}
	return fmt.Errorf("cannot write %s: %w; once that is fixed, the same command resumes the campaign", path, err)
}
