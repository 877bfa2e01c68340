package report

import (
	"fmt"
	"io"
	"strings"

	"symfuzz/internal/finding"
	"symfuzz/internal/vm"
)

// maxFrames keeps the report of an endless recursion on one screen.
const maxFrames = 32

// Finding writes a finding in the layout of AddressSanitizer's reports, which people and tools already read.
func Finding(w io.Writer, f *finding.Finding) {
	fmt.Fprintf(w, "ERROR: SymFuzz: %s%s\n", f.Kind, onAddress(f))
	if f.Size > 0 {
		fmt.Fprintln(w, f.Access())
	}
	if f.Detail != "" {
		fmt.Fprintln(w, Escape(f.Detail))
	}
	writeStack(w, f.Replaced, f.Stack)
	if o := f.Object; o != nil {
		if f.Addr != 0 { // an unset value has an origin, but no address
			fmt.Fprintf(w, "%#x is located %s [%#x,%#x)\n", f.Addr, o.Relation(f.Addr), o.Addr, o.Addr+o.Size)
		}
		allocated := "allocated here:"
		if o.Freed {
			fmt.Fprintln(w, "freed here:")
			writeStack(w, "", o.FreeStack)
			allocated = "previously " + allocated
		}
		fmt.Fprintln(w, allocated)
		writeStack(w, "", o.AllocStack)
	}
	writeValues(w, f)
	if f.Cause != "" {
		fmt.Fprintln(w, "CAUSE:", Escape(f.Cause))
	}
	if caveat := f.Caveat(); caveat != "" {
		fmt.Fprintln(w, "HINT:", caveat)
	}
	fmt.Fprintln(w, toSuppress+Escape(f.Suppression()))
	fmt.Fprintln(w, "SUMMARY: SymFuzz:", Headline(f))
}

// writeValues comes after the stacks, so that tools which read those find nothing new in them.
func writeValues(w io.Writer, f *finding.Finding) {
	var calls, variables []string
	for _, each := range f.Stack {
		frame := each.Stored()
		if frame.Arguments != nil {
			calls = append(calls, callText(frame))
		}
		for _, v := range frame.Variables {
			variables = append(variables, v.Name+" = "+v.Text)
		}
	}
	for i, lines := range [][]string{calls, variables} {
		if lines == nil {
			continue
		}
		fmt.Fprintln(w, [...]string{"arguments:", "variables of the faulting line:"}[i])
		for _, line := range lines {
			fmt.Fprintf(w, "    %s\n", Escape(line))
		}
		fmt.Fprintln(w)
	}
}

// Headline names a finding in a few words: its kind, and its innermost place outside the runtime libraries.
func Headline(f *finding.Finding) string {
	words, site := []string{string(f.Kind)}, f.Site()
	if source := site.Source(); source != "" {
		words = append(words, source)
	} else if site.At.Module != nil {
		words = append(words, offset(site))
	}
	if site.Function != "" {
		words = append(words, "in", site.Function)
	}
	return Escape(strings.Join(words, " "))
}

func onAddress(f *finding.Finding) string {
	switch {
	case f.Kind == vm.SEGV:
		return fmt.Sprintf(" on unknown address %#x", f.Addr)
	case f.Addr != 0:
		return fmt.Sprintf(" on address %#x", f.Addr)
	}
	return ""
}

// writeStack lists frames, below the library function that the machine stood in for, if there is one.
// Addresses are those that objdump prints, so they do not depend on where a module was loaded.
func writeStack(w io.Writer, replaced string, frames []finding.Frame) {
	var lines []string
	if replaced != "" {
		lines = append(lines, "in "+replaced)
	}
	for _, frame := range frames {
		lines = append(lines, frameText(frame))
	}
	for i, line := range lines[:min(len(lines), maxFrames)] {
		fmt.Fprintf(w, "    #%d %s\n", i, Escape(line))
	}
	if len(lines) > maxFrames {
		fmt.Fprintln(w, "    ...")
	}
	fmt.Fprintln(w)
}

func frameText(frame finding.Frame) string {
	text := fmt.Sprintf("%#x", frame.At.Addr)
	if frame.Function != "" {
		text += " in " + frame.Function
	}
	switch {
	case frame.At.Module == nil:
		return text + " (<unknown module>)"
	case frame.Source() == "":
		return text + " " + offset(frame)
	case frame.Column > 0:
		return fmt.Sprintf("%s %s:%d:%d", text, frame.File, frame.Line, frame.Column)
	}
	return fmt.Sprintf("%s %s:%d", text, frame.File, frame.Line)
}

func offset(frame finding.Frame) string {
	return fmt.Sprintf("(%s+%#x)", frame.At.Module.Name, frame.At.Addr)
}
