package linux

import (
	"bytes"
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// overlayLimit bounds the memory that the guest's files and pipes take. It is far more than a run
	// that is worth fuzzing writes, and small enough for one kernel on every core.
	overlayLimit = 256 << 20
	inodeCost    = 512 // what a name or an inode counts against the limit: about its size in memory

	overlayDevice = 0xfe00_0000 // st_dev of the inodes that are not the host's
	blockSize     = 4096
)

// A store is where a regular file's content is.
type store uint8

const (
	inMemory store = iota // mutable.data
	onHost                // the file at inode.host
	inInput               // Kernel.input
)

// An inode is a file of any type.
type inode struct {
	mutable
	epoch uint64 // equals fileSystem.epoch if mutable may be changed without a record in the journal

	dev, ino, rdev uint64
	device         device
	target         []byte // of a symbolic link
	semaphore      bool   // an eventfd that is read one count at a time
	listener       *inode // the socket that is bound to this name

	hostFile
	resolve  func(*Kernel) *inode // for a link in /proc: where it leads now, or nil if it is absent
	generate func(*Kernel) []byte // for a file in /proc or /sys: its content now
	sealed   bool                 // a directory whose entries the guest cannot change
}

// mutable is the part of an inode that the guest can change. Call fileSystem.change first.
type mutable struct {
	mode, uid, gid uint32
	granted        uint32 // R_OK and X_OK, if the host allows them whatever the mode says, as an ACL can
	links          uint64
	atime, mtime   unix.Timespec
	parent         *inode // with name, the latest place at which the inode was linked
	name           string

	store store
	size  int64  // of a file on the host
	data  []byte // a file's content, or what a pipe holds
	// entries holds a directory's names that differ from the host's; nil hides one of the host's.
	entries  map[string]*inode
	socket   *socket
	borrowed bool   // data, entries and socket belong to the snapshot, and must be copied before a change
	counter  uint64 // of an eventfd; for a pipe or a socket, of the bytes read
	version  uint64 // counts the events on a pipe, a socket or an eventfd
}

func (n *inode) is(fileType uint32) bool { return n.mode&unix.S_IFMT == fileType }

// A fileSystem is the host's tree with the guest's changes laid over it.
type fileSystem struct {
	root, input, descriptors, self *inode
	cache                          hostCache

	usage, savedUsage usage
	epoch             uint64 // advances at each snapshot and restore
	journal           []change
	buffers           bufferPool
}

type usage struct {
	bytes  int64 // counted against overlayLimit
	inodes uint64
}

// A change holds an inode as it was at the snapshot.
type change struct {
	node   *inode
	before mutable
}

func (fs *fileSystem) snapshot() {
	fs.savedUsage = fs.usage
	fs.buffers = bufferPool{} // those in use are the snapshot's now
	fs.startEpoch()
}

func (fs *fileSystem) startEpoch() {
	fs.journal = fs.journal[:0]
	fs.epoch++
}

func (fs *fileSystem) restore() {
	for _, c := range fs.journal {
		c.node.mutable = c.before
	}
	fs.usage, fs.buffers.lent = fs.savedUsage, 0
	fs.startEpoch()
}

// change prepares n to be changed.
func (fs *fileSystem) change(n *inode) {
	if n.epoch != fs.epoch {
		fs.journal = append(fs.journal, change{n, n.mutable})
		n.epoch, n.borrowed = fs.epoch, true
	}
}

// own prepares n's data, entries and socket to be changed in place, and returns the data.
func (fs *fileSystem) own(n *inode) []byte {
	fs.change(n)
	if n.borrowed {
		n.data, n.entries, n.socket, n.borrowed = bytes.Clone(n.data), maps.Clone(n.entries), n.socket.clone(), false
	}
	return n.data
}

// setEntry makes a name in dir refer to n, or to nothing if n is nil.
func (fs *fileSystem) setEntry(dir *inode, name string, n *inode) {
	fs.own(dir)
	fs.usage.bytes -= int64(len(dir.entries)) * inodeCost
	switch {
	case n == nil && fs.cache.child(dir, []byte(name)) == nil:
		delete(dir.entries, name)
	case dir.entries == nil:
		dir.entries = map[string]*inode{name: n}
	default:
		dir.entries[name] = n
	}
	fs.usage.bytes += int64(len(dir.entries)) * inodeCost
	if n != nil {
		fs.change(n)
		n.parent, n.name = dir, name
	}
}

