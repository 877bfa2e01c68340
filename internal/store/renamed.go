package store

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// Windows and CI artifacts refuse colons in file names, so the tools that carry a folder there replace or drop them.

var (
	// colonless captures what stands for the colon after "id".
	colonless = regexp.MustCompile(`^id([^:0-9]{0,3}|%3[Aa]|#x3[Aa];?)\d{6,}(,|$)`)
	fieldName = regexp.MustCompile(`^(id|src|time|execs|op|orig|sync)`)
)

// withColons returns the name that a saved input had at first.
func withColons(name string) string {
	match := colonless.FindStringSubmatch(name)
	if match == nil {
		return name
	}
	fields := strings.Split(name, ",")
	for i, field := range fields {
		if key := fieldName.FindString(field); key != "" {
			fields[i] = key + ":" + strings.TrimPrefix(field[len(key):], match[1])
		}
	}
	return strings.Join(fields, ",")
}

// followRenames gives the inputs in the summary the names that their files have now.
func (i *Instance) followRenames() {
	renamed := sync.OnceValue(func() map[string]string {
		names := map[string]string{}
		for _, shelf := range []Shelf{Queue, Crashes, Hangs} {
			items, _ := list(i.Dir, shelf) // what cannot be listed keeps its name
			for _, item := range items {
				names[filepath.Join(string(shelf), withColons(filepath.Base(item.Name)))] = item.Name
			}
		}
		return names
	})
	follow := func(name *string) {
		if name != nil && *name != "" {
			if _, err := os.Stat(filepath.Join(i.Dir, *name)); err != nil {
				*name = cmp.Or(renamed()[*name], *name)
			}
		}
	}
	for n := range i.Findings {
		follow(&i.Findings[n].Input)
	}
	for _, t := range i.Targets {
		if follow(t.ReachedInput); t.Blocker != nil {
			follow(&t.Blocker.Input)
		}
		if t.Near != nil {
			follow(&t.Near.Input)
		}
	}
}
