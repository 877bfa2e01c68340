package linux

import "golang.org/x/sys/unix"

const permissionBits = 0o7777

func (k *Kernel) sysOpenat(a args) (uint64, errno) {
	flags, mode := a.int(2)|largeFile, uint32(a[3])&permissionBits&^k.umask
	if flags&unix.O_PATH != 0 {
		flags &= unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	}
	if _, err := k.freeDescriptor(0); err != 0 {
		return 0, err
	}
	exclusive := flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL
	how := followLast
	if exclusive || flags&unix.O_NOFOLLOW != 0 {
		how = 0
	}
	p, err := k.walkAt(a.int(0), a[1], how)
	n := p.node
	if !k.looked && flags&unix.O_ACCMODE == unix.O_RDONLY {
		k.noteOpening(a[1], n)
	}
	switch {
	case err != 0:
	case n == nil && flags&unix.O_CREAT == 0:
		err = unix.ENOENT
	case n == nil && p.slash:
		err = unix.EISDIR
	case n == nil:
		n, err = k.create(p, unix.S_IFREG|mode)
	case exclusive:
		err = unix.EEXIST
	case flags&unix.O_DIRECTORY != 0 && !n.is(unix.S_IFDIR):
		err = unix.ENOTDIR
	case flags&unix.O_TMPFILE == unix.O_TMPFILE:
		n, err = k.createUnnamed(n, flags, mode)
	case flags&unix.O_PATH == 0:
		n, err = k.openExisting(n, flags)
	}
	if err != 0 {
		return 0, err
	}
	return k.install(n, flags)
}

func (k *Kernel) sysCreat(a args) (uint64, errno) {
	return k.sysOpenat(args{atCWD, a[0], unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, a[1]})
}

// openExisting checks that n may be opened, and returns the inode to read and write.
func (k *Kernel) openExisting(n *inode, flags int) (*inode, errno) {
	var access uint32
	if flags&unix.O_ACCMODE != unix.O_WRONLY {
		access |= unix.R_OK
	}
	if flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY {
		access |= unix.W_OK
	}
	switch {
	case n.is(unix.S_IFLNK):
		return nil, unix.ELOOP
	case n.is(unix.S_IFDIR) && (access&unix.W_OK != 0 || flags&unix.O_CREAT != 0):
		return nil, unix.EISDIR
	case !k.user.may(n, access), n.generate != nil && access&unix.W_OK != 0:
		return nil, unix.EACCES
	case n.generate != nil:
		return k.instantiate(n)
	case n.device != noDevice:
		return n, 0
	case !n.is(unix.S_IFREG) && !n.is(unix.S_IFDIR):
		return nil, k.refuse(unix.EACCES, "the program opened a FIFO, socket or device of the host, which is not allowed; "+
			"give it a regular file instead")
	case flags&unix.O_TRUNC != 0:
		return n, k.truncate(n, 0)
	}
	return n, n.checkOpen()
}

// createUnnamed serves O_TMPFILE.
func (k *Kernel) createUnnamed(dir *inode, flags int, mode uint32) (*inode, errno) {
	if flags&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, unix.EINVAL
	}
	n := k.newInode(unix.S_IFREG | mode)
	n.parent, n.name = dir, "#tmp"
	return n, k.mayEdit(dir)
}

func (k *Kernel) sysMemfdCreate(a args) (uint64, errno) {
	name, err := k.pathAt(a[0])
	if err != 0 {
		return 0, err
	}
	n := k.newInode(unix.S_IFREG | 0o777)
	n.parent, n.name = k.fs.root, "memfd:"+string(name)
	flags := unix.O_RDWR | largeFile
	if a[1]&unix.MFD_CLOEXEC != 0 {
		flags |= unix.O_CLOEXEC
	}
	return k.install(n, flags)
}

func (k *Kernel) truncate(n *inode, size int64) errno {
	if size > 0 {
		if err := k.look(n); err != 0 {
			return err
		}
	}
	k.flushMappings(n)
	return k.resize(n, size)
}

func (k *Kernel) sysTruncate(a args) (uint64, errno) {
	n, err := k.findAt(unix.AT_FDCWD, a[0], 0)
	switch {
	case int64(a[1]) < 0:
		return 0, unix.EINVAL
	case err != 0:
		return 0, err
	case n.is(unix.S_IFDIR):
		return 0, unix.EISDIR
	case !n.is(unix.S_IFREG):
		return 0, unix.EINVAL
	case !k.user.may(n, unix.W_OK):
		return 0, unix.EACCES
	}
	return 0, k.truncate(n, int64(a[1]))
}

func (k *Kernel) sysFtruncate(a args) (uint64, errno) {
	f := k.usableFile(a.int(0))
	switch {
	case f == nil:
		return 0, unix.EBADF
	case int64(a[1]) < 0, !f.writable(), !f.node.is(unix.S_IFREG):
		return 0, unix.EINVAL
	}
	return 0, k.truncate(f.node, int64(a[1]))
}

func (k *Kernel) sysFallocate(a args) (uint64, errno) {
	f, mode, offset, size := k.usableFile(a.int(0)), a.int(1), int64(a[2]), int64(a[3])
	switch {
	case f == nil || !f.writable():
		return 0, unix.EBADF
	case offset < 0 || size <= 0:
		return 0, unix.EINVAL
	case mode&^unix.FALLOC_FL_KEEP_SIZE != 0:
		return 0, unix.EOPNOTSUPP
	case !f.node.is(unix.S_IFREG):
		return 0, unix.ESPIPE
	case offset+size < 0:
		return 0, unix.EFBIG
	case mode != 0:
		return 0, 0
	}
	if err := k.look(f.node); err != 0 {
		return 0, err
	}
	return 0, k.truncate(f.node, max(offset+size, k.sizeOf(f.node)))
}
