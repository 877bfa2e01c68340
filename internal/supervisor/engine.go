package supervisor

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

// Engine is a supervised process's side of the arrangement. It is safe for concurrent use.
type Engine struct {
	Briefing
	// Stderr is the user's standard error. What goes to os.Stderr is shown only as part of a diagnosis.
	Stderr *os.File

	ran      atomic.Bool  // since the last beat
	patience atomic.Int64 // in beats; 0 is without end

	mu      sync.Mutex
	records *os.File
	slots   int64
}

// Attach returns nil in a process that no supervisor started. It leaves the environment
// as the user had it, since the program under test gets that.
func Attach() (*Engine, error) {
	value, supervised := os.LookupEnv(variable)
	if !supervised {
		return nil, nil
	}
	files, err := inheritedChannels(value)
	e := &Engine{Stderr: files.terminal, records: files.records}
	if err == nil {
		defer files.briefing.Close()
		err = json.NewDecoder(files.briefing).Decode(&e.Briefing)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is for SymFuzz's own use; unset it", variable)
	}
	_ = os.WriteFile("/proc/self/comm", []byte("symfuzz-engine"), 0) // or else ps and top show "exe"
	go e.beat()
	return e, os.Unsetenv(variable)
}

// Finish tells the supervisor that the exit status to come is meant. Go ends with status 2 on a panic too.
func (e *Engine) Finish() error {
	_, err := e.records.WriteAt([]byte{1}, finishedAt)
	return err
}
