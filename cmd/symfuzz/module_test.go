package main

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	"golang.org/x/mod/module"
)

// `go install` through a module path zips the tree, and refuses one in which any file has a name that Windows could not store.
func TestEveryFileMayBeInAModule(t *testing.T) {
	err := fs.WalkDir(os.DirFS("../.."), ".", func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", "build", "dist", "symfuzz-out"}, path) && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || path == "." {
			return err
		}
		return module.CheckFilePath(path)
	})
	if err != nil {
		t.Error(err)
	}
}
