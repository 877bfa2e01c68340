package linux

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// mayEdit checks that names may be added to and removed from dir.
func (k *Kernel) mayEdit(dir *inode) errno {
	switch {
	case dir.links == 0:
		return unix.ENOENT
	case dir.sealed, !k.user.may(dir, unix.W_OK):
		return unix.EACCES
	}
	return k.reserve(inodeCost)
}

// mayCreate checks that something new may be put at p.
func (k *Kernel) mayCreate(p place, isDir bool) errno {
	switch {
	case p.node != nil:
		return unix.EEXIST
	case p.slash && !isDir:
		return unix.ENOENT
	}
	return k.mayEdit(p.dir)
}

func (k *Kernel) create(p place, mode uint32) (*inode, errno) {
	if err := k.mayCreate(p, mode&unix.S_IFMT == unix.S_IFDIR); err != 0 {
		return nil, err
	}
	return k.makeNode(p.dir, string(p.name), mode), 0
}

func (k *Kernel) sysMkdirat(a args) (uint64, errno) {
	p, err := k.walkAt(a.int(0), a[1], 0)
	if err == 0 {
		_, err = k.create(p, unix.S_IFDIR|uint32(a[2])&(unix.S_ISVTX|0o777)&^k.umask)
	}
	return 0, err
}

func (k *Kernel) sysSymlinkat(a args) (uint64, errno) {
	target, err := k.pathAt(a[0])
	if err != 0 {
		return 0, err
	}
	if len(target) == 0 {
		return 0, unix.ENOENT
	}
	p, err := k.walkAt(a.int(1), a[2], 0)
	if err != 0 {
		return 0, err
	}
	n, err := k.create(p, unix.S_IFLNK|0o777)
	if err == 0 {
		n.target = bytes.Clone(target)
		k.fs.usage.bytes += int64(len(target))
	}
	return 0, err
}

func (k *Kernel) sysSymlink(a args) (uint64, errno) { return k.sysSymlinkat(args{a[0], atCWD, a[1]}) }

func (k *Kernel) sysLinkat(a args) (uint64, errno) {
	flags := a.int(4)
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return 0, unix.EINVAL
	}
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		flags |= unix.AT_SYMLINK_NOFOLLOW
	}
	n, err := k.findAt(a.int(0), a[1], flags)
	if err != 0 {
		return 0, err
	}
	p, err := k.walkAt(a.int(2), a[3], 0)
	if err == 0 {
		err = k.mayCreate(p, false)
	}
	switch {
	case err != 0:
		return 0, err
	case n.is(unix.S_IFDIR):
		return 0, unix.EPERM
	case n.parent == nil || n.parent.sealed:
		return 0, unix.EXDEV
	}
	k.link(p.dir, string(p.name), n)
	return 0, 0
}

func (k *Kernel) sysLink(a args) (uint64, errno) { return k.sysLinkat(args{atCWD, a[0], atCWD, a[1]}) }

// mayRemove checks that what is at p may lose that name, to a call that expects a directory or not.
func (k *Kernel) mayRemove(p place, wantDir bool) errno {
	if p.node == nil {
		return unix.ENOENT
	}
	if err := k.mayEdit(p.dir); err != 0 {
		return err
	}
	switch isDir := p.node.is(unix.S_IFDIR); {
	case isDir && !wantDir:
		return unix.EISDIR
	case wantDir && !isDir:
		return unix.ENOTDIR
	case isDir && (p.isDots() || p.node.sealed):
		return unix.EBUSY
	case isDir && slices.ContainsFunc(k.names(p.node), func(name string) bool { return k.child(p.node, []byte(name)) != nil }):
		return unix.ENOTEMPTY
	case k.child(p.dir, p.name) != p.node: // a link, followed because of a final slash
		return unix.ENOTDIR
	}
	return 0
}

func (k *Kernel) sysUnlinkat(a args) (uint64, errno) {
	if a.int(2)&^unix.AT_REMOVEDIR != 0 {
		return 0, unix.EINVAL
	}
	wantDir := a.int(2) != 0
	p, err := k.walkAt(a.int(0), a[1], 0)
	switch {
	case err != 0:
	case wantDir && string(p.name) == ".":
		err = unix.EINVAL
	default:
		err = k.mayRemove(p, wantDir)
	}
	if err == 0 {
		k.unlink(p.dir, string(p.name), p.node)
	}
	return 0, err
}

func (k *Kernel) sysUnlink(a args) (uint64, errno) { return k.sysUnlinkat(args{atCWD, a[0]}) }

