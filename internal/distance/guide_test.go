package distance

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"symfuzz/internal/cfg"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/testprog"
)

var none = math.Inf(1)

// fixture is a program with a guide to one target.
type fixture struct {
	*testing.T
	*Guide
	prog    *program.Program
	targets []target.Target
}

func newFixture(t *testing.T, path string, ordered bool, specs ...string) *fixture {
	t.Helper()
	prog, err := program.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, prog: prog}
	for i, spec := range specs {
		if label, ok := strings.CutPrefix(spec, "@"); ok {
			specs[i] = fmt.Sprintf("%#x", f.at(label).Addr)
		}
	}
	if f.targets, _, err = target.Resolve(prog, specs, ordered); err != nil {
		t.Fatal(err)
	}
	graph, err := cfg.Build(prog, target.Modules(f.targets)...)
	if err != nil {
		t.Fatal(err)
	}
	f.Guide = New(graph, f.targets)
	return f
}

// assemble builds a program from a listing in which "func NAME" starts a function, and "mark NAME" names an address.
// A spec that starts with "@" is such a name.
func assemble(t *testing.T, listing string, specs ...string) *fixture {
	t.Helper()
	const prelude = `
		.macro func name; .globl \name; .type \name, @function; \name:; .endm
		.macro mark name; .type \name, @object; \name:; .endm
		.section .note.GNU-stack, "", @progbits
		.text
	`
	return newFixture(t, testprog.Build(t, testprog.Source(t, "graph.s", prelude+listing+"\n"), "-g0"), true, specs...)
}

func (f *fixture) at(name string) program.Location {
	f.Helper()
	symbols := f.prog.Main.Symbols()
	i := slices.IndexFunc(symbols, func(s program.Symbol) bool { return s.Name == name })
	if i < 0 {
		f.Fatalf("no symbol %s", name)
	}
	return program.Location{Module: f.prog.Main, Addr: symbols[i].Addr}
}

func (f *fixture) wantDistances(measure func(int, program.Location) (float64, bool), want map[string]float64) {
	f.Helper()
	for name, distance := range want {
		got, ok := measure(0, f.at(name))
		if ok != (distance != none) || ok && math.Abs(got-distance) > 1e-5 {
			f.Errorf("%s: got %v, %v; want %v", name, got, ok, distance)
		}
	}
}

// wantToward checks the staged guide for a stack, given as the place and then its return addresses.
func (f *fixture) wantToward(stage int, want bool, stack ...string) {
	f.Helper()
	var locations []program.Location
	for _, name := range stack {
		locations = append(locations, f.at(name))
	}
	if _, got := f.Toward(0, stage, locations[0], locations[1:]); got != want {
		f.Errorf("stage %d at %v: reachable = %v", stage, stack, got)
	}
}

// The distances below were worked out by hand on this graph. main has a three-way switch.
const handGraph = `
func main
	lea table(%rip), %rdx
	movslq (%rdx,%rdi,4), %rax
	add %rdx, %rax
	jmp *%rax
mark far_way
	call outer
mark after_far
	ret
mark near_way
	test %esi, %esi
	jz dead_end
mark near_call
	call goal
mark dead_end
	ret
func outer
	test %edi, %edi
	jz outer_call
mark outer_straight
	inc %edi
mark outer_call
	jmp inner
func inner
	call goal
mark after_inner
	ret
func goal
	test %edi, %edi
	jz goal_exit
mark site
	inc %edi
mark goal_exit
	ret
func elsewhere
	ret
	.section .rodata
table: .long far_way - table, near_way - table, dead_end - table
`

func TestPaperFormulas(t *testing.T) {
	f := assemble(t, handGraph, "@site")
	// The call-graph distances are: goal 0, inner 1, main 1, outer 2.
	f.wantDistances(f.BlockDistance, map[string]float64{
		"goal": 0, "site": 0, "goal_exit": 0,
		"inner": 1, "outer_call": 2, "far_way": 1, "near_call": 1,
		"outer_straight": 1.0/1 + 2,
		"outer":          1.0/2 + 2,
		"near_way":       1.0/2 + 1,
		"main":           1.0/3 + 1,
		"after_far":      none, "dead_end": none, "after_inner": none, "elsewhere": none,
	})
}

func TestAFLGoFormulas(t *testing.T) {
	f := assemble(t, handGraph, "@site")
	f.wantDistances(f.AFLGoDistance, map[string]float64{
		"site": 0, "goal": 1, "goal_exit": none,
		"inner": 10, "near_call": 10, "outer_call": 20, "far_way": 30,
		"outer": 21, "near_way": 11,
		"main": 1 / (1.0/(1+30) + 1.0/(2+10)),
	})
}

