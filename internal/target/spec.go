package target

import (
	"errors"
	"path"
	"regexp"
	"strconv"
	"strings"

	"symfuzz/internal/program"
)

// spec is a site as the user wrote it: a function, a file and line, or else an address.
type spec struct {
	text     string
	module   string // "" for any
	function string
	file     string
	line     int
	addr     uint64
}

const specForms = "write a function, file.c:LINE or 0xADDRESS"

var (
	// A column may follow the line, as compilers and sanitizers print it.
	lineSpec = regexp.MustCompile(`^(.+?):([0-9]+)(:[0-9]+)?:?$`)
	// sourceName matches a source file that lacks a valid line number.
	sourceName = regexp.MustCompile(`\.(c|cc|cpp|cxx|h|hh|hpp|rs)(:.*)?$`)
)

func parseSpec(text string) (spec, error) {
	s := spec{text: text}
	if module, rest, ok := strings.Cut(text, "!"); ok && !strings.HasSuffix(strings.TrimSpace(module), "operator") {
		s.module, text = module, rest
	}
	var err error
	match := lineSpec.FindStringSubmatch(text)
	switch {
	case text == "":
		return s, errors.New("it names no site; " + specForms)
	case match != nil:
		s.file = cleanPath(match[1])
		if s.line, err = strconv.Atoi(match[2]); err != nil || s.line == 0 {
			return s, errors.New("the line number is out of range; lines count from 1")
		}
	case strings.HasPrefix(strings.ToLower(text), "0x"):
		if s.addr, err = strconv.ParseUint(text[len("0x"):], 16, 64); err != nil {
			return s, errors.New("the address is not a 64-bit hexadecimal number; copy it from objdump -d")
		}
	case text[0] >= '0' && text[0] <= '9':
		return s, errors.New("a bare number is ambiguous; " + specForms)
	case sourceName.MatchString(text):
		return s, errors.New("the file has no line number; " + specForms)
	default:
		s.function = text
	}
	return s, nil
}

// namesModule accepts a module's file name or soname, with or without a folder, the version and ".so".
func namesModule(name string, m *program.Module, prog *program.Program) bool {
	name = path.Base(name)
	if m == prog.Main && name == path.Base(prog.Path) {
		return true
	}
	for _, full := range []string{m.Name, m.Soname} {
		if full == name || strings.HasPrefix(full, name+".") {
			return true
		}
	}
	return false
}
