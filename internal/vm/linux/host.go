package linux

// This file holds every access to the host's files. Each only reads, and only regular files,
// directories and symbolic links: opening anything else can have effects, or block.

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"
)

const (
	chunkSize = 32 << 10 // little to waste on a library's header, and few reads for a data file
	// Inputs can make a program look up ever new names, so what is remembered has to be bounded.
	maxCachedBytes  = 64 << 20
	maxCachedMisses = 1 << 16
)

// hostFile is what is known of an inode on the host. It is only added to, and so outlives Restore.
type hostFile struct {
	host     string            // the real path, or "" if the inode is not the host's
	children map[string]*inode // nil for a name that is absent
	names    []string          // all of a directory's, once it has been listed
	chunks   map[int64][]byte  // content, by offset
	opened   bool              // the host has let us open it
}

// hostCache reads the host on behalf of the guest, so that a run which repeats a look-up makes no system call.
type hostCache struct {
	bytes, misses int
}

// child returns the host's inode of that name in dir, or nil.
func (c *hostCache) child(dir *inode, name []byte) *inode {
	n, known := dir.children[string(name)]
	if known || dir.host == "" {
		return n
	}
	if n = statHost(path.Join(dir.host, string(name)), dir); n == nil {
		if c.misses == maxCachedMisses {
			return nil
		}
		c.misses++
	}
	if dir.children == nil {
		dir.children = map[string]*inode{}
	}
	dir.children[string(name)] = n
	return n
}

// statHost makes the inode for a host path, or returns nil if the guest is not to see anything there.
func statHost(hostPath string, parent *inode) *inode {
	var st unix.Stat_t
	if unix.Lstat(hostPath, &st) != nil {
		return nil
	}
	n := &inode{
		// The host's access time is left out: our own reads change it.
		mutable: mutable{
			mode: st.Mode, uid: st.Uid, gid: st.Gid, links: max(st.Nlink, 1), atime: st.Mtim, mtime: st.Mtim,
			parent: parent, name: path.Base(hostPath), store: onHost, size: st.Size,
		},
		dev: st.Dev, ino: st.Ino, rdev: st.Rdev, hostFile: hostFile{host: hostPath},
	}
	if n.is(unix.S_IFLNK) {
		target, err := os.Readlink(hostPath)
		if err != nil {
			return nil
		}
		n.target = []byte(target)
	} else if parent != nil && n.dev != parent.dev && isKernelInterface(hostPath) {
		return nil
	}
	for _, access := range [...]uint32{unix.R_OK, unix.X_OK} {
		if n.mode&access == 0 && unix.Access(hostPath, access) == nil {
			n.granted |= access
		}
	}
	return n
}

// isKernelInterface reports whether a mount point shows the host kernel's state rather than stored files.
// Such mounts are found outside /proc and /sys too, in chroots and containers.
func isKernelInterface(hostPath string) bool {
	var st unix.Statfs_t
	if unix.Statfs(hostPath, &st) != nil {
		return true
	}
	switch st.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC,
		unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.BPF_FS_MAGIC, unix.DEVPTS_SUPER_MAGIC,
		unix.EFIVARFS_MAGIC, unix.PSTOREFS_MAGIC, unix.NSFS_MAGIC:
		return true
	}
	return false
}

// openHost opens a path that was a regular file or a directory when it was looked up.
// The flags keep the call harmless if something else has taken its place since.
func openHost(hostPath string) (*os.File, errno) {
	f, err := os.OpenFile(hostPath, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, hostErrno(err)
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		f.Close()
		return nil, unix.EACCES
	}
	return f, 0
}

func hostErrno(err error) errno {
	if number, ok := errors.AsType[errno](err); ok {
		return number
	}
	return unix.EIO
}

// checkOpen returns the error that the host gives for opening n.
func (h *hostFile) checkOpen() errno {
	if h.host == "" || h.opened {
		return 0
	}
	f, err := openHost(h.host)
	if err == 0 {
		h.opened = true
		f.Close()
	}
	return err
}

// list returns the names in a host directory.
func (h *hostFile) list() []string {
	if h.host == "" || h.names != nil {
		return h.names
	}
	if f, err := openHost(h.host); err == 0 {
		defer f.Close()
		h.names, _ = f.Readdirnames(0) // on an error, the names that could be read
	}
	return h.names
}

func (c *hostCache) read(n *inode, to []byte, offset int64) errno {
	for len(to) > 0 {
		start := offset - offset%chunkSize
		chunk, cached := n.chunks[start]
		if !cached {
			if c.bytes >= maxCachedBytes {
				return readHost(n.host, to, offset)
			}
			chunk = make([]byte, min(chunkSize, n.size-start))
			if err := readHost(n.host, chunk, start); err != 0 {
				return err
			}
			if n.chunks == nil {
				n.chunks = map[int64][]byte{}
			}
			n.chunks[start] = chunk
			c.bytes += len(chunk)
		}
		done := copy(to, chunk[offset-start:])
		to, offset = to[done:], offset+int64(done)
	}
	return 0
}

func readHost(hostPath string, to []byte, offset int64) errno {
	f, errno := openHost(hostPath)
	if errno != 0 {
		return errno
	}
	defer f.Close()
	if _, err := f.ReadAt(to, offset); err != nil {
		return hostErrno(err)
	}
	return 0
}
