// Package target turns what the user aims at into addresses, and decides which errors lie there.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
)

// Target is one suspected bug: sites that must run in order, the faulting one last.
type Target struct {
	Spec  string
	Sites []Site

	Extent Extent
	// Change is nil unless the target is code that a patch has changed.
	Change *Change

	// The rest comes from a report.
	Kind    errkind.Kind
	Callers []Caller // the nearest first
	Recurs  bool     // the stack has run out, or may have
	// Involved has the innermost functions of the report's stacks: of the error, and of what was done with its object.
	Involved []*Site
	// Reported is the line that the report gives for the error, as file.c:LINE, or "".
	Reported string
	// Needs says which build shows the error, if this one may not.
	Needs string
	// possible has the lines at which the error may lie, if the report leaves a doubt. The last site is the likeliest of them.
	possible *Site
	// loops has a site in each frame of a reported hang. That shows where the run happened to be, which may be far below the loop.
	loops []*Site
	// access is the direction that the error must have, where the report does not settle its line.
	access intake.Access
}

// Caller is a function that must be on an error's stack.
type Caller struct {
	Site
	// Calls has the places at which it goes on toward the error, if they are known.
	Calls []program.Location
	// callee is the function that it must call there, or nil if the report may lack frames between the two.
	callee *Site
	// far says that any number of frames may lie between it and the caller before: a recursion, or those that the report leaves out.
	far bool
}

// Extent says where an error may lie, relative to a target's last site.
type Extent uint8

// The extents.
const (
	AtSite     Extent = iota
	WithinSite        // also in what the site calls
	AfterSite         // anywhere, once the site has run
)

// Site is a function, a source line or an instruction.
type Site struct {
	Spec   string
	Module *program.Module
	// Entries is where probes go. One of them runs before any instruction of the site that can fault.
	Entries []program.Location
	// Code is all of the site's instructions, in order and without overlap.
	Code []program.Range

	around  string // the symbol of the function that has a line
	partial bool   // the function's name fits the report's only without its class or namespace
}

// Contains reports whether an instruction belongs to the site, counting inlined frames.
func (s *Site) Contains(loc program.Location) bool {
	return loc.Module == s.Module && covers(s.Code, loc.Addr)
}

// Modules returns the modules that hold the targets' sites.
func Modules(targets []Target) []*program.Module {
	var modules []*program.Module
	for _, t := range targets {
		for _, s := range t.Sites {
			if !slices.Contains(modules, s.Module) {
				modules = append(modules, s.Module)
			}
		}
	}
	return modules
}

// maxRefusals keeps the message short when a whole list was meant for another program.
const maxRefusals = 5

// Resolve finds the code of each spec. Ordered specs make one target; otherwise each distinct
// spec is a target of its own. The notes tell the user of any site that differs from its spec.
func Resolve(prog *program.Program, specs []string, ordered bool) (targets []Target, notes []string, err error) {
	r := newResolver(prog)
	targets, err = r.resolveSpecs(specs, ordered, false)
	return targets, r.allNotes(), err
}

// resolveSpecs is Resolve. If lenient, it skips the lines that have no code in the program.
func (r *resolver) resolveSpecs(specs []string, ordered, lenient bool) ([]Target, error) {
	var sites []Site
	var refusals []error
	var skipped []string
	seen := map[string]bool{}
	for _, text := range specs {
		text = strings.TrimSpace(text)
		if seen[text] && !ordered {
			continue
		}
		seen[text] = true
		site, err := r.resolve(text)
		if err == nil {
			sites = append(sites, site)
			continue
		}
		if _, ok := errors.AsType[absent](err); ok && lenient {
			skipped = append(skipped, text)
			continue
		}
		if len(refusals) == maxRefusals {
			refusals = append(refusals, errors.New("more targets are wrong; check that the list is for this program"))
			break
		}
		refusals = append(refusals, fmt.Errorf("target %s: %w", quote(text), err))
	}
	switch {
	case refusals != nil:
		return nil, errors.Join(refusals...)
	case sites == nil && skipped != nil:
		return r.resolveSpecs(specs, ordered, false) // for the reasons
	}
	r.noteSkipped("lines that are in no function of the program", skipped)
	return group(sites, ordered), nil
}

func group(sites []Site, ordered bool) []Target {
	var targets []Target
	for _, s := range sites {
		if !ordered || targets == nil {
			targets = append(targets, Target{Spec: s.Spec, Sites: []Site{s}})
			continue
		}
		targets[0].Spec += " -> " + s.Spec
		targets[0].Sites = append(targets[0].Sites, s)
	}
	return targets
}

