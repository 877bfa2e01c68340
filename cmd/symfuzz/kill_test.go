package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"symfuzz/internal/store"
	"symfuzz/internal/testprog"
)

var kills = flag.Int("kills", 5, "how many times TestKillLosesNothing kills its campaign")

// begin starts a campaign, with its output going to the returned file.
func begin(t *testing.T, args ...string) (cmd *exec.Cmd, log string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cmd = exec.CommandContext(t.Context(), testprog.SymFuzz(t), args...)
	cmd.Stdout, cmd.Stderr = file, file
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, file.Name()
}

func kill(t *testing.T, cmd *exec.Cmd, log string) {
	t.Helper()
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if _ = cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("it ended by itself:\n%s", contents(log))
	}
}

// contents is empty for a file that is not there.
func contents(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("never: %s", what)
		}
	}
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		for word := range strings.FieldsSeq(contents(list)) {
			child, _ := strconv.Atoi(word)
			pids = append(pids, child)
		}
	}
	return pids
}

// isGone counts a zombie too, since a container's first process may never reap it.
func isGone(pid int) bool {
	status := contents(fmt.Sprintf("/proc/%d/status", pid))
	return status == "" || strings.Contains(status, "State:\tZ")
}

func TestKillLosesNothing(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	program, out := testprog.Build(t, "testdata/programs/many.c", "-O1"), t.TempDir()
	args := []string{"fuzz", "--no-symbolic", "-o", out, "-j", "2", "-s", "1", "--", program}
	announcement := regexp.MustCompile(`found heap-buffer-overflow many.c:\d+ in bug\d+\n`)
	random := rand.New(rand.NewPCG(1, 1))
	queue := map[string][sha256.Size]byte{}
	var announced []string
	for round := range *kills {
		cmd, log := begin(t, args...)
		if round%2 == 1 { // or else, on a slow machine, every kill would come during start-up
			eventually(t, "a finding", func() bool { return announcement.MatchString(contents(log)) })
		}
		time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
		kill(t, cmd, log)
		announced = append(announced, announcement.FindAllString(contents(log), -1)...)
		slices.Sort(announced)
		announced = slices.Compact(announced)
		// A later campaign could find a lost crash again, so the files are counted now.
		if saved, _ := filepath.Glob(filepath.Join(out, "default/crashes/*")); len(saved) < len(announced) {
			t.Fatalf("after kill %d, %d findings have been announced, and %d are saved", round, len(announced), len(saved))
		}

		for path, sum := range queue {
			if data, err := os.ReadFile(path); err != nil || sha256.Sum256(data) != sum {
				t.Fatalf("after kill %d, %s has changed: %v", round, path, err)
			}
		}
		paths, _ := filepath.Glob(filepath.Join(out, "default/queue/*"))
		for id, path := range paths {
			queue[path] = sha256.Sum256([]byte(contents(path)))
			if !strings.HasPrefix(filepath.Base(path), fmt.Sprintf("id:%06d,", id)) {
				t.Fatalf("after kill %d, the queue has a gap before %s", round, path)
			}
		}
	}

	cmd, log := begin(t, args...)
	eventually(t, "every announced finding is announced again", func() bool {
		text := contents(log)
		return strings.Contains(text, "resuming") && !slices.ContainsFunc(announced, func(line string) bool { return !strings.Contains(text, line) })
	})
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // its status is checked below
	instances, _, err := store.ReadInstances(out)
	if err != nil || cmd.ProcessState.ExitCode() != 1 || strings.Contains(contents(log), "no error any more") {
		t.Fatalf("%v, %v:\n%s", cmd.ProcessState, err, contents(log))
	}
	for _, line := range announced {
		if !slices.ContainsFunc(instances[0].Findings, func(f store.FindingSummary) bool { return strings.HasSuffix(line, " in "+*f.Function+"\n") }) {
			t.Errorf("the summary lacks what was announced as: %s", line)
		}
	}
}

func TestKillLeavesNoProcess(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	testprog.Tool(t, "z3")
	program := testprog.Build(t, "testdata/programs/many.c", "-O1")
	cmd, log := begin(t, "solve", "--target", "unhashed", "--input", testprog.Source(t, "seed", "sixteen letters."), "-o", t.TempDir(), "--", program)
	var family []int
	eventually(t, "Z3 runs", func() bool {
		if family = children(cmd.Process.Pid); len(family) == 1 {
			family = append(family, children(family[0])...)
		}
		return len(family) == 2 && contents(fmt.Sprintf("/proc/%d/comm", family[1])) == "z3\n"
	})
	kill(t, cmd, log)
	eventually(t, "the engine and Z3 are gone", func() bool { return isGone(family[0]) && isGone(family[1]) })
}

// A terminal sends Ctrl-C to the supervisor and the engine both, which must count as one.
func TestInterruptOfTheGroup(t *testing.T) {
	testprog.Slow(t)
	t.Parallel()
	program, out := testprog.Build(t, "testdata/programs/gate.c", "-O1"), t.TempDir()
	cmd, log := begin(t, "fuzz", "--no-symbolic", "-o", out, "-j", "1", "--", program)
	stats := filepath.Join(out, "default/fuzzer_stats")
	eventually(t, "fuzzer_stats is written", func() bool { return contents(stats) != "" })
	if want := fmt.Sprintf("fuzzer_pid +: %d\n", cmd.Process.Pid); !regexp.MustCompile(want).MatchString(contents(stats)) {
		t.Errorf("fuzzer_stats lacks %q", want)
	}
	if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() > 1 || !strings.Contains(contents(log), "interrupted") {
		t.Errorf("%v:\n%s", cmd.ProcessState, contents(log))
	}
}
