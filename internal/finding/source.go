package finding

import (
	"fmt"
	"strings"

	"symfuzz/internal/program"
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
type Sources struct{ text program.SourceText }

// excerpt returns the lines around one, or nil if they cannot be had.
func (s *Sources) excerpt(path string, line int) *store.Excerpt {
	lines := s.text.Lines(path)
	if line < 1 || line > len(lines) {
		return nil
	}
	excerpt := &store.Excerpt{FirstLine: max(line-contextLines, 1)}
	for _, text := range lines[excerpt.FirstLine-1 : min(line+contextLines, len(lines))] {
		excerpt.Lines = append(excerpt.Lines, strings.TrimRight(text[:min(len(text), maxLineLength)], "\r"))
	}
	return excerpt
}

// Place describes an instruction by its innermost frame outside the standard headers, with its source.
func (s *Sources) Place(at program.Location) store.Frame {
	frames := at.Module.Symbolize(at.Addr)
	for len(frames) > 1 && frames[0].InStandardLibrary() {
		frames = frames[1:]
	}
	frame := Frame{frames[0], at}.Stored()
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
	return frame
}
