package linux

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

// A device says what reading and writing do for an inode that is not a regular file or a directory.
type device uint8

const (
	noDevice device = iota
	nullDevice
	zeroDevice
	fullDevice
	randomDevice
	stdoutDevice // this and those after it can be watched with epoll
	stderrDevice
	pipeDevice
	eventDevice
	epollDevice
	socketDevice
)

// mount builds the guest's tree: the host's, with /dev, /proc and /sys replaced.
func (k *Kernel) mount(workingDir string) error {
	k.fs.epoch++ // the host's inodes start at epoch 0, which must never be current
	root := statHost("/", nil)
	if root == nil {
		return errors.New("cannot read the root directory")
	}
	root.parent, k.fs.root, k.root = root, root, root
	k.mountDev(k.makeSealedDir(root, "dev"))
	k.mountProc(k.makeSealedDir(root, "proc"))
	cpu := k.makeSealedDir(root, "sys", "devices", "system", "cpu")
	for _, name := range []string{"online", "possible", "present"} {
		k.makeText(cpu, name, "0\n")
	}
	p, err := k.walk(root, []byte(workingDir+"/."), followLast|makeDirs)
	if err != 0 {
		return fmt.Errorf("cannot enter the working directory %q: %w", workingDir, err)
	}
	k.cwd = p.node
	return nil
}

func (k *Kernel) mountDev(dev *inode) {
	const memoryMajor = 1
	for _, d := range []struct {
		name   string
		minor  uint32
		device device
	}{{"null", 3, nullDevice}, {"zero", 5, zeroDevice}, {"full", 7, fullDevice}, {"random", 8, randomDevice}, {"urandom", 9, randomDevice}} {
		n := k.makeNode(dev, d.name, unix.S_IFCHR|0o666)
		n.device, n.rdev = d.device, unix.Mkdev(memoryMajor, d.minor)
	}
	k.makeLink(dev, "fd", "/proc/self/fd")
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		k.makeLink(dev, name, "/proc/self/fd/"+strconv.Itoa(fd))
	}
	// /dev/shm holds ordinary files, and is where fuzzing set-ups like to keep theirs.
	if shm := statHost("/dev/shm", dev); shm != nil {
		k.fs.setEntry(dev, "shm", shm)
	} else {
		k.makeDir(dev, "shm")
	}
}

func (k *Kernel) mountProc(proc *inode) {
	pid := strconv.Itoa(processID)
	self := k.makeSealedDir(proc, pid)
	k.makeLink(proc, "self", pid)
	k.fs.self, k.fs.descriptors = self, k.makeSealedDir(self, "fd")
	k.makeLink(self, "exe", "").resolve = func(k *Kernel) *inode { return k.exe }
	k.makeLink(self, "cwd", "").resolve = func(k *Kernel) *inode { return k.cwd }
	k.makeGenerated(self, "maps", (*Kernel).describeMappings)
	k.makeGenerated(self, "cmdline", func(k *Kernel) []byte { return k.view(k.cmdline, false) })
	k.makeGenerated(self, "environ", func(k *Kernel) []byte { return k.view(k.environ, false) })
	k.makeGenerated(self, "auxv", func(k *Kernel) []byte { return k.view(k.auxv, false) })
	k.makeGenerated(self, "comm", func(k *Kernel) []byte { return fmt.Appendln(nil, k.processName()) })
	k.makeGenerated(self, "status", (*Kernel).describeStatus)
	k.makeGenerated(self, "stat", (*Kernel).describeStat)
	k.makeText(self, "statm", fmt.Sprintf("%[1]d %[1]d 0 0 0 0 0\n", nominalUsage/mem.PageSize))
	k.makeText(self, "mounts", "overlay / overlay rw 0 0\n")
	k.makeLink(proc, "mounts", "self/mounts")
	k.makeText(k.makeSealedDir(proc, "sys", "net", "core"), "somaxconn", fmt.Sprintln(unix.SOMAXCONN))
	k.makeText(proc, "loadavg", "0.00 0.00 0.00 1/1 "+pid+"\n")
	k.makeGenerated(proc, "uptime", func(k *Kernel) []byte { return fmt.Appendf(nil, "%d.00 0.00\n", (startUptime+k.clock)/second) })
	k.makeText(proc, "cpuinfo", "processor\t: 0\nphysical id\t: 0\ncore id\t\t: 0\ncpu cores\t: 1\n\n")
	k.makeText(proc, "meminfo", fmt.Sprintf("MemTotal: %[1]d kB\nMemFree: %[1]d kB\nMemAvailable: %[1]d kB\n", totalMemory>>10))
}

func (k *Kernel) makeNode(dir *inode, name string, mode uint32) *inode {
	n := k.newInode(mode)
	k.link(dir, name, n)
	return n
}

func (k *Kernel) makeDir(dir *inode, name string) *inode {
	return k.makeNode(dir, name, unix.S_IFDIR|0o755)
}

// makeSealedDir makes nested directories, and returns the innermost.
func (k *Kernel) makeSealedDir(dir *inode, names ...string) *inode {
	for _, name := range names {
		dir = k.makeDir(dir, name)
		dir.sealed = true
	}
	return dir
}

func (k *Kernel) makeLink(dir *inode, name, target string) *inode {
	n := k.makeNode(dir, name, unix.S_IFLNK|0o777)
	n.target = []byte(target)
	return n
}

