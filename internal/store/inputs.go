package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ListInputs returns the paths of the inputs in some files and folders. Of a fuzzer's own folder, it takes the queue and the crashes.
func ListInputs(roots []string) (paths []string, err error) {
	for _, root := range roots {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			paths = append(paths, root)
			continue
		}
		files, err := regularFiles(root)
		if err != nil {
			return nil, err
		}
		var fuzzers []string
		for _, file := range files {
			if dir, name := filepath.Split(file); name == summaryFile || name == statsFile {
				if info, err := os.Stat(dir + string(Queue)); err == nil && info.IsDir() {
					fuzzers = append(fuzzers, dir)
				}
			}
		}
		for _, file := range files {
			i := slices.IndexFunc(fuzzers, func(dir string) bool { return strings.HasPrefix(file, dir) })
			if shelf := Shelf(filepath.Base(filepath.Dir(file))); i < 0 || (shelf == Queue || shelf == Crashes) && strings.HasPrefix(filepath.Base(file), "id") {
				paths = append(paths, file)
			}
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("%s holds no file", strings.Join(roots, ", "))
	}
	return paths, nil
}