// newInode returns an inode that has no name yet.
func (k *Kernel) newInode(mode uint32) *inode {
	k.fs.usage.inodes++
	now := k.wallTime()
	return &inode{
		mutable: mutable{mode: mode, uid: k.user.uid.effective, gid: k.user.gid.effective, atime: now, mtime: now},
		epoch:   k.fs.epoch, dev: overlayDevice, ino: k.fs.usage.inodes,
	}
}

// link gives n one more name.
func (k *Kernel) link(dir *inode, name string, n *inode) {
	k.fs.setEntry(dir, name, n)
	n.links++
	if n.is(unix.S_IFDIR) {
		n.links++ // its own "."
	}
	dir.mtime = k.wallTime()
}

// unlink takes a name away from n.
func (k *Kernel) unlink(dir *inode, name string, n *inode) {
	k.fs.setEntry(dir, name, nil)
	dir.mtime = k.wallTime()
	k.fs.change(n)
	if n.links--; n.is(unix.S_IFDIR) {
		n.links = 0
	}
	k.release(n)
}

// release frees n's data if nothing refers to n any more.
func (k *Kernel) release(n *inode) {
	if n.links > 0 || len(n.data) == 0 ||
		slices.ContainsFunc(k.files, func(f file) bool { return f.node == n }) ||
		slices.ContainsFunc(k.processes, func(p *process) bool {
			return slices.ContainsFunc(p.mappings, func(m mapping) bool { return m.node == n })
		}) {
		return
	}
	k.fs.change(n)
	k.fs.usage.bytes -= int64(len(n.data))
	n.data = nil
}

// reserve ends the run unless the overlay has room for size more bytes.
func (k *Kernel) reserve(size int64) errno {
	if size > overlayLimit-k.fs.usage.bytes {
		return k.refuse(k.end(OutOfMemory, 0), "the program wrote more than the 256 MiB of files that are kept in memory; "+
			"such runs end as out of memory, so send its output to /dev/null")
	}
	return 0
}

// content returns the bytes of a file that is not on the host.
func (k *Kernel) content(n *inode) []byte {
	if n.store == inInput {
		return k.input
	}
	return n.data
}

func (k *Kernel) sizeOf(n *inode) int64 {
	if n.store == onHost {
		return n.size
	}
	return int64(len(k.content(n)))
}

// readContent fills a buffer from a regular file, which must be long enough.
func (k *Kernel) readContent(n *inode, to []byte, offset int64) errno {
	if n.store == onHost {
		return k.fs.cache.read(n, to, offset)
	}
	copy(to, k.content(n)[offset:])
	return 0
}

// resize sets a regular file's size, after moving its content to memory that this run owns.
func (k *Kernel) resize(n *inode, size int64) errno {
	growth := size - int64(len(n.data))
	if err := k.reserve(growth); err != 0 {
		return err
	}
	data := k.fs.own(n)
	if growth > 0 {
		data = k.fs.buffers.extend(data, int(size))
	}
	if n.store != inMemory && size > 0 {
		if err := k.readContent(n, data[:min(size, k.sizeOf(n))], 0); err != 0 {
			return err
		}
	}
	n.store, n.data, n.mtime = inMemory, data[:size], k.wallTime()
	k.fs.usage.bytes += growth
	return 0
}

// reportInput tells the observer about data that came from n, if it is the input's.
func (k *Kernel) reportInput(n *inode, addr uint64, data []byte, offset int64) {
	if n != k.fs.input {
		if n.store == inMemory && !n.parent.sealed {
			k.reportPassed(addr, offset, data)
		}
		return
	}
	// After the guest has written to the input file, only what it left alone is still input.
	if n.store == inInput || offset < int64(len(k.input)) && bytes.HasPrefix(k.input[offset:], data) {
		k.host.InputRead(addr, offset, len(data))
	}
}

// reportPassed tells the observer about data that another process may have made from the input.
func (k *Kernel) reportPassed(addr uint64, offset int64, data []byte) {
	if k.forked && k.looked {
		k.host.Passed(addr, offset, data)
	}
}
