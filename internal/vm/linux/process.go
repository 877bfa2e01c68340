package linux

import (
	"bytes"
	"cmp"
	"encoding/binary"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
	"symfuzz/internal/x86"
)

const (
	processID = 1000 // of the first process
	parentID  = 999  // of its parent, and of whichever adopts orphans

	defaultUmask   = 0o022
	totalMemory    = 1 << 30 // what the guest is told that the machine has; runtimes size their heaps by it
	limitCount     = unix.RLIMIT_RTTIME + 1
	maxDescriptors = 1 << 16 // the hard limit; the soft one starts at the usual 1,024
)

// A process is a group of threads.
type process struct {
	attributes
	descriptors []descriptor // indexed by descriptor number
	mappings    []mapping
	threads     []thread // those alive, in the order in which they take turns
	pending     []sentSignal
	timers      []timer
}

// attributes is the part of a process that assignment copies.
type attributes struct {
	space *mem.Space
	regs  *x86.Regs // of the current thread, while the process runs
	image

	id, parent, group, session int32
	ended                      bool
	user                       credentials
	brk                        uint64
	root, cwd                  *inode
	umask                      uint32
	current                    int // index in threads
	limits                     [limitCount]unix.Rlimit
	actions                    [maxSignal + 1]sigaction
}

func firstProcess(space *mem.Space, regs *x86.Regs) *process {
	return &process{threads: []thread{{id: processID}}, attributes: attributes{
		space: space, regs: regs, id: processID, parent: parentID, group: processID, session: processID,
		user: hostCredentials(), umask: defaultUmask, limits: defaultLimits(),
	}}
}

func (p *process) copyFrom(other *process) {
	p.attributes = other.attributes
	p.descriptors = append(p.descriptors[:0], other.descriptors...)
	p.mappings = append(p.mappings[:0], other.mappings...)
	p.threads = append(p.threads[:0], other.threads...)
	p.pending = append(p.pending[:0], other.pending...)
	p.timers = append(p.timers[:0], other.timers...)
}

func (p *process) context() Context { return Context{p.space, p.regs} }

// as acts for a process that need not be the running one. The observer is not told, so do must report no buffer.
func (k *Kernel) as(p *process, do func()) {
	running := k.process
	k.process = p
	do()
	k.process = running
}

// processByID takes 0 for the running process, and returns nil if there is no such one.
func (k *Kernel) processByID(id int) *process {
	if id == 0 {
		return k.process
	}
	for _, p := range k.processes {
		if int(p.id) == id {
			return p
		}
	}
	return nil
}

func (k *Kernel) sysGetpid(args) (uint64, errno)  { return uint64(k.id), 0 }
func (k *Kernel) sysGetppid(args) (uint64, errno) { return uint64(k.parent), 0 }
func (k *Kernel) sysGetpgrp(args) (uint64, errno) { return uint64(k.group), 0 }

// onProcess builds a call whose first argument names a process.
func onProcess(do func(*process, args) int32) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		p := k.processByID(a.int(0))
		if p == nil {
			return 0, unix.ESRCH
		}
		return uint64(do(p, a)), 0
	}
}

func (p *process) getpgid(args) int32 { return p.group }
func (p *process) getsid(args) int32  { return p.session }

func (p *process) setpgid(a args) int32 {
	p.group = cmp.Or(int32(a[1]), p.id)
	return 0
}

func (k *Kernel) sysSetsid(args) (uint64, errno) {
	k.group, k.session = k.id, k.id
	return uint64(k.id), 0
}

func (k *Kernel) sysUmask(a args) (uint64, errno) {
	old := k.umask
	k.umask = uint32(a[0]) & 0o777
	return uint64(old), 0
}

func defaultLimits() (limits [limitCount]unix.Rlimit) {
	for i := range limits {
		limits[i] = unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	}
	limits[unix.RLIMIT_STACK].Cur = mem.StackSize
	limits[unix.RLIMIT_CORE].Cur = 0
	limits[unix.RLIMIT_NOFILE] = unix.Rlimit{Cur: 1024, Max: maxDescriptors}
	limits[unix.RLIMIT_SIGPENDING] = unix.Rlimit{Cur: maxQueued, Max: maxQueued}
	return limits
}