// resolver keeps what several specs may need from the same module.
type resolver struct {
	prog     *program.Program
	baseline *program.Program // or nil
	notes    []string
	files    cache[*program.Module, []string]
	lines    cache[sourceFile, []program.LineCode]
	tables   cache[sourceFile, *lineTable]
	bodies   cache[moduleRange, *body]
	inlines  cache[*program.Module, []program.Inlined]
	// functions gives the function that a report names, or nil.
	functions        cache[string, *Site]
	runtimeFunctions func() map[string]bool
	latestBody       *body
	latestAt         moduleRange
}

func newResolver(prog *program.Program) *resolver {
	r := &resolver{
		prog:    prog,
		files:   newCache((*program.Module).SourceFiles),
		lines:   newCache(func(f sourceFile) []program.LineCode { return f.module.Lines(f.path) }),
		inlines: newCache((*program.Module).Inlines),
	}
	r.tables, r.bodies = newCache(func(f sourceFile) *lineTable { return newLineTable(r.lines(f)) }), newCache(newBody)
	r.functions, r.runtimeFunctions = newCache(r.findFunction), sync.OnceValue(r.listRuntimeFunctions)
	return r
}

// cache is a function that remembers its answers.
type cache[K comparable, V any] func(K) V

func newCache[K comparable, V any](compute func(K) V) cache[K, V] {
	known := map[K]V{}
	return func(key K) V {
		if _, ok := known[key]; !ok {
			known[key] = compute(key)
		}
		return known[key]
	}
}

func (r *resolver) resolve(text string) (Site, error) {
	s, err := parseSpec(text)
	if err != nil {
		return Site{}, err
	}
	modules, err := r.modules(s.module)
	if err != nil {
		return Site{}, err
	}
	switch {
	case s.function != "":
		return r.resolveFunction(s, modules)
	case s.file != "":
		return r.resolveLine(s, modules)
	}
	return r.resolveAddress(s, modules[0])
}

// modules returns where to search, in order: the module of that name, or else all with the runtime libraries last.
func (r *resolver) modules(name string) ([]*program.Module, error) {
	var own, runtime []*program.Module
	var names []string
	for _, m := range r.prog.Modules() {
		if name != "" && namesModule(name, m, r.prog) {
			return []*program.Module{m}, nil
		}
		names = append(names, cmp.Or(m.Soname, m.Name))
		if m.Runtime() {
			runtime = append(runtime, m)
		} else {
			own = append(own, m)
		}
	}
	if name == "" {
		return append(own, runtime...), nil
	}
	plugin, err := r.prog.AddPlugin(name)
	if errors.Is(err, program.ErrNoPlugin) {
		err = fmt.Errorf("the program does not link %s; its modules are %s. For one that it loads with dlopen, give the path", quote(name), quoteAll(names))
	}
	if err != nil {
		return nil, err
	}
	r.notes = append(r.notes, fmt.Sprintf("the program does not link %s, so targets there are reached only if it loads that file", quote(plugin.Path)))
	return []*program.Module{plugin}, nil
}

func (r *resolver) note(s spec, format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf("target %s: ", quote(s.text))+fmt.Sprintf(format, args...))
}

func (r *resolver) noteSkipped(what string, names []string) {
	if names != nil {
		r.notes = append(r.notes, "skipping "+what+": "+quoteAll(distinct(names)))
	}
}

// maxNotes keeps a long list from burying the campaign's own messages.
const maxNotes = 20

// allNotes returns the notes so far, and what is damaged in the modules.
func (r *resolver) allNotes() []string {
	notes := distinct(r.notes)
	if more := len(notes) - maxNotes; more > 1 {
		notes = append(notes[:maxNotes], fmt.Sprintf("%d more notes on the targets are left out", more))
	}
	for _, m := range r.prog.Modules() {
		notes = append(notes, m.Problems()...)
	}
	return notes
}

// distinct keeps the first of each text.
func distinct(texts []string) (kept []string) {
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] {
			seen[text], kept = true, append(kept, text)
		}
	}
	return kept
}

func newSite(s spec, m *program.Module, entries []uint64, code []program.Range) Site {
	site := Site{Spec: s.text, Module: m, Code: merge(code)}
	slices.Sort(entries)
	for _, addr := range slices.Compact(entries) {
		site.Entries = append(site.Entries, program.Location{Module: m, Addr: addr})
	}
	return site
}

// merge sorts ranges, joins those that touch, and drops the empty.
func merge(ranges []program.Range) []program.Range {
	var merged []program.Range
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b program.Range) int { return cmp.Compare(a.Start, b.Start) }) {
		if n := len(merged); n > 0 && r.Start <= merged[n-1].End {
			merged[n-1].End = max(merged[n-1].End, r.End)
		} else if r.Start < r.End {
			merged = append(merged, r)
		}
	}
	return merged
}

// covers reports whether addr lies in one of the merged ranges.
func covers(ranges []program.Range, addr uint64) bool {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].End > addr })
	return i < len(ranges) && ranges[i].Contains(addr)
}
