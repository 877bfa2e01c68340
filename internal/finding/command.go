package finding

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"symfuzz/internal/program"
	"symfuzz/internal/vm"
)

// placeholder stands for the input's path in a program's arguments, as in AFL++.
const placeholder = "@@"

// Command is how the user asked for the program to be run.
type Command struct {
	Program     *program.Program
	Args        []string // with the program's name first, and @@ not replaced
	Env         []string
	MemoryLimit uint64
	Timeout     time.Duration // 0 means none
	Checks      vm.Checks
}

// TakesFile reports whether the input is a file named in the arguments, and not standard input.
func (c Command) TakesFile() bool {
	return slices.ContainsFunc(c.Args[1:], func(arg string) bool { return strings.Contains(arg, placeholder) })
}

var withExtension = regexp.MustCompile(placeholder + `((\.\w+)+)`)

// extension returns what the arguments append to the input's name, as in @@.png, for a program that goes by it.
func (c Command) extension() string {
	if match := withExtension.FindStringSubmatch(strings.Join(c.Args[1:], " ")); match != nil {
		return match[1]
	}
	return ""
}

// Machine configures an Exact machine for an input at the given path. Replaying and confirming both
// start from here, so what is confirmed is what the user will see.
func (c Command) Machine(inputPath string) vm.Config {
	config := vm.Config{
		Program: c.Program, Args: slices.Clone(c.Args), Env: c.Env,
		MemoryLimit: c.MemoryLimit, Timeout: c.Timeout, Mode: vm.Exact, Checks: c.Checks,
	}
	if c.TakesFile() {
		config.InputPath = inputPath + c.extension()
		for i := 1; i < len(config.Args); i++ {
			config.Args[i] = strings.ReplaceAll(config.Args[i], placeholder, inputPath)
		}
	}
	return config
}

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
	shown.Targets, shown.Deep, shown.Preceded = suspected.Targets, suspected.Deep, suspected.Preceded
	shown.RestsOnUnset, shown.PastTimeLimit = suspected.RestsOnUnset, suspected.PastTimeLimit
	return shown, work, nil
}
