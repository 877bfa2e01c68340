package program

import (
	"os"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

func TestACallIsBuiltFromTheSignature(t *testing.T) {
	const refused = "cannot call"
	declarations := []struct{ parameters, want string }{
		{"const uint8_t *data, size_t size", "input, its size"},
		{"const void *p, int n, unsigned flags, double scale", "input, its size, 0, 0.0"},
		{"const char *text, size_t flags, struct error *error", "input as a string, 0, 256 zero bytes"},
		{"const char *text, const char **end, _Bool strict", "input as a string, 256 zero bytes, 0"},
		{"const char *begin, const char *end", "input, its end"},
		{"char *line", "input as a string"},
		{"const char *filename, int *width, int *height", "the input's path, 256 zero bytes, 256 zero bytes"},
		{"FILE *in, char *errbuf, int errbufsz", "input as a stream, 65536 zero bytes, 65536"},
		{"int fd", "input as a descriptor"},
		{"const char *src, char *dst, int srcSize, int dstCapacity", "input, 65536 zero bytes, its size, 65536"},
		{"uint8_t *dest, size_t *destLen, const uint8_t *source, size_t sourceLen", "65536 zero bytes, &65536, input, its size"},
		{"const char *name, const void *data, size_t size", "1 zero bytes, input, its size"},
		{"struct opaque *parser, const char *text", refused},
		{"struct error *ctx, const char *text", refused},
		{"const char *text, char *out", refused},
		{"const char *text, void (*callback)(void)", refused},
		{"const uint8_t *data", refused},
		{"int a, int b", refused},
		{"const char *text, int a, int b, int c, int d, int e, int f", refused},
	}
	source := "#include <stdint.h>\n#include <stdio.h>\nstruct opaque; struct error { int line; char text[80]; };\n"
	name := func(i int) string { return "f" + string(rune('a'+i)) }
	for i, d := range declarations {
		source += "int " + name(i) + "(" + d.parameters + ") { return __LINE__; }\n"
	}
	path := testprog.Source(t, "library.c", source)
	for _, compiler := range []string{"gcc", "clang"} {
		library := testprog.BuildWith(t, compiler, path, "-O2", "-shared", "-fPIC")
		for i, d := range declarations {
			p, err := LoadToCall(library, os.Environ(), name(i))
			if d.want == refused && (err == nil || !strings.Contains(err.Error(), HarnessFunction)) || d.want != refused && (err != nil || !strings.Contains(p.Call.String(), "("+d.want+")")) {
				t.Errorf("%s, (%s): want %s, got %v, %v", compiler, d.parameters, d.want, p, err)
			}
		}
	}
	p, err := LoadToCall(testprog.Build(t, path, "-g0", "-shared", "-fPIC"), os.Environ(), name(2))
	if err != nil || !strings.Contains(p.Call.String(), "(input, its size) with each input; it has no debug information") {
		t.Errorf("without debug information: %v, %v", p, err)
	}
}

func FuzzScriptInterpreter(f *testing.F) {
	f.Add([]byte("#! /bin/sh  -e -u \nexit"))
	f.Fuzz(func(t *testing.T, head []byte) {
		words := ScriptInterpreter(head)
		if len(words) > 2 || words != nil && (words[0] == "" || strings.ContainsAny(words[0], " \t\n\x00") || !strings.HasPrefix(string(head), "#!")) {
			t.Errorf("%q gives %q", head, words)
		}
	})
}

func FuzzStandardizeForms(f *testing.F) {
	f.Add([]byte("\x01\x11\x01\x03\x82\x3e\x11\x81\x3e\x3a\x21\x7f\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, abbreviations []byte) {
		standardizeForms(abbreviations)
		once := string(abbreviations)
		if standardizeForms(abbreviations); string(abbreviations) != once {
			t.Errorf("a second pass changes %q to %q", once, abbreviations)
		}
	})
}
