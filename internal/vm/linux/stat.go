package linux

import "golang.org/x/sys/unix"

const sectorSize = 512 // the unit of st_blocks

func (k *Kernel) stat(n *inode) (unix.Stat_t, errno) {
	if err := k.look(n); err != 0 {
		return unix.Stat_t{}, err
	}
	st := unix.Stat_t{
		Dev: n.dev, Ino: n.ino, Nlink: n.links, Mode: n.mode, Uid: n.uid, Gid: n.gid, Rdev: n.rdev,
		Blksize: blockSize, Atim: n.atime, Mtim: n.mtime, Ctim: n.mtime,
	}
	switch {
	case n.is(unix.S_IFLNK):
		st.Size = int64(len(n.target))
	case n.device == noDevice:
		st.Size = k.sizeOf(n)
		st.Blocks = (st.Size + blockSize - 1) / blockSize * (blockSize / sectorSize)
	}
	if n.parent == nil {
		st.Nlink = 1 // pipes and standard input have no name, but do not look deleted
	}
	return st, 0
}

func (k *Kernel) putStat(n *inode, addr uint64) errno {
	st, err := k.stat(n)
	if err != 0 {
		return err
	}
	return copyOut(k, addr, st)
}

func (k *Kernel) sysFstat(a args) (uint64, errno) {
	f := k.file(a.int(0))
	if f == nil {
		return 0, unix.EBADF
	}
	return 0, k.putStat(f.node, a[1])
}

const statFlags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT | unix.AT_STATX_SYNC_TYPE

func (k *Kernel) sysNewfstatat(a args) (uint64, errno) {
	if a.int(3)&^statFlags != 0 {
		return 0, unix.EINVAL
	}
	n, err := k.findAt(a.int(0), a[1], a.int(3))
	if err != 0 {
		return 0, err
	}
	return 0, k.putStat(n, a[2])
}

func (k *Kernel) sysStat(a args) (uint64, errno) { return k.sysNewfstatat(args{atCWD, a[0], a[1]}) }

func (k *Kernel) sysLstat(a args) (uint64, errno) {
	return k.sysNewfstatat(args{atCWD, a[0], a[1], unix.AT_SYMLINK_NOFOLLOW})
}

func (k *Kernel) sysStatx(a args) (uint64, errno) {
	if a.int(2)&^statFlags != 0 {
		return 0, unix.EINVAL
	}
	n, err := k.findAt(a.int(0), a[1], a.int(2))
	if err != 0 {
		return 0, err
	}
	st, err := k.stat(n)
	if err != 0 {
		return 0, err
	}
	stamp := func(t unix.Timespec) unix.StatxTimestamp {
		return unix.StatxTimestamp{Sec: t.Sec, Nsec: uint32(t.Nsec)}
	}
	return 0, copyOut(k, a[4], unix.Statx_t{
		Mask: unix.STATX_BASIC_STATS, Blksize: blockSize, Nlink: uint32(st.Nlink), Uid: st.Uid, Gid: st.Gid,
		Mode: uint16(st.Mode), Ino: st.Ino, Size: uint64(st.Size), Blocks: uint64(st.Blocks),
		Atime: stamp(st.Atim), Ctime: stamp(st.Ctim), Mtime: stamp(st.Mtim),
		Rdev_major: unix.Major(st.Rdev), Rdev_minor: unix.Minor(st.Rdev),
		Dev_major: unix.Major(st.Dev), Dev_minor: unix.Minor(st.Dev),
	})
}

// byPath and byDescriptor build the two forms of a call that acts on the inode that its first argument names.
func byPath(flags int, do func(*Kernel, *inode, args) errno) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		n, err := k.findAt(unix.AT_FDCWD, a[0], flags)
		if err != 0 {
			return 0, err
		}
		return 0, do(k, n, a)
	}
}

func byDescriptor(do func(*Kernel, *inode, args) errno) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		f := k.file(a.int(0))
		if f == nil {
			return 0, unix.EBADF
		}
		return 0, do(k, f.node, a)
	}
}

