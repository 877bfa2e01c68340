package linux

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/x86"
)

const (
	// maxProcesses may be alive at once. Each has a translator and an address space of its own.
	maxProcesses = 32
	// maxZombies may wait for their parents. Older ones are forgotten.
	maxZombies = 1024
)

// A zombie is a process that has ended, and that its parent has not yet waited for.
type zombie struct {
	id, parent, group int32
	how               Outcome
}

// vfork describes the child that runs in a thread's place.
type vfork struct {
	child int32  // 0 if there is none
	stack uint64 // where the child's stack began
	// mirror has the translator's words around the stack pointer. The child returns from vfork first, and so uses up that call's.
	mirror [2]uint64
}

func (k *Kernel) sysFork(args) (uint64, errno) { return k.fork(args{uint64(unix.SIGCHLD)}) }

func (k *Kernel) sysVfork(args) (uint64, errno) {
	return k.fork(args{unix.CLONE_VM | unix.CLONE_VFORK | uint64(unix.SIGCHLD)})
}

// fork takes the arguments of clone. What it refuses ends the run: a program that is told that fork failed takes a path that it never takes natively.
func (k *Kernel) fork(a args) (uint64, errno) {
	const known = unix.CSIGNAL | unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_SETTLS | unix.CLONE_UNTRACED |
		unix.CLONE_PARENT_SETTID | unix.CLONE_CHILD_SETTID | unix.CLONE_CHILD_CLEARTID
	flags := a[0]
	sharesMemory, suspends := flags&unix.CLONE_VM != 0, flags&unix.CLONE_VFORK != 0
	switch {
	case flags&unix.CLONE_PIDFD != 0:
		return 0, unix.EINVAL // as on a kernel without it
	case flags&^known != 0, sharesMemory && !suspends:
		return 0, k.refuse(k.end(Unsupported, 0), "the program started a process that shares more with it than fork and vfork do, or has namespaces of its own; "+
			"use the option that turns its sandbox off")
	case len(k.processes) == maxProcesses:
		return 0, k.refuse(k.end(OutOfMemory, 0), fmt.Sprintf("the program started more than the %d processes that it may have at once; "+
			"such runs end as out of memory, so configure it to use fewer", maxProcesses))
	}
	if err := k.shareMappings(); err != 0 {
		return 0, err
	}
	t := k.newThread(a)
	t.altStack = k.thread().altStack
	child := &process{attributes: k.attributes, descriptors: slices.Clone(k.descriptors), mappings: slices.Clone(k.mappings), threads: []thread{t}}
	child.id, child.parent, child.current = t.id, k.id, 0
	if !sharesMemory {
		context, err := k.host.Fork()
		if err != nil {
			return 0, k.refuse(k.end(Unsupported, 0), "the program started a process, and there is no room for it: "+err.Error())
		}
		child.space, child.regs = context.Space, context.Regs
	}
	if flags&unix.CLONE_CHILD_SETTID != 0 {
		k.as(child, func() { _ = copyOut(k, a[3], child.id) }) // Linux ignores a bad pointer
	}
	for _, d := range child.descriptors {
		if d.open {
			k.files[d.file].users++
		}
	}
	if suspends {
		k.thread().vfork = vfork{child: child.id, stack: t.regs.GPR[x86.RSP]}
		for i := range k.thread().vfork.mirror {
			slot := returnSlot(k.regs, i)
			_, k.thread().vfork.mirror[i], _ = k.space.NextMirror(slot, slot+wordSize)
		}
	}
	// The child's turn comes next.
	k.processes, k.forked = slices.Insert(k.processes, slices.Index(k.processes, k.process)+1, child), true
	return uint64(child.id), 0
}

// returnSlot is one of the two places where the return address of vfork may lie.
func returnSlot(regs *x86.Regs, i int) uint64 { return regs.GPR[x86.RSP] - wordSize*uint64(i) }

// leaveContext is for a process that exits or has been given another context.
func (k *Kernel) leaveContext(old Context, sp uint64) {
	shared := false
	for _, p := range k.processes {
		shared = shared || p != k.process && p.space == old.Space
		for i := range p.threads {
			if t := &p.threads[i]; t.vfork.child == k.id {
				if p.space == old.Space {
					t.dropChildFrames(old, sp)
				}
				t.vfork = vfork{}
			}
		}
	}
	if !shared {
		k.host.Release(old)
	}
}

