package finding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"symfuzz/internal/errkind"
	"symfuzz/internal/intake"
	"symfuzz/internal/program"
	"symfuzz/internal/vm"
)

const (
	// leastNativeTime lets a sanitizer's symbolizer read a large program's debug information.
	leastNativeTime = 30 * time.Second
	// keptOutput is how much of the end of a run's standard error is searched for a report.
	keptOutput = 1 << 20
)

// sanitizerOptions make every error print a report in a known place and form.
var sanitizerOptions = map[string]string{
	"ASAN_OPTIONS":  "detect_leaks=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1:log_path=stderr:color=never:print_summary=1",
	"MSAN_OPTIONS":  "log_path=stderr:color=never",
	"UBSAN_OPTIONS": "print_stacktrace=1:print_summary=1:report_error_type=1:log_path=stderr:color=never",
}

// optionsFor returns what AddressSanitizer needs in order to report a kind that it passes over otherwise.
func (c Command) optionsFor(kind vm.Kind) string {
	switch kind {
	case vm.MemoryLeak:
		return ":detect_leaks=1:fast_unwind_on_malloc=0" // the fast way loses the callers of libraries
	case vm.StackUseAfterReturn:
		return ":detect_stack_use_after_return=1"
	case vm.MemoryExhausted:
		return fmt.Sprintf(":allocator_may_return_null=0:max_allocation_size_mb=%[1]d:hard_rss_limit_mb=%[1]d", cmp.Or(c.MemoryLimit, vm.DefaultMemoryLimit)>>20)
	}
	return ""
}

// sanitizerDefaults make an impossible allocation return null, as it does in an ordinary build, and not end the run.
const sanitizerDefaults = "allocator_may_return_null=1"

var (
	reportStart   = regexp.MustCompile(`ERROR: (\w+Sanitizer|libFuzzer):|WARNING: MemorySanitizer:|hard rss limit exhausted|\S+: runtime error: .*`)
	panicStart    = regexp.MustCompile(`thread .* panicked at `)
	reportSummary = regexp.MustCompile(`SUMMARY: (?:\w+Sanitizer|libFuzzer): ((deadly signal|\S+).*)`)
	// libcSource matches the C library's files as its debug information has them.
	libcSource = regexp.MustCompile(`^(\./|\.\./)*(nptl|stdlib|assert|libio|stdio-common|csu|signal)/`)
)

// deadlySignal is libFuzzer's word for any of the signals.
const deadlySignal vm.Kind = "deadly signal"

// signalKinds names the errors that end a build with no sanitizer.
var signalKinds = map[syscall.Signal]vm.Kind{
	unix.SIGSEGV: vm.SEGV, unix.SIGBUS: vm.BUS, unix.SIGFPE: vm.FPE, unix.SIGILL: vm.ILL, unix.SIGTRAP: vm.TRAP, unix.SIGABRT: vm.ABRT,
}

// NativeRun is what the user's own build did with an input.
type NativeRun struct {
	Erred  bool
	Detail string // the sanitizer's summary, or how the run ended

	kind      vm.Kind
	stack     intake.Stack // the frames of the error that have a line in the program's source
	innermost string       // the error's own line, as file.c:LINE, which may be in a library's header
	others    []NativeRun  // the errors that it went on after, and further leaks
}

// RunNatively runs another build of the program, on the host itself, with the input saved at a path.
// It is set up to look for one kind of error.
func (c Command) RunNatively(build, inputPath string, input []byte, sought vm.Kind) (NativeRun, error) {
	limit := max(c.Timeout, leastNativeTime)
	if sought == vm.Timeout {
		limit = c.Timeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, build)
	var stderr tail
	cmd.Env, cmd.Stderr, cmd.WaitDelay = withSanitizerOptions(c.Env, c.optionsFor(sought)), &stderr, time.Second
	cleanUp, err := c.feed(cmd, inputPath, input)
	defer cleanUp()
	if err != nil {
		return NativeRun{}, err
	}
	// In a group of its own, it is spared the Ctrl-C after which waiting findings are still confirmed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	if err := cmd.Run(); cmd.ProcessState == nil {
		return NativeRun{}, err
	}
	run := readReport(string(stderr))
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch late := errors.Is(ctx.Err(), context.DeadlineExceeded); {
	case late && sought == vm.Timeout:
		return NativeRun{Erred: true, Detail: fmt.Sprintf("it did not end within %v", limit), kind: vm.Timeout}, nil
	case run.Erred:
	case late:
		return run, fmt.Errorf("it did not end within %v", limit)
	case status.Signaled():
		run.kind, run.Erred = signalKinds[status.Signal()]
		run.Detail = "killed by " + unix.SignalName(status.Signal())
	default:
		run.Detail = fmt.Sprintf("exited with status %d", status.ExitStatus())
	}
	return run, nil
}

