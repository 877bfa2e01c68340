package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Folder holds a file KIND/TOOL/SUBJECT.TRIAL.json for each trial that has ended.
type Folder string

// Path returns the name of a trial's file with the given extension.
func (f Folder) Path(key Key, extension string) string {
	return filepath.Join(string(f), key.String()+extension)
}

// Lock takes a name for this process until release is called or the process ends.
// It returns a nil release if another process has the name.
func (f Folder) Lock(name string) (release func(), err error) {
	path := filepath.Join(string(f), ".locks", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, err
	}
	return func() { file.Close() }, nil
}

// Claim locks a trial. It returns a nil release if the trial is done, or under way in another process.
// A trial is never run twice, since to repeat only those that timed out would flatter the tool.
func (f Folder) Claim(key Key) (release func(), err error) {
	if release, err = f.Lock(key.String()); release == nil {
		return nil, err
	}
	if _, err := os.Stat(f.Path(key, ".json")); !errors.Is(err, fs.ErrNotExist) {
		release()
		return nil, err
	}
	return release, nil
}

// Save writes a record.
func (f Folder) Save(record Record) error {
	text, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(f.Path(record.Key, ".json"), append(text, '\n'))
}

// Load reads every record.
func (f Folder) Load() ([]Record, error) {
	names, err := fs.Glob(os.DirFS(string(f)), "*/*/*.json")
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(names))
	for i, name := range names {
		if records[i], err = read(filepath.Join(string(f), name)); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Read returns one trial's record.
func (f Folder) Read(key Key) (Record, error) { return read(f.Path(key, ".json")) }

func read(path string) (r Record, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err == nil && !r.complete() {
		err = errors.New("it holds no measurement")
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w; delete it to run that trial again", path, err)
	}
	return r, nil
}

func (r Record) complete() bool {
	switch r.Kind {
	case Challenges, Dialogues, Bugs, Reach:
		return r.Hunt != nil
	case Reports:
		return r.Reproduction != nil
	case Ablation:
		return r.Ablated != nil
	case Speed, Harness, Sanitizer:
		return r.Throughput != nil
	case Compute:
		return r.Computation != nil
	case Analyze:
		return r.Analysis != nil
	}
	return false
}

// WriteFile replaces a file in one step, and makes its folder if need be.
func WriteFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	if err := os.WriteFile(draft, content, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
