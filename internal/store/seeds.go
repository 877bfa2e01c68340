package store

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// SeedFile is one of the inputs that the user gave to start from.
type SeedFile struct {
	Path      string
	Data      []byte
	Truncated bool
}

// ReadSeeds reads files, and those in folders and their subfolders, each up to maxSize bytes.
// It leaves out duplicates, and hidden subfolders such as .git and AFL++'s .state.
func ReadSeeds(maxSize int, roots ...string) ([]SeedFile, error) {
	var paths []string
	for _, root := range roots {
		info, err := os.Stat(root)
		files := []string{root}
		if err == nil && info.IsDir() {
			files, err = regularFiles(root)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, files...)
	}
	var seeds []SeedFile
	seen := map[[sha256.Size]byte]bool{}
	for _, path := range paths {
		seed, err := readSeed(path, maxSize)
		if err != nil {
			return nil, err
		}
		if sum := sha256.Sum256(seed.Data); !seen[sum] {
			seen[sum] = true
			seeds = append(seeds, seed)
		}
	}
	return seeds, nil
}

// regularFiles follows links to files, and to the root, but to no other folder: those could form a loop.
func regularFiles(root string) (paths []string, err error) {
	root += string(filepath.Separator)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if isRegular(path, entry) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

func readSeed(path string, maxSize int) (SeedFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return SeedFile{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxSize)+1))
	if err != nil {
		return SeedFile{}, fmt.Errorf("cannot read a seed: %w", err)
	}
	return SeedFile{Path: path, Data: data[:min(len(data), maxSize)], Truncated: len(data) > maxSize}, nil
}