// withSanitizerOptions adds to the user's own options. Of two settings, the later counts.
func withSanitizerOptions(env []string, forASan string) []string {
	result := slices.Clone(env)
	for name, options := range sanitizerOptions {
		if name == "ASAN_OPTIONS" {
			options += forASan
		}
		for _, entry := range env {
			if own, ok := strings.CutPrefix(entry, name+"="); ok {
				options = own + ":" + options
			}
		}
		result = append(result, name+"="+sanitizerDefaults+":"+options)
	}
	return result
}

// readReport takes a panic, which an abort may follow, or else the last report in a run's output. Those before it are the others.
func readReport(output string) NativeRun {
	if start := panicStart.FindStringIndex(output); start != nil {
		return readErrors(output[start[0]:], vm.Panic)[0]
	}
	var all []NativeRun
	starts := reportStart.FindAllStringIndex(output, -1)
	for i, start := range starts {
		end := len(output)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		all = append(all, readErrors(output[start[0]:end], "")...)
	}
	if all == nil {
		return NativeRun{}
	}
	last := all[len(all)-1]
	last.others = all[:len(all)-1]
	return last
}

// readErrors reads one report, which has one error unless it is of leaks. The kind is "" if the report is to tell it.
func readErrors(report string, kind vm.Kind) (all []NativeRun) {
	run := NativeRun{Erred: true, kind: kind}
	run.Detail, _, _ = strings.Cut(report, "\n")
	var bugs []intake.Bug
	if doc, err := intake.Read(strings.NewReader(report)); err == nil {
		bugs = doc.Bugs
	}
	switch summary := reportSummary.FindStringSubmatch(report); {
	case kind != "":
	case len(bugs) > 0 && bugs[0].Kind.Optional() != "": // the summary has other names for these
		run.kind = vm.Kind(bugs[0].Kind.Optional())
	case strings.HasPrefix(report, "hard rss"):
		run.kind = vm.MemoryExhausted
	case summary != nil:
		run.Detail, run.kind = strings.TrimSpace(summary[1]), vm.Kind(summary[2])
	}
	if len(bugs) == 0 {
		return []NativeRun{run}
	} else if run.kind != vm.MemoryLeak {
		bugs = bugs[:1]
	}
	for _, bug := range bugs {
		each := run
		each.stack = slices.DeleteFunc(bug.Stack, func(f intake.Frame) bool {
			return f.Line == 0 || f.InRuntimeSource() || libcSource.MatchString(f.File) || program.Frame{File: f.File}.InStandardLibrary()
		})
		if len(each.stack) > 0 {
			top := each.stack[0]
			if each.innermost = sourceOf(top); run.kind != "" { // the summary's own place may be in the sanitizer's code
				each.Detail = strings.TrimSuffix(fmt.Sprintf("%s %s in %s", run.kind, each.innermost, top.Function), " in ")
			}
		}
		each.stack = slices.DeleteFunc(each.stack, func(f intake.Frame) bool { return strings.Contains(f.File, "/usr/include/") })
		all = append(all, each)
	}
	return all
}

func sourceOf(f intake.Frame) string { return fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line) }

// Showing returns the one of the run's errors that is a finding's.
func (r NativeRun) Showing(f *Finding) (NativeRun, bool) {
	for _, each := range append([]NativeRun{r}, r.others...) {
		if each.is(f) {
			return each, true
		}
	}
	return r, false
}

// is compares one error. At the same line the kind does not matter, since one bad
// access goes by several names, depending on where it lands. Those of the optional checks have only one.
func (r NativeRun) is(f *Finding) bool {
	site := f.Site()
	sameKind := r.kind == f.Kind || r.kind == deadlySignal && (f.Kind == vm.StackOverflow || f.Kind.IsSignal()) ||
		(r.kind == vm.ILL || r.kind == deadlySignal) && errkind.IsUndefinedBehaviour(string(f.Kind)) // in a build whose checks trap
	switch {
	case r.kind.Check() != f.Kind.Check():
		return false
	case r.innermost != "" && r.innermost == site.Source():
		return true
	case site.Source() == "" || len(r.stack) == 0 || f.Kind == vm.StackOverflow || f.Kind == vm.Timeout || f.Kind == vm.MemoryExhausted:
		// A limit ends a run wherever it is.
		return r.Erred && sameKind
	case sourceOf(r.stack[0]) == site.Source():
		return true
	case f.Kind == vm.MemoryLeak:
		return false // the next line may well leak too
	}
	return sameKind && slices.ContainsFunc(r.stack, func(frame intake.Frame) bool {
		// Another optimization level may charge the access to a neighbouring line, or not inline what the line calls.
		// An overwritten return address shows only when its function ends.
		const nearby = 2
		return filepath.Base(frame.File) == filepath.Base(site.File) && max(frame.Line-site.Line, site.Line-frame.Line) <= nearby ||
			f.Kind == vm.StackBufferOverflow && site.Function != "" && bareName(frame.Function) == bareName(site.Function)
	})
}

// bareName is a function's name without a C++ parameter list.
func bareName(function string) string {
	name, _, _ := strings.Cut(function, "(")
	return name
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 2*keptOutput {
		*t = slices.Clone((*t)[len(*t)-keptOutput:])
	}
	return len(p), nil
}
