// Package linux is the kernel that a guest program sees: it loads an ELF file and answers system calls.
//
// Every answer depends only on the configuration, the host's files and the input, so a run repeats exactly.
// The host is only ever read. Whatever the guest changes lives in memory and returns to the snapshot.
package linux

import (
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

// Config describes the first process.
type Config struct {
	Path           string // the executable
	Args, Env      []string
	Input          Channel
	Stdout, Stderr io.Writer // nil discards
	// LazyBinding lets ld.so resolve each symbol at its first call. By default all are resolved at
	// start-up, because work done after the snapshot is repeated in every run.
	LazyBinding bool
	// Files are put among the host's, by their paths.
	Files map[string][]byte
	Patch Patch
	Host  Observer
}

// A Patch is what the mappings of a host file show in place of some of its bytes.
type Patch struct {
	Path   string
	Offset uint64
	Data   []byte
}

// An Observer is told what the kernel does to the guest.
type Observer interface {
	// Mapped reports an executable mapping of a host file.
	Mapped(path string, addr, size uint64, offset int64)
	// FirstLook is asked once, before the first call that reveals anything of the input, its size included.
	// If it answers true, the call has no effect and ends as Paused, to be issued again later.
	FirstLook() bool
	// InputRead reports that n bytes of the input, from offset on, were just placed at addr.
	InputRead(addr uint64, offset int64, n int)
	// Buffer reports that the kernel wrote (or read) n bytes of data at addr.
	Buffer(addr, n uint64, write bool)
	// Unsupported names, once, something that the guest asked for and did not get.
	Unsupported(what string)
	// Exchanged reports a message from the peer, or what the guest has sent to it.
	Exchanged(fromPeer bool, data []byte)
	// Passed reports that data, which another process may have written, were just placed at addr. They lay at an offset in their stream.
	Passed(addr uint64, offset int64, data []byte)

	// Fork returns a copy of the running process's context.
	Fork() (Context, error)
	// Spawn returns an empty context for an executable of the host, and says whether to bind its symbols at once.
	Spawn(path string, env []string) (c Context, bindNow bool, err error)
	// Enter says that another context runs from here on. All reports are about that one.
	Enter(Context)
	// Exiting says that the running process is about to exit, and is not the only one that there has been.
	Exiting()
	// Release says that no process has a context any more.
	Release(Context)
}

// A Context is the memory and the registers on which a process runs. The child of a vfork shares its parent's.
type Context struct {
	Space *mem.Space
	Regs  *x86.Regs
}

// An Outcome says whether the guest can go on.
type Outcome struct {
	Kind   OutcomeKind
	Status int // the exit status for Exited, the signal for Killed
}

// OutcomeKind is the kind of an Outcome.
type OutcomeKind uint8

// The kinds of Outcome. All but the first two end the run.
const (
	Continue    OutcomeKind = iota
	Paused                  // see Observer.FirstLook
	Exited                  // every process has ended, and the first exited
	Killed                  // the same, but a signal ended the first; or any process has raised a signal that means an error
	Idle                    // the peer has nothing more to send, and the guest waits for it
	OutOfMemory             // a limit of ours refused what a real kernel might have granted
	Deadlock                // every thread waits for something that cannot happen
	Unsupported             // the guest cannot go on without what Kernel.Refusal names
)

// A Kernel runs a process and its descendants. It is for one goroutine at a time.
type Kernel struct {
	*process // the one that runs
	host     Observer
	patch    Patch

	state
	processes []*process // those alive, in the order in which they take turns
	snapshot  snapshot
	fs        fileSystem

	channel        Channel
	interests      Interests
	stdout, stderr io.Writer
	input          []byte
	looked         bool            // FirstLook has been asked
	inRun          bool            // Restore has been called
	told           map[string]bool // what Observer.Unsupported has been told
	vectors        []span          // scratch space: the buffers of the current read or write
}

// state is all that a run can change, apart from the processes and the inodes.
// It holds values rather than pointers, so that a copy is a snapshot.
type state struct {
	scalars
	files   []file
	watches []watch
	zombies []zombie
}

// scalars is the part of state that assignment copies.
type scalars struct {
	outcome  Outcome
	first    Outcome // of the first process, once it has ended and left others behind
	refusal  string  // the latest thing refused since the snapshot
	clock    uint64  // nanoseconds since the first process started
	naps     int     // how often the clock has jumped since the peer's last move, or the first process's end
	random   randomStream
	lastID   int32 // of a process or a thread
	lastPort uint16
	forked   bool
	peer     peer
}

func (s *state) copyFrom(other *state) {
	s.scalars = other.scalars
	s.files = append(s.files[:0], other.files...)
	s.watches = append(s.watches[:0], other.watches...)
	s.zombies = append(s.zombies[:0], other.zombies...)
}

type snapshot struct {
	state
	running *process
	live    []*process
	copies  []process // of each of live
}

// Exec loads a program and its interpreter into an empty space, and sets regs to start it.
func Exec(space *mem.Space, regs *x86.Regs, cfg Config) (*Kernel, error) {
	k := &Kernel{process: firstProcess(space, regs), host: cfg.Host, patch: cfg.Patch, channel: cfg.Input, stdout: cfg.Stdout, stderr: cfg.Stderr, told: map[string]bool{}}
	k.processes, k.lastID, k.lastPort = []*process{k.process}, k.id, firstEphemeralPort

	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("cannot find the working directory: %w", err)
	}
	if err := k.mount(dir); err != nil {
		return nil, err
	}
	for path, content := range cfg.Files {
		if err := k.addFile(path, content); err != 0 {
			return nil, fmt.Errorf("cannot make %s in memory: %w", path, err)
		}
	}
	c := command{path: cfg.Path, args: cfg.Args, env: cfg.Env, bindNow: !cfg.LazyBinding}
	c.markInput(cfg.Input)
	exe, interp, err := k.openExecutable(&c)
	if err != nil {
		return nil, err
	}
	if err := k.load(c, exe, interp); err != nil {
		return nil, err
	}
	if err := k.placeInput(cfg.Input.Path); err != nil {
		return nil, err
	}
	k.openStandardStreams(cfg.Input.Via == ViaStdin)
	k.Snapshot()
	return k, nil
}

