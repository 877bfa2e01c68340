package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"symfuzz/bench/internal/results"
)

// session is one run of the benchmark, on one core.
type session struct {
	options
	folder results.Folder
	root   string // of the repository
	// scratch is in memory if it can be, as AFL++ advises. The fuzzers write there.
	scratch     string
	releaseCore func()
	machine     string
	version     string // of SymFuzz
}

func newSession(ctx context.Context, o options) (_ *session, err error) {
	if _, err := os.Stat(challengeFolder); err != nil {
		return nil, fmt.Errorf("%w; run the benchmark from the repository's root", err)
	}
	if o.out, err = filepath.Abs(o.out); err != nil {
		return nil, err
	}
	s := &session{options: o, folder: results.Folder(o.out), machine: describeMachine()}
	if s.root, err = os.Getwd(); err != nil {
		return nil, err
	}
	const memory = "/dev/shm"
	if s.scratch, err = os.MkdirTemp(memory, "symfuzz-bench"); err != nil {
		if s.scratch, err = os.MkdirTemp("", "symfuzz-bench"); err != nil {
			return nil, err
		}
		progress("%s cannot be used, so the fuzzers write to the disk", memory)
	}
	if err = s.takeCore(); err == nil {
		err = s.takeSymFuzz(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) close() {
	os.RemoveAll(s.scratch)
	os.Remove(s.privateCopy())
	if s.releaseCore != nil {
		s.releaseCore()
	}
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func describeMachine() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info)
	var system unix.Utsname
	if model == nil || unix.Uname(&system) != nil {
		return "unknown"
	}
	return fmt.Sprintf("%s, Linux %s", model[1], unix.ByteSliceToString(system.Release[:]))
}

// takeCore pins this process to one core. Fuzzers, judges and compilers inherit that, so two sessions do not disturb each other.
func (s *session) takeCore() (err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	cores := results.Folder(filepath.Join(os.TempDir(), fmt.Sprint("symfuzz-bench-cores-", os.Getuid())))
	for core, left := 0, allowed.Count(); left > 0; core++ {
		if !allowed.IsSet(core) {
			continue
		}
		if left--; s.core >= 0 && s.core != core {
			continue
		}
		if s.releaseCore, err = cores.Lock(fmt.Sprint(core)); err != nil {
			return err
		} else if s.releaseCore != nil {
			progress("running on core %d", core)
			return pin(core)
		}
	}
	return errors.New("the core does not exist or is taken by another run of the benchmark; wait for that, or choose another with --core")
}

func pin(core int) error {
	var set unix.CPUSet
	set.Set(core)
	// The second pass finds the threads that began during the first.
	for range 2 {
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			if err := unix.SchedSetaffinity(id, &set); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return nil
}

func (s *session) privateCopy() string {
	return filepath.Join(s.out, buildFolder, fmt.Sprint("symfuzz-", os.Getpid()))
}

// takeSymFuzz makes a private copy of the binary, so that a new build cannot slip in between two trials.
func (s *session) takeSymFuzz(ctx context.Context) error {
	if s.symfuzz == "" {
		s.symfuzz = filepath.Join(s.scratch, "symfuzz")
		if _, err := output(exec.CommandContext(ctx, "go", "build", "-o", s.symfuzz, "./cmd/symfuzz")); err != nil {
			return err
		}
	}
	binary, err := os.ReadFile(s.symfuzz)
	if err != nil {
		return fmt.Errorf("--symfuzz: %w", err)
	}
	s.symfuzz, s.version = s.privateCopy(), fmt.Sprintf("SymFuzz with SHA-256 %.6x", sha256.Sum256(binary))
	if s.flags != nil {
		s.version += fmt.Sprint(" and flags ", s.flags)
	}
	return errors.Join(results.WriteFile(s.symfuzz, binary), os.Chmod(s.symfuzz, 0o755))
}

// runParts goes on after a trial that fails. Such a trial is not saved, so the next run tries it again.
func (s *session) runParts(ctx context.Context, chosen []part) error {
	plans, planned := make([][]job, len(chosen)), 0
	for i, p := range chosen {
		jobs, err := p.plan(s, p)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		for _, j := range jobs {
			if j.subjects = slices.DeleteFunc(j.subjects, func(name string) bool { return !s.wants(name) }); len(j.subjects) > 0 {
				plans[i], planned = append(plans[i], j), planned+1
			}
		}
	}
	if planned == 0 {
		return errors.New("there is nothing to run; check --subjects and --tools against docs/benchmarks.md")
	}
	var failures []error
	for i, p := range chosen {
		// Trial by trial, so that a run that is cut short has treated the tools and subjects alike.
		for trial := 1; trial <= p.trials; trial++ {
			for _, j := range plans[i] {
				err := s.runJob(ctx, p.kind, j, trial)
				if ctx.Err() != nil {
					return errors.Join(append(failures, errors.New("interrupted; the same command resumes"))...)
				}
				if err != nil {
					failures = append(failures, fmt.Errorf("FAILED: %s with %s on %v, trial %d: %w", p.name, j.tool, j.subjects, trial, err))
					progress("%v", failures[len(failures)-1])
				}
			}
		}
	}
	return errors.Join(failures...)
}

func (s *session) runJob(ctx context.Context, kind results.Kind, j job, trial int) error {
	key := func(subject string) results.Key {
		return results.Key{Kind: kind, Tool: j.tool, Subject: subject, Trial: trial}
	}
	// One lock for the whole job, or two sessions could each take some of its subjects.
	release, err := s.folder.Lock(key(j.subjects[0]).String() + ".job")
	if release == nil {
		return err
	}
	defer release()
	var claimed []string
	for _, subject := range j.subjects {
		release, err := s.folder.Claim(key(subject))
		if err != nil {
			return err
		} else if release != nil {
			defer release()
			claimed = append(claimed, subject)
		}
	}
	if claimed == nil {
		return nil
	}
	outcomes, err := j.run(ctx, trial, claimed)
	if err != nil || ctx.Err() != nil {
		return err
	}
	for i, o := range outcomes {
		o.Key, o.Machine, o.Ended, o.Version = key(claimed[i]), s.machine, time.Now(), s.version
		if tool(j.tool).isAFL() {
			o.Version = aflVersion()
		} else if tool(j.tool).isLibFuzzer() {
			o.Version = libFuzzerVersion(o.Command[0])
		}
		for extension, content := range map[string][]byte{".input": o.proof, ".log": o.log} {
			if content != nil {
				err = errors.Join(err, results.WriteFile(s.folder.Path(o.Key, extension), content))
			}
		}
		if err = errors.Join(err, s.folder.Save(o.Record)); err != nil {
			return err
		}
		if o.Incidents > 0 {
			o.note += fmt.Sprintf("; THE ENGINE FAILED %d TIMES", o.Incidents)
		}
		progress("%s: %s", o.Key, o.note)
	}
	return nil
}