func TestSiteDistanceAndRoute(t *testing.T) {
	f := assemble(t, handGraph, "@site")
	f.wantDistances(func(target int, loc program.Location) (float64, bool) { return f.SiteDistance(target, 0, loc) }, map[string]float64{
		"site": 0, "goal": branchCost, "goal_exit": none,
		"inner": callCost + branchCost,
		"outer": 2*callCost + 2*branchCost,
		"main":  callCost + 3*branchCost,
	})
	var route []program.Location
	for _, hop := range f.Route(0, 0) {
		route = append(route, f.graph.Location(hop.Block))
	}
	if !slices.Equal(route, []program.Location{f.at("near_call"), f.at("site")}) {
		t.Errorf("the route is %v", route)
	}
}

// One helper frees both before and after the use. Only the first call leads to a use after free.
const orderedGraph = `
func main
	call session
mark back_in_main
	%s
	ret
func session
	test %%edi, %%edi
	jz late_free
mark early_free
	call release
mark after_early
	test %%esi, %%esi
	jz late_free
mark use
	mov (%%rdi), %%eax
mark late_free
	call release
mark after_late
	ret
func release
	test %%edx, %%edx
	jz kept
mark freed
	inc %%eax
mark kept
	ret
`

func TestStagesFollowOrderAndCallers(t *testing.T) {
	f := assemble(t, fmt.Sprintf(orderedGraph, ""), "@freed", "@use")
	f.wantToward(0, true, "early_free", "back_in_main")
	f.wantToward(0, false, "late_free", "back_in_main")
	f.wantToward(0, true, "release", "after_early", "back_in_main")
	f.wantToward(0, false, "release", "after_late", "back_in_main")
	f.wantToward(0, false, "kept", "after_early", "back_in_main")
	f.wantToward(1, true, "kept", "after_early", "back_in_main")
	f.wantToward(1, false, "kept", "after_late", "back_in_main")
	f.wantToward(1, true, "kept") // with no stack, any caller counts
	f.wantToward(2, true, "use", "back_in_main")

	if reversed := assemble(t, fmt.Sprintf(orderedGraph, ""), "@use", "@early_free"); reversed.Route(0, 0) != nil {
		t.Error("sites in an impossible order have a route")
	}
}

func TestLoopsInCallersCount(t *testing.T) {
	f := assemble(t, fmt.Sprintf(orderedGraph, "jnz main"), "@freed", "@use")
	f.wantToward(0, true, "late_free", "back_in_main")
	f.wantToward(1, true, "kept", "after_late", "back_in_main")
}

func TestOtherThreadsAndPlugInsRuleOutNothing(t *testing.T) {
	f := assemble(t, "func main; call goal; call puts; mark after; ret; func goal; ret; func elsewhere; ret", "goal")
	libc, plugIn := program.Location{Module: f.prog.Libraries[0], Addr: 1}, program.Location{Addr: 1}
	for name, c := range map[string]struct {
		callers []program.Location
		want    bool
	}{
		"a callback in the first thread": {[]program.Location{libc, f.at("after"), libc}, false},
		"another thread":                 {[]program.Location{libc, libc}, true},
		"a plug-in":                      {[]program.Location{plugIn, f.at("after"), libc}, true},
	} {
		if _, got := f.Toward(0, 0, f.at("elsewhere"), c.callers); got != c.want {
			t.Errorf("%s: reachable = %v", name, got)
		}
	}
}

func TestLearn(t *testing.T) {
	f := assemble(t, `
func main
	lea goal(%rip), %rax
	lea other(%rip), %rcx
mark open_call
	call *(%rdi)
mark after
	ret
func goal
	ret
func other
	ret
`, "goal")
	site := func(target int, loc program.Location) (float64, bool) { return f.SiteDistance(target, 0, loc) }
	f.wantDistances(site, map[string]float64{"main": openCost, "after": none})
	f.wantDistances(f.BlockDistance, map[string]float64{"main": 1})
	if f.Learn(f.at("open_call"), f.at("other")) || f.Version() != 0 {
		t.Error("an edge that leads nowhere changed the distances")
	}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() { f.wantToward(0, true, "main") })
	}
	if !f.Learn(f.at("open_call"), f.at("goal")) || f.Version() != 1 || f.Learn(f.at("open_call"), f.at("goal")) {
		t.Error("an edge to the target must change the distances, once")
	}
	readers.Wait()
	f.wantDistances(site, map[string]float64{"main": callCost})
}