// dropChildFrames forgets the calls that the child of a vfork has left under way in its parent's memory.
func (t *thread) dropChildFrames(c Context, childSP uint64) {
	const deepest = 1 << 20
	if size := t.vfork.stack + wordSize - childSP; size < deepest { // musl's child pops a word before its first call
		c.Space.ClearMirror(childSP, size)
		c.Space.ClearASan(childSP, size)
	}
	for i, word := range t.vfork.mirror {
		c.Space.SetMirror(returnSlot(&t.regs, i), word)
	}
}

func (k *Kernel) sysExitGroup(a args) (uint64, errno) {
	if k.forked {
		k.host.Exiting()
	}
	return 0, k.exit(Outcome{Exited, int(uint8(a[0]))})
}

// exit ends the process. The run ends with the last one.
func (k *Kernel) exit(how Outcome) errno {
	if k.id == processID {
		k.first, k.naps = how, 0
		if how.Kind == Killed && erring.has(unix.Signal(how.Status)) {
			k.first = Outcome{Exited, KilledStatus + how.Status} // another process has sent it
		}
	}
	if len(k.processes) == 1 {
		return k.end(k.first.Kind, k.first.Status)
	}
	k.saveSharedMappings()
	k.mappings, k.ended = nil, true
	for fd := range k.descriptors {
		_ = k.close(fd) // it need not be open
	}
	k.leaveContext(k.context(), k.regs.GPR[x86.RSP])
	k.processes = slices.DeleteFunc(k.processes, func(p *process) bool { return p == k.process })
	k.zombies = slices.DeleteFunc(k.zombies, func(z zombie) bool { return z.parent == k.id })
	for _, p := range k.processes {
		if p.parent == k.id {
			p.parent = parentID
		}
	}
	if parent := k.processByID(int(k.parent)); parent != nil {
		k.tellParent(parent, zombie{k.id, k.parent, k.group, how})
	}
	k.wakePollers()
	return errReplaced
}

// KilledStatus, plus the number of a signal, is how a shell gives the status of a process that the signal has ended.
const KilledStatus = 128

func (k *Kernel) tellParent(parent *process, z zombie) {
	if action := parent.actions[unix.SIGCHLD]; action.handler != ignoreHandler && action.flags&saNoChildWait == 0 {
		k.zombies = append(k.zombies[max(len(k.zombies)+1-maxZombies, 0):], z)
	}
	k.as(parent, func() { _ = k.send(z.signal()) }) // it is harmless, and never queued twice
}

func (z zombie) signal() sentSignal {
	s := sentSignal{number: unix.SIGCHLD, code: fromExit, sender: z.id, value: uint64(z.how.Status)}
	if z.how.Kind == Killed {
		s.code = fromDeath
	}
	return s
}

// reap returns a child that has ended, or the zero zombie under WNOHANG. The pid is as wait4 takes it.
func (k *Kernel) reap(pid int32, options int) (zombie, errno) {
	matches := func(id, parent, group int32) bool {
		return parent == k.id && (pid == -1 || pid == id || pid <= 0 && group == cmp.Or(-pid, k.group))
	}
	i := slices.IndexFunc(k.zombies, func(z zombie) bool { return matches(z.id, z.parent, z.group) })
	switch {
	case i >= 0 && options&unix.WEXITED != 0:
		z := k.zombies[i]
		if options&unix.WNOWAIT == 0 {
			k.zombies = slices.Delete(k.zombies, i, i+1)
		}
		return z, 0
	case !slices.ContainsFunc(k.processes, func(p *process) bool { return matches(p.id, p.parent, p.group) }):
		return zombie{}, unix.ECHILD
	case options&unix.WNOHANG != 0:
		return zombie{}, 0
	}
	return zombie{}, k.blockRestartable()
}

func (k *Kernel) sysWait4(a args) (uint64, errno) {
	z, err := k.reap(int32(a[0]), a.int(2)|unix.WEXITED)
	if z.id == 0 {
		return 0, err
	}
	status := int32(z.how.Status)
	if z.how.Kind == Exited {
		status <<= 8
	}
	return uint64(z.id), cmp.Or(copyOutOptional(k, a[1], status), copyOutOptional(k, a[3], unix.Rusage{}))
}

func (k *Kernel) sysWaitid(a args) (uint64, errno) {
	pid := int32(a[1])
	switch a.int(0) {
	case unix.P_ALL:
		pid = -1
	case unix.P_PGID:
		pid = -pid
	case unix.P_PID:
	default:
		return 0, unix.EINVAL
	}
	z, err := k.reap(pid, a.int(3))
	if err != 0 {
		return 0, err
	}
	var info siginfo
	if z.id != 0 {
		info = k.infoOf(z.signal())
	}
	return 0, cmp.Or(copyOutOptional(k, a[2], info), copyOutOptional(k, a[4], unix.Rusage{}))
}
