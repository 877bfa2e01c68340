package linux

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const maxLinksFollowed = 40 // as in Linux

// A walkMode says how a path is resolved.
type walkMode uint8

const (
	followLast walkMode = 1 << iota // follow a symbolic link in the last component
	makeDirs                        // make up the directories that are missing on the way
)

// A place is where a path leads.
type place struct {
	dir   *inode
	name  []byte // the last component; a view of the path or of a link's target
	node  *inode // nil if dir has no such name
	slash bool   // the path ends with a slash
}

// isDots reports whether the path ends in ".", ".." or the root, none of which can be created or removed.
func (p place) isDots() bool {
	return len(p.name) == 0 || string(p.name) == "." || string(p.name) == ".."
}

// walk resolves a path one component at a time. The host never resolves a link or a ".." for us,
// so there is no way round what is mounted over its /proc, /sys and /dev.
func (k *Kernel) walk(dir *inode, path []byte, mode walkMode) (place, errno) {
	budget := maxLinksFollowed
	return k.walkWithin(dir, path, mode, &budget)
}

func (k *Kernel) walkWithin(dir *inode, path []byte, mode walkMode, budget *int) (place, errno) {
	if len(path) == 0 {
		return place{}, unix.ENOENT
	}
	if path[0] == '/' {
		dir = k.root
	}
	p, slash := place{dir: dir, node: dir}, path[len(path)-1] == '/'
	for path = bytes.Trim(path, "/"); len(path) > 0; {
		if p.node == nil && mode&makeDirs != 0 {
			p.node = k.makeDir(p.dir, string(p.name))
		}
		name, rest, _ := bytes.Cut(path, []byte{'/'})
		path = bytes.TrimLeft(rest, "/")
		switch {
		case p.node == nil:
			return p, unix.ENOENT
		case !p.node.is(unix.S_IFDIR):
			return p, unix.ENOTDIR
		case mode&makeDirs == 0 && !k.user.may(p.node, unix.X_OK):
			return p, unix.EACCES
		case len(name) > unix.NAME_MAX:
			return p, unix.ENAMETOOLONG
		}
		p = place{dir: p.node, name: name, node: k.child(p.node, name)}
		if p.node != nil && p.node.is(unix.S_IFLNK) && (len(path) > 0 || slash || mode&followLast != 0) {
			var err errno
			if p, err = k.follow(p, mode, budget); err != 0 {
				return p, err
			}
		}
	}
	p.slash = p.slash || slash
	if p.slash && p.node != nil && !p.node.is(unix.S_IFDIR) {
		return p, unix.ENOTDIR
	}
	return p, 0
}

func (k *Kernel) follow(link place, mode walkMode, budget *int) (place, errno) {
	if *budget--; *budget < 0 {
		return link, unix.ELOOP
	}
	if link.node.resolve != nil {
		link.node = link.node.resolve(k)
		return link, 0
	}
	return k.walkWithin(link.dir, link.node.target, mode|followLast, budget)
}

// child returns what a name in dir refers to, or nil.
func (k *Kernel) child(dir *inode, name []byte) *inode {
	switch string(name) {
	case ".":
		return dir
	case "..":
		if dir == k.root {
			return dir
		}
		return dir.parent
	}
	if n, changed := dir.entries[string(name)]; changed {
		return n
	}
	if dir == k.fs.descriptors {
		return k.descriptorLink(name)
	}
	if k.forked && dir == k.fs.self.parent && string(name) == strconv.Itoa(int(k.id)) {
		return k.fs.self
	}
	return k.fs.cache.child(dir, name)
}

// names returns the names that may be in a directory, sorted. Some may turn out to have no child.
func (k *Kernel) names(dir *inode) []string {
	names := slices.AppendSeq(slices.Clone(dir.list()), maps.Keys(dir.entries))
	if dir == k.fs.descriptors {
		for fd := range k.descriptors {
			names = append(names, strconv.Itoa(fd))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// find is walk for a path that must exist.
func (k *Kernel) find(dir *inode, path []byte, mode walkMode) (*inode, errno) {
	p, err := k.walk(dir, path, mode)
	if err == 0 && p.node == nil {
		err = unix.ENOENT
	}
	return p.node, err
}

// walkAt is walk for the descriptor and the path pointer of an *at call.
func (k *Kernel) walkAt(dirfd int, addr uint64, mode walkMode) (place, errno) {
	path, err := k.pathAt(addr)
	if err != 0 {
		return place{}, err
	}
	dir := k.cwd
	if len(path) > 0 && path[0] != '/' {
		if dir, err = k.nodeOf(dirfd); err != 0 {
			return place{}, err
		}
	}
	return k.walk(dir, path, mode)
}

// findAt is walkAt for a path that must exist. It obeys AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
func (k *Kernel) findAt(dirfd int, addr uint64, flags int) (*inode, errno) {
	if flags&unix.AT_EMPTY_PATH != 0 {
		if first, err := copyIn[byte](k, addr); err == 0 && first == 0 {
			return k.nodeOf(dirfd)
		}
	}
	mode := followLast
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		mode = 0
	}
	p, err := k.walkAt(dirfd, addr, mode)
	if err == 0 && p.node == nil {
		err = unix.ENOENT
	}
	return p.node, err
}

// nodeOf returns the inode of a descriptor, which may be AT_FDCWD.
func (k *Kernel) nodeOf(dirfd int) (*inode, errno) {
	if dirfd == unix.AT_FDCWD {
		return k.cwd, 0
	}
	if f := k.file(dirfd); f != nil {
		return f.node, 0
	}
	return nil, unix.EBADF
}

// pathOf returns the name that /proc gives an inode.
func (k *Kernel) pathOf(n *inode) string {
	switch {
	case n == k.root:
		return "/"
	case n.parent == nil:
		return fmt.Sprintf("%s:[%d]", n.name, n.ino)
	}
	var path string
	if n.links == 0 {
		path = " (deleted)"
	}
	for ; n != k.root && n != k.fs.root; n = n.parent {
		path = "/" + n.name + path
	}
	return path
}

// placeInput creates the input file. It has no name if the path is empty.
func (k *Kernel) placeInput(path string) error {
	k.fs.input = k.newInode(unix.S_IFREG | 0o644)
	k.fs.input.store = inInput
	if path == "" {
		k.fs.input.name = "input"
		return nil
	}
	// A link to a regular file is kept, so that the file's other names lead to the input too.
	// Any other link, such as /dev/stdin, gives way to the input.
	p, err := k.walk(k.cwd, []byte(path), followLast)
	if err != 0 || p.node == nil || !p.node.is(unix.S_IFREG) || k.child(p.dir, p.name) != p.node {
		p, err = k.walk(k.cwd, []byte(path), makeDirs)
	}
	if err == 0 && (p.slash || p.node != nil && p.node.is(unix.S_IFDIR)) {
		err = unix.EISDIR
	}
	if err != 0 {
		return fmt.Errorf("the input cannot be at %q: %w; choose the path of a file", path, err)
	}
	k.link(p.dir, string(p.name), k.fs.input)
	return nil
}