// SetInput sets the content of the input. The kernel reads data until the next call, and never writes it.
func (k *Kernel) SetInput(data []byte) { k.input = data }

// SetOutput directs the guest's standard output and error. A nil writer discards.
func (k *Kernel) SetOutput(stdout, stderr io.Writer) { k.stdout, k.stderr = stdout, stderr }

// Snapshot records the kernel's state. Memory and the running thread's registers are the caller's to record.
func (k *Kernel) Snapshot() {
	// A program that got this far has coped with whatever was refused on the way.
	k.refusal = ""
	k.snapshot = snapshot{running: k.process, live: slices.Clone(k.processes), copies: make([]process, len(k.processes))}
	k.snapshot.copyFrom(&k.state)
	for i, p := range k.processes {
		k.snapshot.copies[i].copyFrom(p)
	}
	k.fs.snapshot()
}

// Restore returns to the latest snapshot.
func (k *Kernel) Restore() {
	k.state.copyFrom(&k.snapshot.state)
	k.process, k.processes = k.snapshot.running, append(k.processes[:0], k.snapshot.live...)
	for i, p := range k.processes {
		p.copyFrom(&k.snapshot.copies[i])
	}
	k.fs.restore()
	k.inRun = true
}

// Close lets go of the guest's files and the cache of the host's. The kernel must not be used afterwards.
func (k *Kernel) Close() { *k = Kernel{} }

// Refusal returns the latest unsupported thing that this run asked for, or "".
func (k *Kernel) Refusal() string { return k.refusal }

// errno is a system call's error number; 0 is success.
type errno = unix.Errno

// Pseudo-errors tell Syscall that a call has no result. They lie above every real error number.
const (
	errPaused   errno = maxErrno + 1 + iota // Observer.FirstLook asked for a pause
	errEnded                                // state.outcome says how the run ended
	errBlocked                              // the thread waits, and issues the call again when it wakes
	errRestart                              // a signal handler runs, and then the call starts afresh
	errReplaced                             // the call has set all the registers itself, or has ended its process

	maxErrno = 4095
)

// args holds the six arguments of a system call.
type args [6]uint64

// int returns an argument that C declares as int; the register's upper half is undefined.
func (a args) int(i int) int { return int(int32(a[i])) }

const (
	syscallLength = 2     // of the instruction
	fixedFlags    = 0x202 // the bits of RFLAGS that are always set in user mode
)

// Syscall performs the call that the registers describe; RIP must already be past the instruction.
// Any register may change, since a signal handler, another thread or another process may run next.
func (k *Kernel) Syscall() Outcome {
	if k.outcome.Kind != Continue {
		return k.outcome
	}
	r := &k.regs.GPR
	r[x86.RCX], r[x86.R11] = k.regs.RIP, uint64(k.regs.Flags)|fixedFlags
	value, err := k.dispatch(uint32(r[x86.RAX]), args{r[x86.RDI], r[x86.RSI], r[x86.RDX], r[x86.R10], r[x86.R8], r[x86.R9]})
	switch err {
	case errPaused:
		return Outcome{Kind: Paused}
	case errEnded:
		return k.outcome
	case errReplaced:
	case errBlocked:
		k.regs.RIP -= syscallLength
	case errRestart:
		k.regs.RIP -= syscallLength
		k.thread().wait = wait{}
	default:
		if err != 0 {
			value = -uint64(err)
		}
		r[x86.RAX] = value
		k.thread().wait = wait{}
	}
	k.clock += tick
	k.schedule()
	return k.outcome
}

// end ends the run.
func (k *Kernel) end(kind OutcomeKind, status int) errno {
	k.outcome = Outcome{kind, status}
	return errEnded
}

// refuse reports something unsupported, and returns the error that the guest gets for it.
func (k *Kernel) refuse(err errno, what string) errno {
	k.refusal = what
	if k.outcome.Kind != Unsupported { // which says so itself
		k.tell(what)
	}
	return err
}

func (k *Kernel) tell(what string) {
	if !k.told[what] {
		k.told[what] = true
		k.host.Unsupported(what)
	}
}

// look must be called before anything of n's content or size is revealed, and before the call has any effect.
func (k *Kernel) look(n *inode) errno {
	if n.store != inInput {
		return 0
	}
	return k.lookAtInput()
}

func (k *Kernel) lookAtInput() errno {
	if k.looked {
		return 0
	}
	k.looked = true
	if k.host.FirstLook() {
		return errPaused
	}
	return 0
}