func (k *Kernel) sysRmdir(a args) (uint64, errno) {
	return k.sysUnlinkat(args{atCWD, a[0], unix.AT_REMOVEDIR})
}

func (k *Kernel) sysRenameat2(a args) (uint64, errno) {
	if a.int(4)&^unix.RENAME_NOREPLACE != 0 {
		return 0, unix.EINVAL
	}
	from, err := k.walkAt(a.int(0), a[1], 0)
	if err != 0 {
		return 0, err
	}
	to, err := k.walkAt(a.int(2), a[3], 0)
	switch {
	case err != 0:
		return 0, err
	case from.isDots() || to.isDots():
		return 0, unix.EBUSY
	case from.node == nil:
		return 0, unix.ENOENT
	case to.node != nil && a.int(4) != 0:
		return 0, unix.EEXIST
	case from.node == to.node:
		return 0, 0
	}
	return 0, k.rename(from, to)
}

func (k *Kernel) rename(from, to place) errno {
	isDir := from.node.is(unix.S_IFDIR)
	switch {
	case to.slash && !isDir, k.child(from.dir, from.name) != from.node:
		return unix.ENOTDIR
	case from.node.sealed:
		return unix.EBUSY
	}
	for dir := to.dir; dir != k.fs.root; dir = dir.parent {
		if dir == from.node {
			return unix.EINVAL
		}
	}
	for _, dir := range [...]*inode{from.dir, to.dir} {
		if err := k.mayEdit(dir); err != 0 {
			return err
		}
	}
	if to.node != nil {
		if err := k.mayRemove(to, isDir); err != 0 {
			return err
		}
		k.unlink(to.dir, string(to.name), to.node)
	}
	k.fs.setEntry(from.dir, string(from.name), nil)
	k.fs.setEntry(to.dir, string(to.name), from.node)
	from.dir.mtime, to.dir.mtime = k.wallTime(), k.wallTime()
	return 0
}

func (k *Kernel) sysRenameat(a args) (uint64, errno) {
	return k.sysRenameat2(args{a[0], a[1], a[2], a[3]})
}

func (k *Kernel) sysRename(a args) (uint64, errno) {
	return k.sysRenameat2(args{atCWD, a[0], atCWD, a[1]})
}

func (k *Kernel) chdir(dir *inode, _ args) errno {
	switch {
	case !dir.is(unix.S_IFDIR):
		return unix.ENOTDIR
	case !k.user.may(dir, unix.X_OK):
		return unix.EACCES
	}
	k.cwd = dir
	return 0
}

func (k *Kernel) sysGetcwd(a args) (uint64, errno) {
	if k.cwd.links == 0 {
		return 0, unix.ENOENT
	}
	path := append([]byte(k.pathOf(k.cwd)), 0)
	if uint64(len(path)) > a[1] {
		return 0, unix.ERANGE
	}
	return uint64(len(path)), k.putBytes(a[0], path)
}

// sysGetdents64 lists a directory in sorted order. The file's offset is an index in its listing.
func (k *Kernel) sysGetdents64(a args) (uint64, errno) {
	f, room := k.usableFile(a.int(0)), int(uint32(a[2]))
	switch {
	case f == nil:
		return 0, unix.EBADF
	case !f.node.is(unix.S_IFDIR):
		return 0, unix.ENOTDIR
	case f.offset == 0 || f.listing == nil:
		f.listing = append([]string{".", ".."}, k.names(f.node)...)
	}
	var out []byte
	next := f.offset
	for ; next < int64(len(f.listing)); next++ {
		name := f.listing[next]
		n := k.child(f.node, []byte(name))
		if n == nil {
			continue
		}
		longer := appendDirent(out, n, name, next+1)
		if len(longer) > room {
			if len(out) == 0 {
				return 0, unix.EINVAL
			}
			break
		}
		out = longer
	}
	err := k.putBytes(a[1], out)
	if err == 0 {
		f.offset = next
	}
	return uint64(len(out)), err
}

// appendDirent appends a struct linux_dirent64.
func appendDirent(out []byte, n *inode, name string, next int64) []byte {
	const headerSize, typeShift = 19, 12 // d_type is the mode's file type, shifted down
	size := (headerSize + len(name) + wordSize) &^ (wordSize - 1)
	out = binary.LittleEndian.AppendUint64(out, n.ino)
	out = binary.LittleEndian.AppendUint64(out, uint64(next))
	out = binary.LittleEndian.AppendUint16(out, uint16(size))
	out = append(append(out, byte(n.mode>>typeShift)), name...)
	return append(out, make([]byte, size-headerSize-len(name))...)
}
