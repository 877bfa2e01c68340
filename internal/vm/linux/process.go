package linux

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

const (
	processID = 1000
	parentID  = 999

	defaultUmask   = 0o022
	totalMemory    = mem.Limit // what the guest is told that the machine has
	limitCount     = unix.RLIMIT_RTTIME + 1
	maxDescriptors = 4096           // the hard limit; the soft one starts at the usual 1,024
	unchangedID    = math.MaxUint32 // in place of a user or group id
)

// credentials are those of the user who runs SymFuzz, so that the guest's files look as they do natively.
type credentials struct {
	uid, gid uint32
	groups   []uint32
}

func hostCredentials() credentials {
	c := credentials{uid: uint32(os.Geteuid()), gid: uint32(os.Getegid())}
	groups, _ := os.Getgroups() // without them, only the primary group counts
	for _, gid := range groups {
		c.groups = append(c.groups, uint32(gid))
	}
	return c
}

func (c *credentials) isRoot() bool { return c.uid == 0 }

func (c *credentials) inGroup(gid uint32) bool { return gid == c.gid || slices.Contains(c.groups, gid) }

// may reports whether n grants an access made of R_OK, W_OK and X_OK.
func (c *credentials) may(n *inode, access uint32) bool {
	granted := n.mode
	switch {
	case c.isRoot():
		return access&unix.X_OK == 0 || n.is(unix.S_IFDIR) || n.mode&0o111 != 0
	case n.uid == c.uid:
		granted >>= 6
	case c.inGroup(n.gid):
		granted >>= 3
	}
	return access&^(granted|n.granted) == 0
}

func (k *Kernel) sysGetuid(args) (uint64, errno) { return uint64(k.user.uid), 0 }
func (k *Kernel) sysGetgid(args) (uint64, errno) { return uint64(k.user.gid), 0 }

func (k *Kernel) sysGetresuid(a args) (uint64, errno) { return 0, k.putIDs(a, k.user.uid) }
func (k *Kernel) sysGetresgid(a args) (uint64, errno) { return 0, k.putIDs(a, k.user.gid) }

func (k *Kernel) putIDs(a args, id uint32) errno {
	for _, addr := range a[:3] {
		if err := copyOut(k, addr, id); err != 0 {
			return err
		}
	}
	return 0
}

// setIDs builds a call that sets so many ids. It succeeds if it would change none.
func setIDs(count int, current handler) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		id, _ := current(k, a)
		for _, want := range a[:count] {
			if uint32(want) != unchangedID && uint32(want) != uint32(id) {
				return 0, k.refuse(unix.EPERM, "the program tried to become another user or group; run it with the option that keeps its privileges")
			}
		}
		return 0, 0
	}
}

func (k *Kernel) sysGetgroups(a args) (uint64, errno) {
	count := len(k.user.groups)
	if a.int(0) == 0 {
		return uint64(count), 0
	}
	if a.int(0) < count {
		return 0, unix.EINVAL
	}
	for i, gid := range k.user.groups {
		if err := copyOut(k, a[1]+4*uint64(i), gid); err != 0 {
			return 0, err
		}
	}
	return uint64(count), 0
}

func (k *Kernel) sysUmask(a args) (uint64, errno) {
	old := k.umask
	k.umask = uint32(a[0]) & 0o777
	return uint64(old), 0
}

func (k *Kernel) sysExitGroup(a args) (uint64, errno) { return 0, k.end(Exited, int(uint8(a[0]))) }

// sysFork ends the run: a program that is told that fork failed takes a path that it never takes natively.
func (k *Kernel) sysFork(args) (uint64, errno) {
	return 0, k.refuse(k.end(Unsupported, 0), "the program tried to start another process, which is not supported; "+
		"name the program that does the work, or use the option that keeps it in one process")
}

func (k *Kernel) sysExecve(args) (uint64, errno) {
	return 0, k.refuse(k.end(Unsupported, 0), "the program tried to replace itself with another (exec), which is not supported; "+
		"name the program that it starts")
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
	case a.int(0) != 0 && a.int(0) != processID:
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
	case unix.PR_SET_DUMPABLE, unix.PR_SET_PDEATHSIG, unix.PR_SET_NO_NEW_PRIVS, unix.PR_SET_TIMERSLACK:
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
