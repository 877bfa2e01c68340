package finding

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/suppress"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// placeholder stands for the input's path in a program's arguments, as in AFL++.
const placeholder = linux.Placeholder

// Command is how the user asked for the program to be run.
type Command struct {
	Program *program.Program
	Args    []string // with the program's name first, and @@ not replaced
	Env     []string
	// Input is zero unless a flag has chosen the channel. The arguments then decide.
	Input linux.Channel
	// Extension is given to the input's path, where the arguments add none.
	Extension    string
	MemoryLimit  uint64
	Timeout      time.Duration // 0 means none
	Checks       vm.Checks
	Suppressions suppress.List
}

// Placeholders counts those in the arguments.
func (c Command) Placeholders() int { return strings.Count(strings.Join(c.Args[1:], " "), placeholder) }

// Via returns the way by which the input comes. A harness's counts as standard input.
func (c Command) Via() linux.Via {
	if c.Input.Via == linux.ViaStdin && (c.Placeholders() > 0 || c.Program.Call.Takes(program.Path)) {
		return linux.ViaFile
	}
	return c.Input.Via
}

// ChoosesPath reports whether the input is a file whose name is SymFuzz's to choose, with no extension as yet.
func (c Command) ChoosesPath() bool {
	return c.Via() == linux.ViaFile && c.Input.Path == "" && c.suffix() == ""
}

var withExtension = regexp.MustCompile(placeholder + `((\.\w+)+)`)

// suffix returns what the arguments append to the input's name, as in @@.png, for a program that goes by it.
func (c Command) suffix() string {
	if match := withExtension.FindStringSubmatch(strings.Join(c.Args[1:], " ")); match != nil {
		return match[1]
	}
	return ""
}

// Machine configures an Exact machine for an input at the given path. Replaying and confirming both
// start from here, so what is confirmed is what the user will see.
func (c Command) Machine(inputPath string) vm.Config {
	config := vm.Config{
		Program: c.Program, Args: slices.Clone(c.Args), Env: c.Env, Input: c.Input,
		MemoryLimit: c.MemoryLimit, Timeout: c.Timeout, Mode: vm.Exact, Checks: c.Checks, Suppressions: c.Suppressions,
	}
	if c.Via() == linux.ViaFile {
		inputPath = cmp.Or(c.Input.Path, inputPath+c.Extension)
		config.Input = linux.Channel{Via: linux.ViaFile, Path: cmp.Or(c.Input.Path, inputPath+c.suffix())}
		for i := 1; i < len(config.Args); i++ {
			config.Args[i] = strings.ReplaceAll(config.Args[i], placeholder, inputPath)
		}
	}
	return config
}

// Survey runs the command on an input, and returns the executables that it starts, its own first.
func (c Command) Survey(input []byte) ([]*vm.Executable, error) {
	const patience = 10 * time.Second
	config := c.Machine(UnnamedInput)
	config.Mode, config.Checks, config.Timeout = vm.Fast, 0, max(c.Timeout, patience)
	machine, err := vm.New(config)
	if err != nil {
		return nil, err
	}
	defer machine.Close()
	machine.Run(input)
	return machine.Executables(), nil
}

// UnnamedInput is the path of an input that has none. No such file needs to exist.
const UnnamedInput = ".cur_input"

// startWork is about what it takes to make a machine and load a program.
const startWork = 10 * time.Millisecond

// Confirm runs an input on a fresh machine, as a replay from that path would: on the cheapest that can show the suspected
// finding, with only the optional check that this needs. It returns the finding as that run shows it, or nil, and about what work that took.
func (c Command) Confirm(inputPath string, input []byte, suspected *Finding) (*Finding, time.Duration, error) {
	config := c.Machine(inputPath)
	config.Deep, config.Checks = suspected.Deep, suspected.Kind.Check()
	machine, err := vm.New(config)
	if err != nil {
		return nil, 0, err
	}
	defer machine.Close()
	if suspected.Deep && suspected.PastTimeLimit {
		machine.SetLoopLimit(DeepLoopLimit)
	}
	result := machine.Explain(input)
	findings, work := Describe(result), startWork+time.Duration(machine.TranslationCost()+result.Cost)
	i := slices.IndexFunc(findings, suspected.SameAs)
	if i < 0 {
		return nil, work, nil
	}
	shown := findings[i]
	shown.Targets, shown.Follows, shown.Deep, shown.Preceded = suspected.Targets, suspected.Follows, suspected.Deep, suspected.Preceded
	shown.RestsOnUnset, shown.PastTimeLimit = suspected.RestsOnUnset, suspected.PastTimeLimit
	return shown, work, nil
}