// byPathAt builds the *at form, whose flags are argument number flagsAt; do sees the arguments from the path on.
func byPathAt(flagsAt int, do func(*Kernel, *inode, args) errno) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		var flags int
		if flagsAt != noFlags {
			flags = a.int(flagsAt)
		}
		n, err := k.findAt(a.int(0), a[1], flags)
		if err != 0 {
			return 0, err
		}
		return 0, do(k, n, args{a[1], a[2], a[3]})
	}
}

const noFlags = -1

func (k *Kernel) statfs(_ *inode, a args) errno {
	const blocks, inodes = overlayLimit / blockSize, overlayLimit / inodeCost
	return copyOut(k, a[1], unix.Statfs_t{
		Type: unix.TMPFS_MAGIC, Bsize: blockSize, Frsize: blockSize, Namelen: unix.NAME_MAX,
		Blocks: blocks, Bfree: blocks, Bavail: blocks, Files: inodes, Ffree: inodes,
	})
}

func (k *Kernel) access(n *inode, a args) errno {
	switch want := uint32(a[1]); {
	case want&^(unix.R_OK|unix.W_OK|unix.X_OK) != 0:
		return unix.EINVAL
	case !k.user.may(n, want):
		return unix.EACCES
	}
	return 0
}

// editAttributes prepares for a change that only n's owner may make.
func (k *Kernel) editAttributes(n *inode) errno {
	if !k.user.isRoot() && n.uid != k.user.uid.effective {
		return unix.EPERM
	}
	k.fs.change(n)
	return 0
}

func (k *Kernel) chmod(n *inode, a args) errno {
	err := k.editAttributes(n)
	if err == 0 {
		n.mode, n.granted = n.mode&^permissionBits|uint32(a[1])&permissionBits, 0
	}
	return err
}

func (k *Kernel) chown(n *inode, a args) errno {
	uid, gid := uint32(a[1]), uint32(a[2])
	if uid == unchangedID {
		uid = n.uid
	}
	if gid == unchangedID {
		gid = n.gid
	}
	if !k.user.isRoot() && (uid != n.uid || gid != n.gid && !k.user.inGroup(gid)) {
		return unix.EPERM
	}
	err := k.editAttributes(n)
	if err == 0 {
		n.uid, n.gid = uid, gid
	}
	return err
}

func (k *Kernel) sysUtimensat(a args) (uint64, errno) {
	if a[1] == 0 {
		return byDescriptor((*Kernel).setTimes)(k, args{a[0], a[2]})
	}
	return byPathAt(3, (*Kernel).setTimes)(k, a)
}

func (k *Kernel) setTimes(n *inode, a args) errno {
	times := [2]unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if a[1] != 0 {
		var err errno
		if times, err = copyIn[[2]unix.Timespec](k, a[1]); err != 0 {
			return err
		}
	}
	for i, old := range [2]unix.Timespec{n.atime, n.mtime} {
		switch t := &times[i]; {
		case t.Nsec == unix.UTIME_NOW:
			*t = k.wallTime()
		case t.Nsec == unix.UTIME_OMIT:
			*t = old
		case t.Nsec < 0 || t.Nsec >= second:
			return unix.EINVAL
		}
	}
	err := k.editAttributes(n)
	if err == 0 {
		n.atime, n.mtime = times[0], times[1]
	}
	return err
}

func (k *Kernel) sysReadlinkat(a args) (uint64, errno) {
	if a.int(3) <= 0 {
		return 0, unix.EINVAL
	}
	n, err := k.findAt(a.int(0), a[1], unix.AT_SYMLINK_NOFOLLOW)
	if err != 0 {
		return 0, err
	}
	if !n.is(unix.S_IFLNK) {
		return 0, unix.EINVAL
	}
	target := n.target
	if n.resolve != nil {
		target = []byte(k.pathOf(n.resolve(k)))
	}
	target = target[:min(len(target), a.int(3))]
	return uint64(len(target)), k.putBytes(a[2], target)
}
