package program

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNoPlugin means that no file has a plug-in's name.
var ErrNoPlugin = errors.New("no such plug-in")

// AddPlugin adds a library that the program does not link, but may load with dlopen.
// A name with no folder is sought in the working folder and beside the program.
func (p *Program) AddPlugin(name string) (*Module, error) {
	paths := []string{name}
	if !strings.Contains(name, "/") {
		paths = append(paths, filepath.Join(filepath.Dir(p.Main.Path), name))
	}
	found := slices.IndexFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.IsDir()
	})
	if found < 0 {
		return nil, ErrNoPlugin
	}
	plugin, err := Open(paths[found])
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(p.Modules(), plugin):
		return plugin, nil
	case !plugin.isLibrary():
		return nil, fmt.Errorf("%q is a program, not a library; name a module of %s", paths[found], p.Main.Name)
	}
	if err := checkInstrumentation(plugin); err != nil {
		return nil, err
	}
	p.Plugins = append(p.Plugins, plugin)
	return plugin, nil
}
