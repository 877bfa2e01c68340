package finding

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"symfuzz/internal/program"
	"symfuzz/internal/sourcetree"
	"symfuzz/internal/store"
)

const (
	// contextLines are quoted on each side of a line, as in a diff.
	contextLines = 3
	// maxLineLength leaves out the bulk of generated code.
	maxLineLength = 200
	// MaxStoredFrames keeps the stack of an endless recursion from filling the summary.
	MaxStoredFrames = 32
)

// Sources quotes the program's source, so that a report needs only the output folder.
// It is safe for concurrent use.
type Sources struct {
	text  program.SourceText
	paths sync.Map // from those of debug information to this machine's
}

func (s *Sources) lines(path string) []string {
	if lines := s.text.Lines(path); lines != nil || path == "" {
		return lines
	}
	found, known := s.paths.Load(path)
	if !known {
		found = sourcetree.Here().Path(path)
		s.paths.Store(path, found)
	}
	return s.text.Lines(found.(string))
}

// Line returns the text of one, if that can be had.
func (s *Sources) Line(path string, line int) (string, bool) {
	lines := s.lines(path)
	if line < 1 || line > len(lines) {
		return "", false
	}
	return shortLine(lines[line-1]), true
}

func shortLine(text string) string {
	return strings.TrimRight(text[:min(len(text), maxLineLength)], "\r")
}

// Evidence describes a finding by itself, without its input.
func (s *Sources) Evidence(f *Finding) store.Evidence {
	e := store.Evidence{Error: Explanation(f), Cause: f.Cause, Caveat: f.Caveat(), Suppression: f.Suppression(), PastTimeLimit: f.PastTimeLimit, Stack: s.Stack(f.Stack)}
	if f.Object != nil {
		e.Allocated, e.Freed = s.Stack(f.Object.AllocStack), s.Stack(f.Object.FreeStack)
	}
	if f.Replaced != "" {
		e.Stack = slices.Insert(e.Stack, 0, store.Frame{Function: f.Replaced, Runtime: true})
	}
	return e
}

// excerpt returns the lines around one, or nil if they cannot be had.
func (s *Sources) excerpt(path string, line int) *store.Excerpt {
	lines := s.lines(path)
	if line < 1 || line > len(lines) {
		return nil
	}
	excerpt := &store.Excerpt{FirstLine: max(line-contextLines, 1)}
	for _, text := range lines[excerpt.FirstLine-1 : min(line+contextLines, len(lines))] {
		excerpt.Lines = append(excerpt.Lines, shortLine(text))
	}
	return excerpt
}

// Place describes an instruction by its innermost frame outside the standard headers, with its source.
func (s *Sources) Place(at program.Location) store.Frame {
	frames := at.Module.Symbolize(at.Addr)
	for len(frames) > 1 && frames[0].InStandardLibrary() {
		frames = frames[1:]
	}
	frame := Frame{Frame: frames[0], At: at}.Stored()
	frame.Source = s.excerpt(frame.File, frame.Line)
	return frame
}

// Stack describes a call stack, with the source of its innermost frame outside the runtime libraries.
func (s *Sources) Stack(frames []Frame) (stack []store.Frame) {
	quoted := false
	for _, f := range frames[:min(len(frames), MaxStoredFrames)] {
		frame := f.Stored()
		if !quoted && !frame.Runtime {
			frame.Source, quoted = s.excerpt(frame.File, frame.Line), true
		}
		stack = append(stack, frame)
	}
	return stack
}

// Stored returns the frame in the form that is saved, with no source.
func (f Frame) Stored() store.Frame {
	at := f.At
	frame := store.Frame{
		Function: f.Function, File: f.File, Line: f.Line, Column: f.Column,
		Address: fmt.Sprintf("%#x", at.Addr), Runtime: !f.InProgram(),
	}
	if at.Module != nil {
		frame.Module = at.Module.Name
	}
	if f.Values != nil {
		frame.Arguments, frame.Variables = storedValues(f.Values.Arguments), storedValues(f.Values.Variables)
	}
	return frame
}

func storedValues(values []program.Value) (stored []store.Value) {
	for _, v := range values {
		stored = append(stored, store.Value(v))
	}
	return stored
}
