package linux

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"symfuzz/internal/program"
	"symfuzz/internal/x86"
)

const (
	maxArgument    = 128 << 10 // MAX_ARG_STRLEN, with the terminator
	maxScriptDepth = 5
)

// A command is what a process is to run.
type command struct {
	path        string
	interpreter string // what runs in its place if it is a script
	args, env   []string
	bindNow     bool

	// holdsInput says that one of the strings is the input, after a prefix. It is counted from the end of envp, since a script's interpreter adds arguments.
	holdsInput   bool
	inputFromEnd int
	prefix       string
}

// followScripts returns the file that runs for a command, and puts each interpreter on the way in front of the arguments.
func (k *Kernel) followScripts(c *command) (*inode, errno) {
	for range maxScriptDepth + 1 {
		path := cmp.Or(c.interpreter, c.path)
		n, err := k.find(k.cwd, []byte(path), followLast)
		if err != 0 || !n.is(unix.S_IFREG) {
			return n, err
		}
		if err := k.look(n); err != 0 {
			return nil, err
		}
		head := make([]byte, min(k.sizeOf(n), program.MaxScriptLine))
		if err := k.readContent(n, head, 0); err != 0 {
			return nil, err
		}
		words := program.ScriptInterpreter(head)
		if words == nil {
			return n, 0
		}
		c.interpreter, c.args = words[0], slices.Concat(words, []string{path}, c.args[min(len(c.args), 1):])
	}
	return nil, unix.ELOOP
}

// stringsAt reads argv or envp.
func (k *Kernel) stringsAt(addr uint64) (all []string, _ errno) {
	for size := 0; addr != 0; addr += wordSize {
		pointer, err := copyIn[uint64](k, addr)
		if pointer == 0 {
			return all, err
		}
		text, ok := k.space.CString(pointer, maxArgument)
		switch size += len(text) + 1; {
		case !ok:
			return nil, unix.EFAULT
		case len(text) == maxArgument, size > 4*stringSpace:
			return nil, unix.E2BIG
		}
		k.host.Buffer(pointer, uint64(len(text)+1), false)
		all = append(all, string(text))
	}
	return nil, 0
}

func (k *Kernel) sysExecve(a args) (uint64, errno) {
	return k.sysExecveat(args{atCWD, a[0], a[1], a[2]})
}

func (k *Kernel) sysExecveat(a args) (uint64, errno) {
	n, err := k.findAt(a.int(0), a[1], a.int(4))
	switch {
	case err != 0:
		return 0, err
	case !n.is(unix.S_IFREG) || !k.user.may(n, unix.X_OK):
		return 0, unix.EACCES
	}
	path, _ := k.pathAt(a[1])
	c := command{path: string(path)}
	if a.int(0) != unix.AT_FDCWD && !strings.HasPrefix(c.path, "/") {
		c.path = strings.TrimSuffix(fmt.Sprintf("/dev/fd/%d/%s", a.int(0), path), "/")
	}
	if c.args, err = k.stringsAt(a[2]); err != 0 {
		return 0, err
	}
	if c.env, err = k.stringsAt(a[3]); err != 0 {
		return 0, err
	}
	return 0, k.exec(c)
}

func (k *Kernel) exec(c command) errno {
	cannot := func(why string) errno {
		return k.refuse(k.end(Unsupported, 0), fmt.Sprintf("the program started %s, which cannot run here: %s", c.path, why))
	}
	original := c
	exe, interp, err := k.openExecutable(&c)
	if number, ok := errors.AsType[errno](err); ok {
		return number
	} else if err != nil && !k.isELF(original) {
		return unix.ENOEXEC
	} else if err != nil {
		return cannot(err.Error())
	} else if exe.node.store != onHost {
		return cannot("it was written in this run; build it beforehand")
	}
	context, bindNow, err := k.host.Spawn(exe.node.host, c.env)
	if err != nil {
		return cannot(err.Error())
	}
	k.saveSharedMappings()
	old, sp := k.context(), k.regs.GPR[x86.RSP]
	k.space, k.regs, c.bindNow = context.Space, context.Regs, bindNow
	k.host.Enter(context)
	k.leaveContext(old, sp)
	k.forgetProgram()
	if err := k.load(c, exe, interp); err != nil {
		return cannot(err.Error())
	}
	return errReplaced
}

// isELF reports whether a command leads to a file that a real kernel might run.
func (k *Kernel) isELF(c command) bool {
	n, err := k.followScripts(&c)
	var magic [len(elf.ELFMAG)]byte
	return err == 0 && n.is(unix.S_IFREG) && k.sizeOf(n) >= int64(len(magic)) && k.readContent(n, magic[:], 0) == 0 && string(magic[:]) == elf.ELFMAG
}

// forgetProgram drops what a process does not keep across exec.
func (k *Kernel) forgetProgram() {
	k.threads, k.current, k.mappings = append(k.threads[:0], thread{id: k.id, mask: k.thread().mask}), 0, k.mappings[:0]
	k.timers = slices.DeleteFunc(k.timers, func(t timer) bool { return t.id >= 0 })
	for i, action := range k.actions {
		if k.actions[i] = (sigaction{}); action.handler == ignoreHandler {
			k.actions[i].handler = ignoreHandler
		}
	}
	for fd, d := range k.descriptors {
		if d.closeOnExec {
			_ = k.close(fd) // it need not be open
		}
	}
}
