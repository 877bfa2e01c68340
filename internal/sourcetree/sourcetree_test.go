package sourcetree

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestFind(t *testing.T) {
	root, files := t.TempDir(), fstest.MapFS{}
	for _, name := range []string{"src/parse.c", "lib/io/file.c", "a/util.c", "b/util.c", ".git/only.c", "stdio.h"} {
		files[name] = &fstest.MapFile{}
	}
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	for recorded, want := range map[string]string{
		root + "/src/gone.c":           "src/gone.c",
		"./src/parse.c":                "src/parse.c",
		"../../src/parse.c":            "src/parse.c",
		"/usr/src/pkg-1.0/src/parse.c": "src/parse.c",
		"/proc/self/cwd/lib/io/file.c": "lib/io/file.c",
		"io/file.c":                    "lib/io/file.c",
		"util.c":                       "",
		"only.c":                       "",
		"/build/zlib/parse.c":          "",
		"/usr/include/stdio.h":         "",
		"":                             "",
	} {
		if got, ok := New(root).Find(recorded); got != want || ok != (want != "") {
			t.Errorf("%q is %q, want %q", recorded, got, want)
		}
	}
}
