package oracle_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/program"
	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

var (
	seed  = flag.Uint64("seed", 1, "of the generator")
	count = flag.Int("cases", 180, "in each language")
	keep  = flag.String("keep", "", "a folder for the programs and their sources")
)

// leastSeen is the share of the oracles' errors that each build must show.
const leastSeen = 0.95

// language is one generated program, with what the sanitizers say of its trials.
type language struct {
	cases     []testCase
	source    string
	compilers map[string]string
	sanitized map[trial]vm.Kind
}

func newLanguage(t *testing.T, file string, compilers map[string]string) language {
	l := language{cases: generate(*seed, strings.HasSuffix(file, ".cc"), *count), compilers: compilers}
	l.source = testprog.Source(t, file, source(l.cases))
	save(t, l.source, file)
	// Without optimization, every access is there to be seen.
	binary := testprog.BuildWith(t, compilers["clang"], l.source, "-w", "-O0", "-fsanitize=address")
	l.sanitized = ask(t, trials(l.cases, func(c testCase) bool { return !c.usesUnset }), binary)
	return l
}

func save(t *testing.T, path, name string) {
	if *keep == "" {
		return
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(filepath.Join(*keep, name), data, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
}

var oracleError = regexp.MustCompile(`AddressSanitizer: (?:attempting )?([\w-]+)|detected memory leaks|uninitialised`)

// kinds has the errors for which the oracles have other names than ours.
var kinds = map[string]vm.Kind{
	"detected memory leaks": vm.MemoryLeak, "uninitialised": vm.UninitializedValue,
	"stack-buffer-underflow": vm.StackBufferOverflow, "dynamic-stack-buffer-overflow": vm.StackBufferOverflow, "stack-use-after-scope": vm.StackBufferOverflow,
}

// ask returns the first error that a command prints in each trial. A correct one must have none.
func ask(t *testing.T, all []trial, command ...string) map[trial]vm.Kind {
	var input []byte
	for _, each := range all {
		input = append(input, each.input()...)
	}
	cmd := exec.Command(command[0], append(command[1:], "all")...)
	cmd.Stdin, cmd.Env = bytes.NewReader(input), []string{"ASAN_OPTIONS=symbolize=0:detect_stack_use_after_return=1"}
	out, err := cmd.CombinedOutput()
	runs := strings.Split(string(out), endOfRun+"\n")
	if err != nil || len(runs) != len(all)+1 {
		t.Fatalf("%s made %d of %d runs: %v\n%s", command[0], len(runs)-1, len(all), err, out)
	}
	found := map[trial]vm.Kind{}
	for i, each := range all {
		match := oracleError.FindStringSubmatch(runs[i])
		switch {
		case match == nil:
		case !each.faulty:
			t.Errorf("case %d is not correct:\n%s", each.number, runs[i])
		case kinds[match[0]] != "":
			found[each] = kinds[match[0]]
		case kinds[match[1]] != "":
			found[each] = kinds[match[1]]
		default:
			found[each] = vm.Kind(match[1])
		}
	}
	return found
}

func TestChecksAgreeWithTheSanitizersAndValgrind(t *testing.T) {
	testprog.Slow(t)
	t.Logf("seed %d", *seed)
	languages := []language{
		newLanguage(t, "cases.c", map[string]string{"gcc": "gcc", "clang": "clang"}),
		newLanguage(t, "cases.cc", map[string]string{"gcc": "g++", "clang": "clang++"}),
	}
	for _, compiler := range []string{"gcc", "clang"} {
		for _, level := range []string{"-O0", "-O1", "-O2", "-O3"} {
			t.Run(compiler+level, func(t *testing.T) {
				t.Parallel()
				var seen, errors int
				for _, l := range languages {
					s, e := l.compare(t, l.compilers[compiler], level)
					seen, errors = seen+s, errors+e
				}
				if t.Logf("saw %d of %d errors", seen, errors); float64(seen) < leastSeen*float64(errors) || errors < *count {
					t.Errorf("that is under %.0f%%", 100*leastSeen)
				}
			})
		}
	}
}

// compare runs every trial of a build. It fails the test for a false report, and counts the oracles' errors and those that were seen.
func (l language) compare(t *testing.T, compiler, level string) (seen, errors int) {
	binary := testprog.BuildWith(t, compiler, l.source, "-w", level)
	save(t, binary, compiler+level)
	bare := filepath.Join(t.TempDir(), "bare") // Valgrind 3.19 cannot read Clang's DWARF 5
	if out, err := exec.Command(testprog.Tool(t, "objcopy"), "--strip-debug", binary, bare).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	unset := ask(t, trials(l.cases, func(c testCase) bool { return c.usesUnset }), testprog.Tool(t, "valgrind"), "-q", "--leak-check=no", bare)
	loaded, err := program.Load(binary, nil)
	if err != nil {
		t.Fatal(err)
	}
	m, err := vm.New(vm.Config{Program: loaded, Args: []string{binary}, Mode: vm.Exact, Deep: true, Checks: vm.CheckLeaks | vm.CheckUninitialized})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	for _, each := range trials(l.cases, func(testCase) bool { return true }) {
		result, want := m.Run(each.input()), l.sanitized[each]+unset[each]
		name := fmt.Sprintf("%s%s case%d(%d): %s", compiler, level, each.number, each.value, l.cases[each.number].class)
		switch {
		case !each.faulty && (len(result.Errors) > 0 || result.End != vm.Exited):
			t.Errorf("false report: %s: %s", name, describe(result))
		case want == "":
		case slices.ContainsFunc(result.Errors, func(e vm.Error) bool { return e.Kind == want }):
			seen, errors = seen+1, errors+1
		default:
			errors++
			t.Logf("missed %s: %s: %s", want, name, describe(result))
		}
	}
	return seen, errors
}

func describe(result *vm.Result) string {
	if len(result.Errors) == 0 {
		return fmt.Sprint("end ", result.End, " ", result.Failure)
	}
	e := result.Errors[0]
	return fmt.Sprintf("%s at %#x %s", e.Kind, e.Stack[0].Addr, e.Detail)
}
