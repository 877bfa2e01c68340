package program

import (
	"cmp"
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
	// Harness is the address of the function in Main that runs in the place of main, or 0. It is HarnessFunction unless there is a Call.
	Harness uint64
	Call    *Call
	// IsScript says that Path is one. Main is then its interpreter, or a program that it starts.
	IsScript bool
	// Launcher is what Path leads to, if that starts Main as a child. Otherwise it is nil.
	Launcher *Program
	// Loader is the dynamic loader that runs Main if that is a shared library, or "".
	Loader string
}

// Modules returns the executable and then its libraries and plug-ins.
func (p *Program) Modules() []*Module {
	return slices.Concat([]*Module{p.Main}, p.Libraries, p.Plugins)
}

// Load finds a program as a shell with that environment would, and its libraries as the dynamic
// loader would. It refuses what the machine cannot run, with the cause and the remedy.
func Load(name string, env []string) (*Program, error) { return LoadToCall(name, env, "") }

// LoadToCall is Load for a program or a library of which a function is to run in the place of main, unless that is "".
func LoadToCall(name string, env []string, function string) (*Program, error) {
	path, err := lookPath(name, env)
	if err != nil {
		return nil, err
	}
	executable, err := followScripts(path)
	if err != nil {
		return nil, err
	}
	p, err := openProgram(executable)
	if err != nil {
		return nil, err
	}
	if p.Path, err = filepath.Abs(path); err != nil {
		return nil, explainOpen(path, err)
	}
	if p.IsScript = executable != path; p.IsScript && function != "" {
		return nil, fmt.Errorf("--call: %q is a script; name the program or the library that has the function", path)
	}
	if err := p.findHarness(function); err != nil {
		return nil, err
	}
	if err := p.link(env); err != nil {
		return nil, err
	}
	if p.Loader != "" && p.Harness == 0 {
		return nil, &NoEntryError{p}
	}
	return p, nil
}

// LoadChild is Load for an executable that a program starts. It runs as it is, and a missing library is left for its loader to report.
func LoadChild(path string, env []string) (*Program, error) {
	p, err := openProgram(path)
	if err != nil {
		return nil, err
	}
	if err := p.link(env); err != nil && p.Libraries != nil {
		return nil, err
	}
	return p, nil
}

// Following returns the same command with an executable that it starts as Main.
func (p *Program) Following(child *Program) *Program {
	followed := *child
	followed.Path, followed.IsScript, followed.Launcher = p.Path, p.IsScript, cmp.Or(p.Launcher, p)
	return &followed
}

// StartsPrograms reports whether it is a script, or calls a function that starts another program.
func (p *Program) StartsPrograms() bool {
	starters := []string{"execve", "execv", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve", "posix_spawn", "posix_spawnp", "popen", "system"}
	return p.IsScript || slices.ContainsFunc(p.Modules(), func(m *Module) bool { return !m.runtime && slices.ContainsFunc(starters, m.mentions) })
}

// Undefined returns the symbols that the modules need, and that none of them exports as a function.
func (p *Program) Undefined() (names []string) {
	for _, m := range p.Modules() {
		for _, name := range m.symbols().imported {
			defines := func(other *Module) bool {
				_, isFunction := other.ExportedFunctions()[name]
				return isFunction
			}
			if !m.runtime && !slices.ContainsFunc(p.Modules(), defines) {
				names = append(names, name)
			}
		}
	}
	return names
}

func openProgram(path string) (*Program, error) {
	main, err := Open(path)
	if err != nil {
		return nil, err
	}
	return &Program{Path: main.Path, Main: main}, checkInstrumentation(main)
}

func (p *Program) link(env []string) (err error) {
	if p.Libraries, err = findLibraries(p.Main, env); err != nil {
		return err
	}
	for _, library := range p.Libraries {
		if library.runtime {
			continue
		}
		if err := checkInstrumentation(library); err != nil {
			return err
		}
	}
	return nil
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
