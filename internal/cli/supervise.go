package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"symfuzz/internal/report"
	"symfuzz/internal/store"
	"symfuzz/internal/supervisor"
)

const (
	// An engine that dies within shortLife has done little but load its corpus.
	shortLife = 30 * time.Second
	// After so many short lives in a row the campaign gives up, or only the solver if they all ended there.
	maxShortLives       = 10
	maxShortSolverLives = 3
	// maxAvoided bounds the inputs that each run's input is compared with.
	maxAvoided = 256
)

// process says that the commands have the process to themselves, and so may start it again as an engine.
type process struct {
	engine *supervisor.Engine // nil unless it is one
}

type processKey struct{}

// Run is Main for the process's own arguments and streams. Campaigns run under a supervisor.
func Run() int {
	paceCollector()
	engine, err := supervisor.Attach()
	if err != nil {
		fmt.Fprintln(os.Stderr, "symfuzz:", err)
		return exitTrouble
	}
	ctx := context.WithValue(context.Background(), processKey{}, process{engine})
	if engine == nil {
		return execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	}
	status := execute(ctx, os.Args[1:], os.Stdin, os.Stdout, engine.Stderr)
	if err := engine.Finish(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return status
}

// engineOf returns nil unless the command runs under a supervisor.
func engineOf(cmd *cobra.Command) *supervisor.Engine {
	p, _ := cmd.Context().Value(processKey{}).(process)
	return p.engine
}

// supervise makes a campaign's command run in an engine, with this process as its supervisor.
func (f *campaignFlags) supervise(cmd *cobra.Command) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, own := cmd.Context().Value(processKey{}).(process)
		if !own {
			return run(cmd, args)
		}
		if p.engine != nil {
			if readsStdin(cmd) {
				cmd.SetIn(io.NewSectionReader(os.Stdin, 0, math.MaxInt64))
			}
			return run(cmd, args)
		}
		drained, err := keepPipes(cmd)
		if err != nil {
			return err
		}
		u := undertaker{cmd: cmd, out: f.out, name: f.name, drained: drained}
		status, err := supervisor.Run(supervisor.Briefing{Start: time.Now(), Execs: store.Execs(f.out, f.name)}, u.mourn)
		if err != nil {
			return err
		}
		if status > exitTrouble {
			showCursor(cmd)
		}
		return exitStatus(status)
	}
}

// flagValues returns the values of a flag, whether or not it is repeatable.
func flagValues(flag *pflag.Flag) []string {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

func readsStdin(cmd *cobra.Command) bool {
	return slices.Contains(flagValues(cmd.Flag("targets")), "-")
}

// descriptorPath matches what a shell passes for <(command).
var descriptorPath = regexp.MustCompile(`^/(?:dev/stdin|(?:dev|proc/self)/fd/(\d+))$`)

// keepPipes saves what the flags name and only one engine could read. It cannot
// stand in for a named pipe, and returns the path of one if there is any.
func keepPipes(cmd *cobra.Command) (drained string, err error) {
	if readsStdin(cmd) {
		if err := supervisor.Keep(0); err != nil {
			return "", fmt.Errorf("--targets -: %w", err)
		}
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		for _, path := range flagValues(flag) {
			info, statErr := os.Stat(path)
			if err != nil || statErr != nil || info.Mode()&(os.ModeNamedPipe|os.ModeCharDevice) == 0 {
				continue
			}
			match := descriptorPath.FindStringSubmatch(path)
			if match == nil {
				if info.Mode()&os.ModeNamedPipe != 0 {
					drained = path
				}
				continue
			}
			fd, _ := strconv.Atoi(match[1]) // 0 for /dev/stdin
			if err = supervisor.Keep(fd); err != nil {
				err = fmt.Errorf("--%s %s: %w", flag.Name, path, err)
			}
		}
	})
	return drained, err
}

// showCursor undoes what the display of a killed engine has done to the terminal.
func showCursor(cmd *cobra.Command) {
	if _, terminal := terminalSize(os.Stderr); terminal && os.Getenv("TERM") != "dumb" {
		fmt.Fprintln(cmd.ErrOrStderr(), ansi.ShowCursor)
	}
}

// undertaker deals with the deaths of a campaign's engines.
type undertaker struct {
	cmd       *cobra.Command
	out, name string
	drained   string // a named pipe that the first engine has read, or ""

	shortLives, shortSolverLives int // in a row
}

func (u *undertaker) mourn(death supervisor.Death, next *supervisor.Briefing) error {
	showCursor(u.cmd)
	news, err := u.bury(death)
	if err != nil {
		return fmt.Errorf("%s, and nothing could be saved of it: %w", news, err)
	}
	u.shortLives++
	u.shortSolverLives++
	if death.Lived > shortLife {
		u.shortLives, u.shortSolverLives = 0, 0
	} else if !death.Within("symex") {
		u.shortSolverLives = 0
	}
	switch {
	case death.Stopping:
		return fmt.Errorf("%s; the same command resumes the campaign", news)
	case len(death.Suspects) == 0:
		return fmt.Errorf("%s; it had run no input, so starting it again would not help", news)
	case u.drained != "":
		return fmt.Errorf("%s; the pipe %s cannot be read again, so run the command anew to resume", news, u.drained)
	case u.shortLives == maxShortLives:
		return fmt.Errorf("%s; giving up after %d early deaths in a row", news, maxShortLives)
	}
	note(u.cmd, news+"; the campaign goes on")
	if u.shortSolverLives == maxShortSolverLives && u.cmd.Flag("no-symbolic") != nil {
		next.NoSolver = true
		note(u.cmd, "the solver keeps dying, so it is off for the rest of this campaign")
	}
	next.Avoid = append(next.Avoid, death.Suspects...)
	next.Avoid = next.Avoid[max(len(next.Avoid)-maxAvoided, 0):]
	return nil
}

// bury saves the inputs and the diagnosis, and returns what to tell the user.
func (u *undertaker) bury(death supervisor.Death) (news string, err error) {
	news = fmt.Sprintf("the engine died (%s)", death.Cause)
	folder, err := store.Open(u.out, u.name)
	if err != nil {
		return news, err
	}
	defer folder.Close()
	diagnosis := fmt.Sprintf("SymFuzz's engine died. That is no finding in the program under test.\n\n"+
		"Cause:   %s\nTime:    %s, after %.1f s\nVersion: %s\nCommand: %s\nInputs:  %d, beside this file; it was on one of them\n\n%s",
		death.Cause, time.Now().Format(time.RFC3339), death.Lived.Seconds(), version(), report.Command(withoutSecrets(os.Args)), len(death.Suspects), death.Trace)
	dir, err := folder.SaveIncident(diagnosis, death.Suspects)
	if dir != "" {
		news += fmt.Sprintf("; its input and a diagnosis are in %s", dir)
	}
	return news, err
}