// checkAgainstCPU requires that no instruction of a native run is called hopeless for a site that the run goes on to reach.
// It returns how many of the answers, for sites that are not ahead, were "unreachable".
func (f *fixture) checkAgainstCPU(steps []testprog.Step) (pruned int) {
	f.Helper()
	runtime := f.prog.Libraries[0]
	locate := func(addr uint64) program.Location {
		if addr == testprog.Outside {
			return program.Location{Module: runtime, Addr: 1}
		}
		return program.Location{Module: f.prog.Main, Addr: addr}
	}
	for index, t := range f.targets {
		stages := make([]int, len(steps)+1) // before each step
		for i, step := range steps {
			if stages[i+1] = stages[i]; stages[i] < len(t.Sites) && slices.Contains(t.Sites[stages[i]].Entries, locate(step.Addr)) {
				stages[i+1]++
			}
		}
		if stages[len(steps)] < len(t.Sites) {
			f.Errorf("%s was not reached", t.Spec)
			continue
		}
		for i, step := range steps {
			var callers []program.Location
			for _, addr := range step.Callers {
				callers = append(callers, locate(addr))
			}
			_, ok := f.Toward(index, stages[i], locate(step.Addr), callers)
			if !ok && stages[i] < len(t.Sites) {
				f.Errorf("%s: site %d is unreachable from %#x, called from %#x, yet the CPU got there", t.Spec, stages[i], step.Addr, step.Callers)
				break
			}
			if !ok {
				pruned++
			}
		}
	}
	return pruned
}

func TestNeverRulesOutWhatTheCPUDoes(t *testing.T) {
	testprog.Slow(t)
	for source, sites := range map[string][]string{
		"flow.c": {"rare", "leaf", "computed_goto", "first_op", "second_op", "second_command", "hidden",
			"compare", "compare", "give_up", "recovered", "die", "farewell"},
		"objects.cc": {"Dog::speak", "Bird::speak", "Bird::move", "thrower", "cleaned", "caught"},
	} {
		compilers := map[string][]string{".c": {"gcc", "clang"}, ".cc": {"g++", "clang++"}}[filepath.Ext(source)]
		for _, compiler := range compilers {
			for _, level := range []string{"-O0", "-O2"} {
				t.Run(source+" "+compiler+" "+level, func(t *testing.T) {
					path := testprog.BuildWith(t, compiler, "../cfg/testdata/"+source, level)
					steps := testprog.Trace(t, path, nil)
					if newFixture(t, path, false, sites...).checkAgainstCPU(steps) == 0 {
						t.Error("the guide rules out nothing at all")
					}
					for n := 2; n <= len(sites); n++ {
						newFixture(t, path, true, sites[:n]...).checkAgainstCPU(steps)
					}
				})
			}
		}
	}
}

func TestEveryChallengeHasARoute(t *testing.T) {
	testprog.Slow(t)
	sources, _ := filepath.Glob("../../testdata/challenges/*/prog.c*")
	if len(sources) == 0 {
		t.Fatal("no challenges")
	}
	for _, source := range sources {
		list, err := os.ReadFile(filepath.Join(filepath.Dir(source), "targets.txt"))
		if err != nil {
			t.Fatal(err)
		}
		f := newFixture(t, testprog.Build(t, source, "-O2"), true, strings.Fields(string(list))...)
		for stage := range f.targets[0].Sites {
			if route := f.Route(0, stage); route == nil || slices.ContainsFunc(route, func(h Hop) bool { return h.Guessed }) {
				t.Errorf("%s: site %d has the route %v, which is none or a guess", source, stage, route)
			}
		}
	}
}

func BenchmarkToward(b *testing.B) {
	prog, err := program.Load(testprog.Build(b, "../cfg/testdata/flow.c", "-O2"), nil)
	if err != nil {
		b.Fatal(err)
	}
	targets, _, err := target.Resolve(prog, []string{"rare", "recovered"}, true)
	if err != nil {
		b.Fatal(err)
	}
	graph, err := cfg.Build(prog)
	if err != nil {
		b.Fatal(err)
	}
	g, callers := New(graph, targets), []program.Location{graph.Location(graph.Main + 1)}
	b.ReportAllocs()
	for b.Loop() {
		g.Toward(0, 0, targets[0].Sites[0].Entries[0], callers)
	}
}
