package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"symfuzz/internal/finding"
	"symfuzz/internal/program"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// inputFlags say how the program gets its input.
type inputFlags struct{ via, file, call string }

func (f *inputFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.via, "via", "", "give the input by `CHANNEL`: argument (in the place of @@), env:NAME, or socket[:tcp|udp|unix][:PORT]")
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "make the input the file at `PATH`, which need not exist")
	cmd.Flags().StringVar(&f.call, "call", "", "call `FUNCTION` with the input; PROGRAM may then be a shared library")
}

// words returns the flags as a replay needs them.
func (f *inputFlags) words() (words []string) {
	for _, flag := range [][]string{{"--via", f.via}, {"-f", f.file}, {"--call", f.call}} {
		if flag[1] != "" {
			words = append(words, flag...)
		}
	}
	return words
}

// complete gives a command its channel and its program.
func (f *inputFlags) complete(cmd *cobra.Command, command *finding.Command) (err error) {
	if len(f.words()) > 2 {
		return errors.New("--via, -f and --call each say how the program gets its input; give one of them")
	}
	if command.Input, err = parseChannel(f.via); err != nil {
		return fmt.Errorf("--via: %w", err)
	} else if f.file != "" {
		command.Input = linux.Channel{Via: linux.ViaFile, Path: f.file}
	}
	if command.Program, err = program.LoadToCall(command.Args[0], command.Env, f.call); err != nil {
		return err
	}
	switch via, placeholders := command.Input.Via, command.Placeholders(); {
	case command.Program.Harness != 0 && via != linux.ViaStdin:
		return fmt.Errorf("%s defines %s, which is given the input itself; leave out --via and -f", command.Args[0], program.HarnessFunction)
	case via == linux.ViaArgument && placeholders != 1:
		return errors.New("--via argument needs one @@ in the program's arguments, where the input is to go")
	case placeholders > 0 && (via == linux.ViaEnvironment || via == linux.ViaSocket || f.call != ""):
		return fmt.Errorf("@@ stands for nothing with %s; leave it out", strings.Join(f.words(), " "))
	case placeholders > 1:
		note(cmd, "each @@ stands for the same file, the input; if the program also writes a file, name that one otherwise")
	}
	if command.Program.IsScript {
		return followScript(cmd, command)
	}
	return nil
}

var socketChannel = regexp.MustCompile(`^socket(?::(tcp|udp|unix))?(?::(\d+))?$`)

func parseChannel(text string) (linux.Channel, error) {
	name, isVariable := strings.CutPrefix(text, "env:")
	switch socket := socketChannel.FindStringSubmatch(text); {
	case text == "":
		return linux.Channel{}, nil
	case text == "argument":
		return linux.Channel{Via: linux.ViaArgument}, nil
	case isVariable && name != "" && !strings.Contains(name, "="):
		return linux.Channel{Via: linux.ViaEnvironment, Variable: name}, nil
	case socket != nil:
		port, err := strconv.ParseUint(socket[2], 10, 16)
		if socket[2] != "" && (err != nil || port == 0) {
			return linux.Channel{}, fmt.Errorf("%s is no port; those go from 1 to 65535", socket[2])
		}
		return linux.Channel{Via: linux.ViaSocket, Network: socket[1], Port: uint16(port)}, nil
	}
	return linux.Channel{}, fmt.Errorf("%q is no channel; choose from argument, env:NAME and socket, or as in socket:udp:53", text)
}

// surveyInput is what a command is run on to see which programs it starts, where the answer must not depend on the seeds.
var surveyInput = []byte("\n")

// followScript chooses the program that a script is there to run: the first that it starts outside the
// system's folders, or else the last that reads the input. If there is neither, its interpreter is the program.
func followScript(cmd *cobra.Command, command *finding.Command) error {
	started, err := command.Survey(surveyInput)
	if err != nil {
		return err
	}
	chosen := slices.IndexFunc(started[1:], func(e *vm.Executable) bool { return !e.IsSystemTool() }) + 1
	for i := len(started) - 1; i > 0 && chosen == 0; i-- {
		if started[i].ReadInput {
			chosen = i
		}
	}
	if chosen == 0 {
		return nil
	}
	child := started[chosen].Program()
	if _, isHarness := child.Main.Function(program.HarnessFunction); isHarness {
		return fmt.Errorf("%s starts %s, which is a harness; name that in the script's place", command.Args[0], child.Main.Path)
	}
	command.Program = command.Program.Following(child)
	if cmd.Name() != replayName {
		note(cmd, fmt.Sprintf("%s is a script that starts %s, so that is the program under test", command.Args[0], child.Main.Path))
	}
	return nil
}

var plainExtension = regexp.MustCompile(`^\.[A-Za-z0-9]{0,7}[A-Za-z][A-Za-z0-9]{0,7}$`)

// extensionOf returns that of a file's name, unless it is unlike a format's.
func extensionOf(path string) string {
	if extension := filepath.Ext(path); plainExtension.MatchString(extension) && extension != filepath.Base(path) {
		return extension
	}
	return ""
}

// sharedExtension returns the one that more than half of some files have, or "".
func sharedExtension(paths []string) string {
	counts := map[string]int{}
	for _, path := range paths {
		extension := extensionOf(path)
		if counts[extension]++; counts[extension] > len(paths)/2 {
			return extension
		}
	}
	return ""
}
