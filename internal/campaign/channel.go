package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"symfuzz/internal/mutate"
	"symfuzz/internal/vm"
	"symfuzz/internal/vm/linux"
)

// maxLength is that of the longest input.
func (c *campaign) maxLength() int {
	longest := cmp.Or(c.MaxLength, mutate.MaxInputSize)
	if c.Command.Input.IsString() {
		return min(longest, linux.MaxString)
	}
	return longest
}

// noteSocket says which socket gets the input, and how to choose another.
func (c *campaign) noteSocket(interests linux.Interests) {
	var chosen string
	var others []linux.Endpoint
	for _, e := range interests.Sockets {
		if e.Chosen {
			chosen = e.Text
		} else {
			others = append(others, e)
		}
	}
	switch {
	case chosen == "":
	case others == nil:
		c.Note("the program " + chosen + ", and gets the input there")
	default:
		c.Note("the program " + chosen + ", and gets the input there; it also " + describeSockets(others))
	}
}

// describeSockets names each with the flag that chooses it.
func describeSockets(sockets []linux.Endpoint) string {
	var parts []string
	for _, e := range sockets {
		flag := "--via socket:" + e.Network
		if e.Port != 0 {
			flag += fmt.Sprintf(":%d", e.Port)
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", e.Text, flag))
	}
	return strings.Join(parts, ", and ")
}

// inputIgnored explains a program that ended before it looked at its input.
func (c *campaign) inputIgnored(result *vm.Result, interests linux.Interests) error {
	source, remedy := c.describeChannel()
	if found := c.describeInterests(interests); found != "" {
		remedy = found
	}
	var ending string
	switch {
	case result.End == vm.Failed:
		return result.Failure
	case result.End == vm.Interrupted:
		return errors.New("the campaign was stopped before the program had started and read its input")
	case result.End == vm.Hung && interests.Sockets != nil:
		ending = "waited"
	case result.End == vm.Hung:
		ending, remedy = "ran past the time limit", "raise the limit with -t"
	case result.End == vm.OutOfMemory && result.Refusal != "":
		return fmt.Errorf("%s cannot start: %s", c.Command.Args[0], result.Refusal)
	case result.End == vm.OutOfMemory:
		ending, remedy = "ran out of memory", "raise the limit with -m"
	case result.End == vm.Crashed:
		ending, remedy = "crashed", "no input can change that"
	case result.Idle:
		ending, remedy = "took the connection and went on", "check that it lets a client from 127.0.0.1 in"
	default:
		ending = fmt.Sprintf("exited with status %d", result.Status)
	}
	return fmt.Errorf("%s %s without reading %s; %s. `symfuzz replay` shows what it prints", c.Command.Args[0], ending, source, remedy)
}

func (c *campaign) describeChannel() (source, remedy string) {
	switch in := c.Command.Input; {
	case in.Via == linux.ViaArgument:
		return "the argument that @@ stands for", "check its arguments"
	case in.Via == linux.ViaEnvironment:
		return "the variable " + in.Variable, "check that name, and its arguments"
	case in.Via == linux.ViaSocket:
		return "from a socket", "check its arguments and its configuration"
	case in.Path != "":
		return in.Path, "check that path, and its arguments"
	case c.Command.Via() == linux.ViaFile:
		return "the file that @@ stands for", "check its arguments, or add --via argument if it takes the text itself"
	}
	return "standard input", "if it takes a file name, put @@ in its arguments where that goes"
}

// describeInterests says what the program turned to in the place of its input, and which flag fits, or returns "".
func (c *campaign) describeInterests(interests linux.Interests) string {
	var parts []string
	if interests.Sockets != nil {
		parts = append(parts, "it "+describeSockets(interests.Sockets))
	}
	if interests.Stdin {
		parts = append(parts, "it reads standard input, which is the input when there is no @@, -f or --via")
	}
	if interests.Files != nil && parts == nil {
		_, usual := c.describeChannel()
		parts = append(parts, fmt.Sprintf("it looks for %s, and -f PATH makes such a file the input; or, %s", strings.Join(interests.Files, ", "), usual))
	}
	return strings.Join(parts, "; ")
}
