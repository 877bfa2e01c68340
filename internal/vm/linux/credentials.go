package linux

import (
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const unchangedID = math.MaxUint32 // in place of a user or group id

// credentials start as those of the user who runs SymFuzz, so that the guest's files look as they do natively.
// The host is always read as that user.
type credentials struct {
	uid, gid ids
	groups   []uint32 // never changed in place
}

// ids has a process's three ids of one kind.
type ids struct{ real, effective, saved uint32 }

func sameIDs(id uint32) ids { return ids{id, id, id} }

func hostCredentials() credentials {
	c := credentials{uid: sameIDs(uint32(os.Geteuid())), gid: sameIDs(uint32(os.Getegid()))}
	groups, _ := os.Getgroups() // without them, only the primary group counts
	for _, gid := range groups {
		c.groups = append(c.groups, uint32(gid))
	}
	return c
}

func (c *credentials) isRoot() bool { return c.uid.effective == 0 }

func (c *credentials) inGroup(gid uint32) bool {
	return gid == c.gid.effective || slices.Contains(c.groups, gid)
}

// may reports whether n grants an access made of R_OK, W_OK and X_OK.
func (c *credentials) may(n *inode, access uint32) bool {
	granted := n.mode
	switch {
	case c.isRoot():
		return access&unix.X_OK == 0 || n.is(unix.S_IFDIR) || n.mode&0o111 != 0
	case n.uid == c.uid.effective:
		granted >>= 6
	case c.inGroup(n.gid):
		granted >>= 3
	}
	return access&^(granted|n.granted) == 0
}

// An idKind picks the user's ids or the group's.
type idKind func(*Kernel) *ids

func userIDs(k *Kernel) *ids  { return &k.user.uid }
func groupIDs(k *Kernel) *ids { return &k.user.gid }

func getReal(of idKind) handler {
	return func(k *Kernel, _ args) (uint64, errno) { return uint64(of(k).real), 0 }
}

func getEffective(of idKind) handler {
	return func(k *Kernel, _ args) (uint64, errno) { return uint64(of(k).effective), 0 }
}

func getAll(of idKind) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		for i, id := range [...]uint32{of(k).real, of(k).effective, of(k).saved} {
			if err := copyOut(k, a[i], id); err != 0 {
				return 0, err
			}
		}
		return 0, 0
	}
}

// setAll builds setresuid or setresgid.
func setAll(of idKind) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		old, next := *of(k), *of(k)
		for i, id := range [...]*uint32{&next.real, &next.effective, &next.saved} {
			switch want := uint32(a[i]); {
			case want == unchangedID:
			case k.user.isRoot(), want == old.real, want == old.effective, want == old.saved:
				*id = want
			default:
				return 0, k.lackPrivilege()
			}
		}
		*of(k) = next
		return 0, 0
	}
}

// lackPrivilege says why, unless the program has given up root's privileges itself.
func (k *Kernel) lackPrivilege() errno {
	if os.Geteuid() == 0 {
		return unix.EPERM
	}
	return k.refuse(unix.EPERM, "the program tried to become another user or group; run it with the option that keeps its privileges")
}

// setOne builds setuid or setgid.
func setOne(of idKind) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		if k.user.isRoot() {
			return setAll(of)(k, args{a[0], a[0], a[0]})
		}
		return setAll(of)(k, args{unchangedID, a[0], unchangedID})
	}
}

// setTwo builds setreuid or setregid.
func setTwo(of idKind) handler {
	return func(k *Kernel, a args) (uint64, errno) {
		oldReal := of(k).real
		_, err := setAll(of)(k, args{a[0], a[1], unchangedID})
		if err == 0 && (uint32(a[0]) != unchangedID || uint32(a[1]) != unchangedID && uint32(a[1]) != oldReal) {
			of(k).saved = of(k).effective
		}
		return 0, err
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

func (k *Kernel) sysSetgroups(a args) (uint64, errno) {
	const maxGroups = 65536
	switch {
	case !k.user.isRoot():
		return 0, k.lackPrivilege()
	case a[0] > maxGroups:
		return 0, unix.EINVAL
	}
	groups := make([]uint32, a[0])
	for i := range groups {
		var err errno
		if groups[i], err = copyIn[uint32](k, a[1]+4*uint64(i)); err != 0 {
			return 0, err
		}
	}
	k.user.groups = groups
	return 0, 0
}

// sysCapget gives root every capability, and others none.
func (k *Kernel) sysCapget(a args) (uint64, errno) {
	header, err := copyIn[unix.CapUserHeader](k, a[0])
	var data [2]unix.CapUserData
	if k.user.isRoot() {
		const high = 1<<(unix.CAP_LAST_CAP+1-32) - 1
		data = [2]unix.CapUserData{{Effective: math.MaxUint32, Permitted: math.MaxUint32}, {Effective: high, Permitted: high}}
	}
	switch {
	case err != 0:
		return 0, err
	case header.Version == unix.LINUX_CAPABILITY_VERSION_1:
		return 0, copyOutOptional(k, a[1], data[0])
	case header.Version == unix.LINUX_CAPABILITY_VERSION_2, header.Version == unix.LINUX_CAPABILITY_VERSION_3:
		return 0, copyOutOptional(k, a[1], data)
	}
	if err = copyOut(k, a[0], uint32(unix.LINUX_CAPABILITY_VERSION_3)); err == 0 && a[1] != 0 {
		err = unix.EINVAL
	}
	return 0, err
}

func (k *Kernel) chroot(dir *inode, _ args) errno {
	switch {
	case !dir.is(unix.S_IFDIR):
		return unix.ENOTDIR
	case !k.user.isRoot():
		return unix.EPERM
	}
	k.root = dir
	return 0
}
