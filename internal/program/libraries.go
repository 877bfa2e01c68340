package program

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	// systemLoader is the loader whose search rules are known in full. Any other
	// has folders of its own built in, and so is left to report what it misses.
	systemLoader = "/lib64/ld-linux-x86-64.so.2"
	// SystemLibc is loaded with a library that runs as a program, in case that links none.
	SystemLibc  = "libc.so.6"
	loaderCache = "/etc/ld.so.cache"
)

var systemFolders = []string{"/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64", "/lib", "/usr/lib"}

// dependent is a module whose libraries are yet to be found.
type dependent struct {
	*Module
	inherited []string // the DT_RPATH folders of the modules that led to it
}

// librarySearch follows the order that ld.so(8) documents.
type librarySearch struct {
	loader      *Module
	system      bool     // the loader is the system's own
	environment []string // LD_LIBRARY_PATH
	cache       func() map[string]string
}

// findLibraries returns the breadth-first closure of DT_NEEDED, and the loader.
func findLibraries(main *Module, env []string) ([]*Module, error) {
	search, err := newLibrarySearch(main, env)
	if err != nil {
		return nil, err
	}
	var libraries []*Module
	loaded := map[string]bool{}
	for queue := []dependent{{Module: main}}; len(queue) > 0; queue = queue[1:] {
		user := queue[0]
		rpath := slices.Concat(user.searchPath(elf.DT_RPATH), user.inherited)
		needed := user.dynamicStrings(elf.DT_NEEDED)
		if user.Module == main && main.isLibrary() {
			needed = append(needed, SystemLibc)
		}
		for _, name := range needed {
			if loaded[name] {
				continue
			}
			loaded[name] = true
			library, err := search.find(name, user.Module, rpath)
			if err != nil && search.system {
				return nil, err
			}
			if library != nil && library != main && !slices.Contains(libraries, library) {
				libraries = append(libraries, library)
				queue = append(queue, dependent{library, rpath})
			}
		}
	}
	if search.loader != nil && !slices.Contains(libraries, search.loader) {
		libraries = append(libraries, search.loader)
	}
	return libraries, nil
}

func newLibrarySearch(main *Module, env []string) (*librarySearch, error) {
	path := main.interpreter()
	if main.isLibrary() {
		path = systemLoader
	}
	search := &librarySearch{system: path == systemLoader, cache: sync.OnceValue(func() map[string]string {
		data, _ := os.ReadFile(loaderCache) // the loader also does without
		return parseLoaderCache(data)
	})}
	if list, _ := lookupEnv(env, "LD_LIBRARY_PATH"); list != "" {
		search.environment = main.expand(strings.ReplaceAll(list, ";", ":"))
	}
	if path != "" {
		var err error
		if search.loader, err = Open(path); err != nil {
			return nil, fmt.Errorf("%q needs the dynamic loader %q, which is missing or unusable; install the C library that it was built for",
				main.Path, path)
		}
	}
	return search, nil
}

func (s *librarySearch) find(name string, user *Module, rpath []string) (*Module, error) {
	// musl's loader is also its C library.
	if s.loader != nil && (name == s.loader.Soname || name == s.loader.Name) {
		return s.loader, nil
	}
	var unusable error
	for _, path := range s.candidates(name, user, rpath) {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		library, err := Open(path)
		if err == nil {
			return library, nil
		}
		unusable = err // the loader passes over a library for another CPU
	}
	if unusable != nil {
		return nil, fmt.Errorf("%q needs a library that cannot be used: %w", user.Name, unusable)
	}
	return nil, fmt.Errorf("%q needs the library %q, which is not found; install it, or add its folder to LD_LIBRARY_PATH", user.Name, name)
}

func (s *librarySearch) candidates(name string, user *Module, rpath []string) []string {
	if strings.Contains(name, "/") {
		return user.expand(name)
	}
	var paths []string
	add := func(folders ...string) {
		for _, folder := range folders {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	runpath := user.searchPath(elf.DT_RUNPATH)
	if runpath == nil {
		add(rpath...)
	}
	add(s.environment...)
	add(runpath...)
	if s.loader != nil && !s.system {
		add(filepath.Dir(s.loader.Path))
	}
	if path, ok := s.cache()[name]; ok {
		paths = append(paths, path)
	}
	add(systemFolders...)
	return paths
}

func (m *Module) searchPath(tag elf.DynTag) []string {
	var folders []string
	for _, list := range m.dynamicStrings(tag) {
		folders = append(folders, m.expand(list)...)
	}
	return folders
}

// expand splits a list of folders and fills in the loader's variables. $LIB differs between distributions, so each value is tried.
func (m *Module) expand(list string) []string {
	var folders []string
	for folder := range strings.SplitSeq(list, ":") {
		for _, lib := range []string{"lib/x86_64-linux-gnu", "lib64"} {
			values := map[string]string{"ORIGIN": filepath.Dir(m.Path), "LIB": lib, "PLATFORM": "x86_64"}
			folders = append(folders, os.Expand(folder, func(name string) string {
				if value, ok := values[name]; ok {
					return value
				}
				return "$" + name
			}))
		}
	}
	return slices.Compact(folders)
}

// parseLoaderCache maps library names to paths, from the format that ldconfig has written since glibc 2.2.
func parseLoaderCache(data []byte) map[string]string {
	const (
		magic       = "glibc-ld.so.cache1.1"
		headerRest  = 24     // bytes between the count and the first entry
		flagsX86_64 = 0x0303 // FLAG_ELF_LIBC6 | FLAG_X8664_LIB64
	)
	start := bytes.Index(data, []byte(magic)) // an older table may come first
	if start < 0 {
		return nil
	}
	data = data[start:]
	text := func(offset uint64) string {
		c := cursor{data: data}
		c.take(offset)
		return c.string()
	}
	c := cursor{data: data[len(magic):]}
	count := c.uint(4)
	c.take(headerRest)
	paths := map[string]string{}
	for ; count > 0 && c.more(); count-- {
		flags, key, value := c.uint(4), c.uint(4), c.uint(4)
		c.take(4) // unused
		if hardware := c.uint(8); flags != flagsX86_64 || hardware != 0 {
			continue
		}
		if name := text(key); paths[name] == "" {
			paths[name] = text(value)
		}
	}
	return paths
}
