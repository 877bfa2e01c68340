package mutate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
)

func asStrings(tokens [][]byte) (all []string) {
	for _, token := range tokens {
		all = append(all, string(token))
	}
	return all
}

func TestParseDictionary(t *testing.T) {
	for text, want := range map[string][]string{
		"# GIF\n\nheader=\"GIF89a\"\n\"plain\"\n": {"GIF89a", "plain"},
		`  deep@2 = "a b"  `:                      {"a b"},
		`a="\x00\xFf\\\"\n"`:                      {"\x00\xff\\\"\n"},
		`regex="\d\x4"`:                           {`\d\x4`},
		`attribute="a="b""`:                       {`a="b"`},
		`a="#" # the "hash" sign`:                 {"#"},
		"a=\"\"\nb=\"\xe9\"":                      {"\xe9"},
		"\ufeff# note\r\na=\"1\"\r\nb=\"2\"\r":    {"1", "2"},
		"\xff\xfe\"\x00a\x00\"\x00":               {"a"},
	} {
		if got, skipped, err := parseDictionary([]byte(text)); err != nil || skipped != nil || !slices.Equal(asStrings(got), want) {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\"a\"\r\nkeyword\r\n": "line 2 is skipped",
		"a=\"open\n\"b\"\nc":   "line 1 and 1 more are skipped",
		"a=“curly”":            "straight double quotes",
		"# nothing\n":          "holds no token",
	} {
		if _, note, err := LoadDictionary(testprog.Source(t, "bad.dict", text)); !strings.Contains(fmt.Sprint(note, err), want) {
			t.Errorf("%q: got %q, %v; want %q", text, note, err, want)
		}
	}
}

func TestDictionaryFolder(t *testing.T) {
	folder := filepath.Dir(testprog.Source(t, "token", "\"raw\"\n"))
	if got, _, err := LoadDictionary(folder); err != nil || !slices.Equal(asStrings(got), []string{"\"raw\"\n"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzParseDictionary(f *testing.F) {
	f.Add([]byte("# c\nname@1=\"a\\x41\\\\\" # d\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		tokens, _, err := parseDictionary(text)
		if err != nil {
			return
		}
		var escaped []byte
		for _, token := range tokens {
			escaped = append(escaped, '"')
			for _, b := range token {
				escaped = fmt.Appendf(escaped, `\x%02x`, b)
			}
			escaped = append(escaped, "\"\n"...)
		}
		if again, _, err := parseDictionary(escaped); err != nil || !slices.Equal(asStrings(again), asStrings(tokens)) {
			t.Errorf("%q became %q, %v", tokens, again, err)
		}
	})
}
