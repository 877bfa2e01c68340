package judge

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// sanitizerLimit is far above the second that either fuzzer gives a run.
const sanitizerLimit = 5 * time.Second

// Sanitizer is a Checker that runs an AddressSanitizer build.
//
// The sanitizer's own naming of frames takes ten times as long as the run, on the core that the fuzzer
// is using. So it prints bare addresses, and llvm-symbolizer is asked once about each.
type Sanitizer struct {
	command Command
	frames  map[string][]Frame // by place
}

// NewSanitizer returns a Checker for a command whose program was built with -fsanitize=address.
func NewSanitizer(command Command) *Sanitizer {
	return &Sanitizer{command: command, frames: map[string][]Frame{}}
}

// Check implements Checker.
func (s *Sanitizer) Check(ctx context.Context, input string) (*Fault, error) {
	dir, err := os.MkdirTemp("", "asan")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	options := "ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:symbolize=0:log_path=" + filepath.Join(dir, "log")
	if err := s.command.run(ctx, sanitizerLimit, input, options); err != nil {
		return nil, err
	}
	logs, err := os.ReadDir(dir)
	if err != nil || len(logs) == 0 {
		return nil, err
	}
	log, err := os.ReadFile(filepath.Join(dir, logs[0].Name()))
	if err != nil {
		return nil, err
	}
	program, err := filepath.EvalSymlinks(s.command[0])
	if err != nil {
		return nil, err
	}
	fault, places := parseSanitizer(string(log), filepath.Base(program))
	if err := s.symbolize(ctx, places); err != nil {
		return nil, err
	}
	for _, place := range places {
		fault.Stack = append(fault.Stack, s.frames[place]...)
	}
	return fault, nil
}

var (
	sanitizerKind   = regexp.MustCompile(`ERROR: AddressSanitizer: (?:attempting )?([\w-]+)`)
	sanitizerAccess = regexp.MustCompile(`(?m)^(READ|WRITE) of size`)
	sanitizerFrame  = regexp.MustCompile(`(?m)^ +#\d+ 0x[0-9a-f]+ +\((.+)\+(0x[0-9a-f]+)\)`)
)

// parseSanitizer reads a report that has no symbols. It returns the faulting stack apart,
// as places in llvm-symbolizer's form, for the frames in the program and in GCC's sanitizer library.
func parseSanitizer(log, program string) (fault *Fault, places []string) {
	kind := sanitizerKind.FindStringSubmatchIndex(log)
	if kind == nil {
		return nil, nil
	}
	fault = &Fault{Kind: log[kind[2]:kind[3]]}
	first, _, _ := strings.Cut(log[kind[1]:], "\n\n")
	if access := sanitizerAccess.FindStringSubmatch(first); access != nil {
		fault.Access = Access(access[1])
	}
	for _, frame := range sanitizerFrame.FindAllStringSubmatch(first, -1) {
		if name := filepath.Base(frame[1]); name == program || strings.HasPrefix(name, "libasan.") {
			places = append(places, `"`+frame[1]+`" `+frame[2])
		}
	}
	return fault, places
}

func (s *Sanitizer) symbolize(ctx context.Context, places []string) error {
	var unknown []string
	for _, place := range places {
		if _, known := s.frames[place]; !known {
			unknown = append(unknown, place)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	args := append([]string{"--inlines", "--output-style=JSON"}, unknown...)
	text, err := exec.CommandContext(ctx, "llvm-symbolizer", args...).Output()
	if err != nil {
		return fmt.Errorf("llvm-symbolizer: %w", err)
	}
	var answers []struct {
		Symbol []struct {
			FunctionName, FileName string
			Line                   int
		}
	}
	if err := json.Unmarshal(text, &answers); err != nil || len(answers) != len(unknown) {
		return fmt.Errorf("cannot read llvm-symbolizer's answer %.80q; it must be from LLVM 13 or later", text)
	}
	for i, answer := range answers {
		var frames []Frame
		for _, symbol := range answer.Symbol {
			frames = append(frames, newFrame(symbol.FunctionName, symbol.FileName, symbol.Line))
		}
		s.frames[unknown[i]] = frames
	}
	return nil
}
