package program

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Program is an executable with the libraries that it links.
type Program struct {
	Path      string // absolute, but with symbolic links kept, as the kernel would be given it
	Main      *Module
	Libraries []*Module // in the order in which the loader searches them for symbols
	Plugins   []*Module // libraries that hold targets, and that it may load as it runs
	// Harness is the address of Main's HarnessFunction, which then runs in the place of main, or 0.
	Harness uint64
	// Loader is the dynamic loader that runs Main if that is a shared library, or "".
	Loader string
}

// Modules returns the executable and then its libraries and plug-ins.
func (p *Program) Modules() []*Module {
	return slices.Concat([]*Module{p.Main}, p.Libraries, p.Plugins)
}

// Load finds a program as a shell with that environment would, and its libraries as the dynamic
// loader would. It refuses what the machine cannot run, with the cause and the remedy.
func Load(name string, env []string) (*Program, error) {
	path, err := lookPath(name, env)
	if err != nil {
		return nil, err
	}
	main, err := Open(path)
	if err != nil {
		return nil, err
	}
	if err := checkInstrumentation(main); err != nil {
		return nil, err
	}
	p := &Program{Main: main}
	if p.Path, err = filepath.Abs(path); err != nil {
		return nil, explainOpen(path, err)
	}
	if err := p.findHarness(); err != nil {
		return nil, err
	}
	if p.Libraries, err = findLibraries(main, env); err != nil {
		return nil, err
	}
	for _, library := range p.Libraries {
		if library.runtime {
			continue
		}
		if err := checkInstrumentation(library); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// defaultPath is what execvp searches when PATH is unset.
const defaultPath = "/bin:/usr/bin"

func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search, ok := lookupEnv(env, "PATH")
	if !ok {
		search = defaultPath
	}
	for _, dir := range filepath.SplitList(search) {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		return "", fmt.Errorf("%q is not on PATH; write %q for the file in this folder", name, "./"+name)
	}
	return "", fmt.Errorf("%q is not on PATH; install it, or give its path", name)
}

func lookupEnv(env []string, name string) (string, bool) {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}
