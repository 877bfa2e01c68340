package suppress

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"symfuzz/internal/errkind"
)

// ubsanChecks has UBSan's types of suppression that are not named as their errors are.
var ubsanChecks = map[string][]string{
	"null":                      {"null-pointer-use", "type-mismatch"},
	"pointer-overflow":          {"pointer-overflow", "nullptr-with-offset", "nullptr-with-nonzero-offset", "nullptr-after-nonzero-offset"},
	"alignment":                 {"misaligned-pointer-use", "alignment-assumption"},
	"object-size":               {"insufficient-object-size"},
	"shift-base":                {"invalid-shift-base"},
	"shift-exponent":            {"invalid-shift-exponent"},
	"shift":                     {"invalid-shift-base", "invalid-shift-exponent", "shift-out-of-bounds"},
	"bounds":                    {"out-of-bounds-index"},
	"unreachable":               {"unreachable-call"},
	"return":                    {"missing-return"},
	"vla-bound":                 {"non-positive-vla-index"},
	"bool":                      {"invalid-bool-load"},
	"enum":                      {"invalid-enum-load"},
	"function":                  {"function-type-mismatch"},
	"returns-nonnull-attribute": {"invalid-null-return"},
	"nullability-return":        {"invalid-null-return"},
	"nonnull-attribute":         {"invalid-null-argument"},
	"nullability-arg":           {"invalid-null-argument"},
	"vptr":                      {"dynamic-type-mismatch"},
	"cfi":                       {"cfi-bad-type"},
}

// unchecked has the sanitizers' types that no error of a run has, or that go by something other than a stack.
var unchecked = []string{"race", "race_top", "mutex", "thread", "signal", "deadlock", "called_from_lib", "odr_violation", "vptr_check", "invalid-objc-cast"}

const leak = "memory-leak"

// Line returns the rule for errors of a kind that are blamed on one name: a function, a file.c:LINE or a module+0xADDRESS.
func Line(kind, name string) string {
	if strings.Contains(name, ":") && !strings.Contains(name, "::") {
		return kind + ":" + name + "$"
	}
	return kind + ":^" + name + "$"
}

// parseLine reads KIND:PATTERN.
func parseLine(line string) (*Rule, error) {
	kind, pattern, _ := strings.Cut(line, ":")
	kind, pattern = strings.TrimSpace(kind), strings.TrimSpace(pattern)
	if pattern == "" {
		return nil, fmt.Errorf("%.80q is no rule; write KIND:PATTERN, as in heap-buffer-overflow:parse_header, or one of Valgrind's blocks", line)
	}
	rule, names, ownOnly := &Rule{Name: line}, frame.names, strings.HasSuffix(pattern, "$")
	switch {
	case kind == "leak":
		rule.admits, ownOnly = isOneOf(leak), false
	case kind == "interceptor_name":
		rule.admits, ownOnly = inLibraryCall, true
		names = func(f frame) []string { return []string{f.Function} }
	case kind == "interceptor_via_fun", kind == "interceptor_via_lib":
		rule.admits, ownOnly = inLibraryCall, false
	case kind == "undefined":
		rule.admits, ownOnly = func(e Error) bool { return errkind.IsUndefinedBehaviour(e.Kind) }, true
	case ubsanChecks[kind] != nil:
		rule.admits, ownOnly = isOneOf(ubsanChecks[kind]...), true
	case kind == "*":
		rule.admits = func(Error) bool { return true }
	case errkind.IsName(kind):
		rule.admits, ownOnly = isOneOf(kind), ownOnly || errkind.IsUndefinedBehaviour(kind)
	case !slices.Contains(unchecked, kind):
		return nil, fmt.Errorf("%.80q is no kind of error; write it as a finding has it, such as heap-buffer-overflow, or * for any", kind)
	}
	expression, err := template(pattern)
	rule.matches = func(stack []frame) bool {
		return slices.ContainsFunc(stack, func(f frame) bool {
			return (f.own || !ownOnly) && slices.ContainsFunc(names(f), func(name string) bool { return name != "" && expression.MatchString(name) })
		})
	}
	return rule, err
}

// template compiles a pattern of the sanitizers': it matches any part of a name unless ^ or $ ties it to an end, and * is any text.
func template(pattern string) (*regexp.Regexp, error) {
	var start, end string
	if rest, ok := strings.CutPrefix(pattern, "^"); ok {
		start, pattern = "^", rest
	}
	if rest, ok := strings.CutSuffix(pattern, "$"); ok {
		end, pattern = "$", rest
	}
	return regexp.Compile(start + wildcards(pattern, `\*`, ".*") + end)
}

func (f frame) names() []string {
	names := []string{f.Function, f.File}
	if f.Line > 0 {
		names = append(names, fmt.Sprintf("%s:%d", f.File, f.Line))
	}
	if m := f.at.Module; m != nil {
		names = append(names, m.Path, m.Soname, fmt.Sprintf("%s+%#x", m.Name, f.at.Addr))
	}
	return names
}

func isOneOf(kinds ...string) func(Error) bool {
	return func(e Error) bool { return slices.Contains(kinds, e.Kind) }
}

// inLibraryCall matches the errors that AddressSanitizer would see in an interceptor.
func inLibraryCall(e Error) bool {
	inLibrary := e.Function != "" || len(e.Stack) > 0 && e.Stack[0].Module != nil && e.Stack[0].Module.Runtime()
	return inLibrary && (errkind.BadAccess.Admits(e.Kind, 0) || errkind.Overlap.Admits(e.Kind, 0))
}
