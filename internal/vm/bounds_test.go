package vm_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"symfuzz/internal/testprog"
	"symfuzz/internal/vm"
)

var overflows = []struct {
	name      string
	kind      vm.Kind
	blamed    string // if not the case's own function
	exactOnly bool
}{
	{"local_by_callee", vm.StackBufferOverflow, "fill", false},
	{"local_by_index", vm.StackBufferOverflow, "", false},
	{"local_by_copy", vm.StackBufferOverflow, "", false},
	{"local_by_read", vm.StackBufferOverflow, "", false},
	{"local_read_past", vm.StackBufferOverflow, "", true},
	{"local_large", vm.StackBufferOverflow, "fill", false},
	{"global_write", vm.GlobalBufferOverflow, "", false},
	{"global_read", vm.GlobalBufferOverflow, "", false},
	{"global_by_copy", vm.GlobalBufferOverflow, "", false},
}

func TestAddressSanitizerAgreesOnBounds(t *testing.T) {
	testprog.Slow(t)
	oracle := testprog.Build(t, "testdata/bounds.c", "-w", "-fsanitize=address")
	for _, bug := range overflows {
		_, report, _ := runNatively(t, oracle, bug.name+" 1")
		if _, _, status := runNatively(t, oracle, bug.name+" 0"); status != 0 || !strings.Contains(report, "AddressSanitizer: "+string(bug.kind)) {
			t.Errorf("%s: status %d within bounds, and beyond them:\n%s", bug.name, status, report)
		}
	}
}

func TestOverflowsOfVariablesByOneElement(t *testing.T) {
	testprog.Slow(t)
	clean := strings.Fields("clean_shared_scopes clean_temporaries clean_longjmp clean_variable_length clean_signal clean_stack_in_a_frame clean_scan clean_nameless")
	for _, build := range []string{
		"gcc -O0", "gcc -O2", "gcc -O2 -static -fstack-protector-strong -gdwarf-4", "gcc -O2 -flto", "gcc -O2 -fno-omit-frame-pointer", "clang -O0", "clang -O2",
	} {
		t.Run(build, func(t *testing.T) {
			words := strings.Fields(build)
			binary := testprog.BuildWith(t, words[0], "testdata/bounds.c", append(words[1:], "-w", "-U_FORTIFY_SOURCE")...)
			fast, exact := newMachine(t, binary, vm.Config{}), newMachine(t, binary, vm.Config{Mode: vm.Exact})
			requireKind := func(name string, r *vm.Result, kind vm.Kind) bool {
				ok := len(r.Errors) > 0 && r.Errors[0].Kind == kind
				if !ok {
					t.Errorf("%s: end %d, failure %v, errors %+v", name, r.End, r.Failure, r.Errors)
				}
				return ok
			}
			for _, bug := range overflows {
				requireClean(t, fast.Run([]byte(bug.name+" 0")))
				requireClean(t, exact.Run([]byte(bug.name+" 0")))
				if strings.Contains(build, "-flto") {
					continue // its padding is not trusted
				}
				if !bug.exactOnly {
					requireKind(bug.name+", fast", fast.Run([]byte(bug.name+" 1")), bug.kind)
				}
				if r := exact.Explain([]byte(bug.name + " 1")); requireKind(bug.name, r, bug.kind) {
					if stack := functions(r.Errors[0].Stack); stack[0] != cmp.Or(bug.blamed, bug.name) || r.Errors[0].Size == 0 {
						t.Errorf("%s is blamed on %v: %+v", bug.name, stack, r.Errors[0])
					}
				}
			}
			requireKind("recurse", fast.Run([]byte("recurse 0")), vm.StackOverflow)
			for _, name := range clean {
				t.Run(name, func(t *testing.T) {
					requireClean(t, fast.Run([]byte(name+" 0")))
					requireClean(t, exact.Run([]byte(name+" 0")))
				})
			}
		})
	}
}

func TestNoticesNameTheChecksThatAreOff(t *testing.T) {
	for flags, want := range map[string][]string{
		"-g":         nil,
		"-g0":        {"local variables' bounds are off"},
		"-s":         {"local and global variables' bounds are off"},
		"-s -static": {"heap checks are off", "local and global variables' bounds are off"},
	} {
		var notices []string
		binary := testprog.Build(t, "testdata/run_input.c", append(strings.Fields(flags), "-w")...)
		newMachine(t, binary, vm.Config{Notice: func(s string) { notices = append(notices, s) }})
		if !slices.EqualFunc(notices, want, strings.Contains) {
			t.Errorf("%s: notices %q, want %q", flags, notices, want)
		}
	}
}
