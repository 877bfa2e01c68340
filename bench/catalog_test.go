package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var catalogHeader = strings.Join(catalogColumns, "\t") + "\n"

func TestCatalogIsRead(t *testing.T) {
	text, err := os.Open(filepath.Join("..", catalogFile))
	if err != nil {
		t.Fatal(err)
	}
	defer text.Close()
	reports, err := parseCatalog(text)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]bugReport{}
	for _, r := range reports {
		byName[r.name] = r
	}
	if r := byName["wavpack33"]; r.kind != "SEGV" || r.isLeak() || !slices.Equal(r.args, []string{"-y", "@@.wav", "-o", "out.wv"}) {
		t.Errorf("got %+v", r)
	}
	if r := byName["modbus498"]; !slices.Equal(r.flags, []string{"--via", "socket"}) || len(r.args) > 0 {
		t.Errorf("got %+v", r)
	}
	if r := byName["iw18"]; !r.isLeak() {
		t.Errorf("%q is no leak", r.kind)
	}
}

func TestBadCatalogIsExplained(t *testing.T) {
	row := func(name, kind, function string) string {
		return name + "\tr\tc\tp\ts\t\t@@\t" + kind + "\t" + function + "\n"
	}
	for text, want := range map[string]string{
		"":                                       "must name the columns",
		row("a", "SEGV", "f"):                    "must name the columns",
		catalogHeader + "a\tb\n":                 "line 2: wrong number of fields",
		catalogHeader + row("../a", "SEGV", "f"): `"../a" cannot be a folder's name`,
		catalogHeader + row("a", "SEGV", ""):     "a needs a kind and a function",
		catalogHeader + row("a", "(", "f"):       "a: error parsing regexp",
		catalogHeader + row("a", "FPE", "f)|(g"): "a: error parsing regexp",
		catalogHeader + row("a", "SEGV", "f") + row("a", "FPE", "g"): "a has two rows",
	} {
		if _, err := parseCatalog(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzCatalog(f *testing.F) {
	f.Add(catalogHeader + "a\to/r#1\t5fa4864^\tp\ta 5\" file\t--via socket\t-y @@.wav\tstack-buffer-(under|over)flow\tf\n")
	f.Fuzz(func(t *testing.T, text string) {
		reports, _ := parseCatalog(strings.NewReader(text))
		for _, r := range reports {
			if !filepath.IsLocal(r.name) || filepath.Base(r.name) != r.name || r.kind == "" || r.pattern.Matches(nil) {
				t.Errorf("accepted %+v", r)
			}
		}
	})
}
