package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// variable tells a process that it is an engine, and gives the descriptors of its channels.
const variable = "SYMFUZZ_ENGINE"

// channels are the files that an engine inherits. They keep whatever numbers they get, since
// the low ones may be the user's, as in `--targets /dev/fd/3`.
type channels struct {
	briefing *os.File
	records  *os.File
	terminal *os.File // the user's standard error
	trace    *os.File // takes its place in the engine, for the last words of Go's runtime
}

func newChannels() (c channels, err error) {
	var errs [4]error
	c.briefing, errs[0] = memoryFile("briefing", 0)
	c.records, errs[1] = memoryFile("records", 0)
	c.trace, errs[2] = memoryFile("trace", unix.MFD_CLOEXEC)
	var fd int
	if fd, errs[3] = unix.Dup(unix.Stderr); errs[3] == nil {
		c.terminal = os.NewFile(uintptr(fd), os.Stderr.Name())
	}
	if err = errors.Join(errs[:]...); err != nil {
		c.close()
	}
	return c, err
}

func (c channels) variable() string {
	return fmt.Sprintf("%s=%d %d %d", variable, c.briefing.Fd(), c.records.Fd(), c.terminal.Fd())
}

// inheritedChannels undoes variable.
func inheritedChannels(value string) (channels, error) {
	var briefing, records, terminal uintptr
	if _, err := fmt.Sscan(value, &briefing, &records, &terminal); err != nil {
		return channels{}, err
	}
	open := func(fd uintptr, name string) *os.File {
		unix.CloseOnExec(int(fd))
		return os.NewFile(fd, name)
	}
	return channels{briefing: open(briefing, "briefing"), records: open(records, "records"), terminal: open(terminal, os.Stderr.Name())}, nil
}

func (c channels) close() {
	for _, file := range []*os.File{c.briefing, c.records, c.terminal, c.trace} {
		file.Close()
	}
}

func memoryFile(name string, flags int) (*os.File, error) {
	fd, err := unix.MemfdCreate("symfuzz-"+name, flags)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Keep reads a descriptor to its end and puts a copy in its place, so that every engine
// can read what a pipe gives only once. An engine must read the copy from its start.
func Keep(fd int) error {
	kept, err := memoryFile("kept", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer kept.Close()
	duplicate, err := unix.Dup(fd)
	if err != nil {
		return err
	}
	source := os.NewFile(uintptr(duplicate), "input")
	defer source.Close()
	if _, err := io.Copy(kept, source); err != nil {
		return err
	}
	return unix.Dup3(int(kept.Fd()), fd, 0)
}
