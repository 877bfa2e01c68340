package program

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// maxSourceSize leaves out the bulk of generated code.
const maxSourceSize = 16 << 20

// SourceText reads source files, each once. Its zero value is ready, and it is safe for concurrent use.
type SourceText struct {
	mu    sync.Mutex
	lines map[string][]string // by path
}

// Lines returns those of a file, or nil if it cannot be read. Callers must not change them.
func (s *SourceText) Lines(path string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines, known := s.lines[path]
	if !known {
		lines = readLines(path)
		if s.lines == nil {
			s.lines = map[string][]string{}
		}
		s.lines[path] = lines
	}
	return lines
}

func readLines(path string) []string {
	if text := ReadSource(path); text != "" {
		return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	}
	return nil
}

// ReadSource returns a source file's text, or "" if it cannot be read.
func ReadSource(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxSourceSize {
		return ""
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return string(text)
}

// GCC places a call at the function's name in C, and at the parenthesis in C++.
var (
	memcpyStarts = regexp.MustCompile(`^(__builtin_+)?memcpy(_chk)?\b`)
	memcpyEnds   = regexp.MustCompile(`\b(__builtin_+)?memcpy(_chk)?\s*\($`)
)

// InlinedCall tells one call in the source from another. A fortified memcpy has them all at one place, in scopes of their own.
type InlinedCall struct {
	Frame
	in *scope
}

// InlinedMemcpyAt returns the call of memcpy that an instruction was made for, if it was. Only the source can tell.
func (m *Module) InlinedMemcpyAt(addr uint64) (call InlinedCall, ok bool) {
	u := m.debug().unitAt(addr)
	if u == nil {
		return call, false
	}
	r, _ := u.rowAt(addr)
	call = InlinedCall{Frame{File: r.file, Line: int(r.line), Column: int(r.column)}, u.scopes().at(addr)}
	lines := m.text.Lines(call.File)
	if call.Line < 1 || call.Line > len(lines) || call.Column < 1 || call.Column > len(lines[call.Line-1]) {
		return call, false
	}
	const longest = 40 // a line may be huge
	text := lines[call.Line-1]
	return call, memcpyStarts.MatchString(text[call.Column-1:]) || text[call.Column-1] == '(' && memcpyEnds.MatchString(text[max(0, call.Column-longest):call.Column])
}