func (k *Kernel) makeGenerated(dir *inode, name string, generate func(*Kernel) []byte) {
	k.makeNode(dir, name, unix.S_IFREG|0o444).generate = generate
}

func (k *Kernel) makeText(dir *inode, name, text string) {
	k.makeGenerated(dir, name, func(*Kernel) []byte { return []byte(text) })
}

// instantiate returns a file that holds what a generated one says at this moment.
func (k *Kernel) instantiate(generated *inode) (*inode, errno) {
	n, content := k.newInode(generated.mode), generated.generate(k)
	n.parent, n.name = generated.parent, generated.name
	err := k.resize(n, int64(len(content)))
	copy(n.data, content)
	return n, err
}

// descriptorLink returns the entry of /proc/self/fd that has this name, or nil.
func (k *Kernel) descriptorLink(name []byte) *inode {
	fd, err := strconv.Atoi(string(name))
	if err != nil || k.file(fd) == nil {
		return nil
	}
	dir := k.fs.descriptors
	if dir.children == nil {
		dir.children = map[string]*inode{}
	}
	link := dir.children[string(name)]
	if link == nil && strconv.Itoa(fd) == string(name) {
		// Like the host's inodes, it outlives the run, so nothing in it may depend on the run.
		link = &inode{
			mutable: mutable{mode: unix.S_IFLNK | 0o700, uid: k.user.uid.effective, gid: k.user.gid.effective, links: 1, parent: dir, name: string(name)},
			dev:     overlayDevice + 1, ino: uint64(fd) + 1,
			resolve: func(k *Kernel) *inode {
				n, _ := k.nodeOf(fd)
				return n
			},
		}
		dir.children[link.name] = link
	}
	return link
}

// nominalUsage is the memory use that /proc reports. Programs read it for statistics, and often trust the file to exist.
const nominalUsage = 16 << 20

func (k *Kernel) processName() string { return unix.ByteSliceToString(k.threads[0].name[:]) }

// describeStatus returns the lines of /proc/self/status that programs look for.
func (k *Kernel) describeStatus() []byte {
	text := fmt.Appendf(nil, "Name:\t%s\nState:\tR (running)\nTgid:\t%[2]d\nPid:\t%[2]d\nPPid:\t%d\nTracerPid:\t0\n",
		k.processName(), k.id, k.parent)
	for _, size := range []string{"VmPeak", "VmSize", "VmHWM", "VmRSS"} {
		text = fmt.Appendf(text, "%s:\t%8d kB\n", size, nominalUsage>>10)
	}
	return fmt.Appendf(text, "Threads:\t%d\n", len(k.threads))
}

// describeStat returns /proc/self/stat, whose fields proc(5) numbers from 1.
func (k *Kernel) describeStat() []byte {
	const first, last = 4, 52 // the numeric ones
	const ppid, pgrp, session, utime, numThreads, vsize, rss, startStack = 4, 5, 6, 14, 20, 23, 24, 28
	fields := [last + 1]uint64{
		ppid: uint64(k.parent), pgrp: uint64(k.group), session: uint64(k.session), utime: k.clock / (second / clockTicksPerSecond),
		numThreads: uint64(len(k.threads)), vsize: nominalUsage, rss: nominalUsage / mem.PageSize, startStack: initialSP,
	}
	text := fmt.Appendf(nil, "%d (%s) R", k.id, k.processName())
	for _, field := range fields[first:] {
		text = fmt.Appendf(text, " %d", field)
	}
	return append(text, '\n')
}

// describeMappings returns the text of /proc/self/maps.
func (k *Kernel) describeMappings() []byte {
	var text bytes.Buffer
	addr := uint64(mem.MinAddr)
	// The heap and the stack get lines of their own, even beside memory that is otherwise alike.
	for _, area := range []struct {
		end  uint64
		name string
	}{{k.brkStart, ""}, {mem.PageUp(k.brk), "[heap]"}, {stackBottom, ""}, {mem.StackTop, "[stack]"}, {mem.Limit, ""}} {
		for addr < area.end {
			m, perm, mapped := k.regionAt(span{addr, area.end - addr})
			if addr = m.end(); mapped {
				k.describeMapping(&text, m, perm, area.name)
			}
		}
	}
	return text.Bytes()
}

func (k *Kernel) describeMapping(text *bytes.Buffer, m mapping, perm mem.Perm, name string) {
	flags := []byte("---p")
	for i, bit := range []mem.Perm{mem.Read, mem.Write, mem.Exec} {
		if perm&bit != 0 {
			flags[i] = "rwx"[i]
		}
	}
	if m.shared {
		flags[3] = 's'
	}
	var offset int64
	var dev, ino uint64
	if m.node != nil {
		offset, dev, ino, name = m.offset, m.node.dev, m.node.ino, k.pathOf(m.node)
	}
	fmt.Fprintf(text, "%08x-%08x %s %08x %02x:%02x %d %s\n", m.addr, m.end(), flags, offset, unix.Major(dev), unix.Minor(dev), ino, name)
}

func (k *Kernel) addFile(path string, content []byte) errno {
	p, err := k.walk(k.cwd, []byte(path), makeDirs)
	if err != 0 {
		return err
	}
	n := k.makeNode(p.dir, string(p.name), unix.S_IFREG|0o555)
	err = k.resize(n, int64(len(content)))
	copy(n.data, content)
	return err
}