func (k *Kernel) sysGetrlimit(a args) (uint64, errno) { return k.sysPrlimit(args{0, a[0], 0, a[1]}) }
func (k *Kernel) sysSetrlimit(a args) (uint64, errno) { return k.sysPrlimit(args{0, a[0], a[1]}) }

func (k *Kernel) sysPrlimit(a args) (uint64, errno) {
	resource := uint32(a[1])
	switch {
	case a.int(0) != 0 && a.int(0) != int(k.id):
		return 0, unix.ESRCH
	case resource >= limitCount:
		return 0, unix.EINVAL
	}
	old := k.limits[resource]
	if a[2] != 0 {
		switch limit, err := copyIn[unix.Rlimit](k, a[2]); {
		case err != 0:
			return 0, err
		case limit.Cur > limit.Max:
			return 0, unix.EINVAL
		case limit.Max > old.Max:
			return 0, unix.EPERM
		default:
			k.limits[resource] = limit
		}
	}
	return 0, copyOutOptional(k, a[3], old)
}

func (k *Kernel) sysUname(a args) (uint64, errno) {
	var name unix.Utsname
	copy(name.Sysname[:], "Linux")
	copy(name.Nodename[:], "localhost")
	copy(name.Release[:], "6.1.0")
	copy(name.Version[:], "#1")
	copy(name.Machine[:], "x86_64")
	copy(name.Domainname[:], "(none)")
	return 0, copyOut(k, a[0], name)
}

func (k *Kernel) sysSysinfo(a args) (uint64, errno) {
	return 0, copyOut(k, a[0], unix.Sysinfo_t{
		Uptime: int64((startUptime + k.clock) / second), Totalram: totalMemory, Freeram: totalMemory, Procs: 1, Unit: 1,
	})
}

// sysSchedGetaffinity shows one processor, on which most programs start no threads.
func (k *Kernel) sysSchedGetaffinity(a args) (uint64, errno) {
	if size := uint32(a[1]); size == 0 || size%wordSize != 0 {
		return 0, unix.EINVAL
	}
	return wordSize, copyOut(k, a[2], uint64(1))
}

func (k *Kernel) sysSchedGetparam(a args) (uint64, errno) { return 0, copyOut(k, a[1], int32(0)) }

func (k *Kernel) sysGetcpu(a args) (uint64, errno) {
	if err := copyOutOptional(k, a[0], uint32(0)); err != 0 {
		return 0, err
	}
	return 0, copyOutOptional(k, a[1], uint32(0))
}

func (k *Kernel) sysPrctl(a args) (uint64, errno) {
	name := &k.thread().name
	switch a.int(0) {
	case unix.PR_GET_NAME:
		return 0, copyOut(k, a[1], *name)
	case unix.PR_SET_NAME:
		text := k.view(span{a[1], uint64(len(name) - 1)}, false)
		if len(text) == 0 {
			return 0, unix.EFAULT
		}
		text, _, _ = bytes.Cut(text, []byte{0})
		clear(name[copy(name[:], text):])
		return 0, 0
	case unix.PR_SET_DUMPABLE, unix.PR_SET_PDEATHSIG, unix.PR_SET_NO_NEW_PRIVS, unix.PR_SET_TIMERSLACK, unix.PR_SET_KEEPCAPS:
		return 0, 0
	}
	return 0, unix.EINVAL
}

// A randomStream is the guest's source of entropy: a SplitMix64 sequence that is the same in every run.
type randomStream uint64

func (r *randomStream) fill(to []byte) {
	for len(to) > 0 {
		*r += 0x9e3779b97f4a7c15
		z := uint64(*r)
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		var word [wordSize]byte
		binary.LittleEndian.PutUint64(word[:], z^z>>31)
		to = to[copy(to, word[:]):]
	}
}

func (k *Kernel) readRandom() (uint64, errno) {
	return k.transfer(true, maxTransfer, func(to []byte, _ uint64) errno { k.random.fill(to); return 0 })
}

func (k *Kernel) sysGetrandom(a args) (uint64, errno) {
	if a.int(2)&^(unix.GRND_NONBLOCK|unix.GRND_RANDOM|unix.GRND_INSECURE) != 0 {
		return 0, unix.EINVAL
	}
	if err := k.setBuffer(a[0], a[1]); err != 0 {
		return 0, err
	}
	return k.readRandom()
}
