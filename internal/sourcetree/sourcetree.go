// Package sourcetree finds the files that debug information names in a checkout. A reproducible build records
// another root in the place of its own, or paths from the folder that it was built in.
package sourcetree

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// maxEntries bounds the search of a folder that may be no checkout at all.
const maxEntries = 100_000

// Tree is the files below a folder. It is safe for concurrent use.
type Tree struct {
	root   string
	byName func() map[string][]string
}

// New returns the tree below an absolute path.
func New(root string) *Tree {
	t := &Tree{root: root}
	t.byName = sync.OnceValue(t.index)
	return t
}

// Here is the tree below the working directory.
var Here = sync.OnceValue(func() *Tree {
	root, _ := os.Getwd() // with none, paths stay as they are
	return New(root)
})

// Find returns a file's path relative to the root, or false if it lies elsewhere or there is no telling.
func (t *Tree) Find(file string) (string, bool) {
	if relative, err := filepath.Rel(t.root, file); err == nil && filepath.IsLocal(relative) {
		return relative, true
	}
	if filepath.IsAbs(file) && isFile(file) {
		return "", false
	}
	parts := slices.DeleteFunc(strings.Split(filepath.Clean(file), "/"), func(part string) bool { return part == "" || part == ".." })
	for i := range parts {
		if relative := filepath.Join(parts[i:]...); isFile(filepath.Join(t.root, relative)) {
			return relative, true
		}
	}
	if filepath.IsAbs(file) {
		return "", false
	}
	tail := "/" + filepath.Join(parts...)
	matches := slices.DeleteFunc(slices.Clone(t.byName()[filepath.Base(file)]), func(path string) bool { return !strings.HasSuffix(path, tail) })
	if len(matches) != 1 {
		return "", false
	}
	return matches[0], true
}

// Path returns where a file is on this machine, or else the path as it is.
func (t *Tree) Path(file string) string {
	if relative, ok := t.Find(file); ok {
		return filepath.Join(t.root, relative)
	}
	return file
}

func (t *Tree) index() map[string][]string {
	paths, seen := map[string][]string{}, 0
	_ = fs.WalkDir(os.DirFS(t.root), ".", func(path string, entry fs.DirEntry, err error) error { // what cannot be read holds no source
		switch seen++; {
		case seen > maxEntries:
			return fs.SkipAll
		case err != nil:
		case !entry.IsDir():
			paths[entry.Name()] = append(paths[entry.Name()], path)
		case path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		}
		return nil
	})
	return paths
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
