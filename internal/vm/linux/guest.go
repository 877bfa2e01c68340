package linux

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"symfuzz/internal/vm/mem"
)

// bytesOf views a value as its bytes. It is sound for types that hold no pointers, and it gives the
// guest's layout because guest and host are both x86-64 Linux.
func bytesOf[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

// copyIn reads a value without pointers from guest memory.
func copyIn[T any](k *Kernel, addr uint64) (v T, err errno) {
	to := bytesOf(&v)
	from, ok := k.space.Readable(addr, uint64(len(to)))
	if !ok {
		return v, unix.EFAULT
	}
	copy(to, from)
	return v, 0
}

// copyOut writes a value without pointers to guest memory.
func copyOut[T any](k *Kernel, addr uint64, v T) errno {
	return k.putBytes(addr, bytesOf(&v))
}

// copyOutOptional is copyOut for a pointer that may be null.
func copyOutOptional[T any](k *Kernel, addr uint64, v T) errno {
	if addr == 0 {
		return 0
	}
	return copyOut(k, addr, v)
}

func (k *Kernel) putBytes(addr uint64, data []byte) errno {
	if len(data) == 0 {
		return 0
	}
	to, ok := k.space.Writable(addr, uint64(len(data)))
	if !ok {
		return unix.EFAULT
	}
	copy(to, data)
	return 0
}

// pathAt returns a view of the path at addr.
func (k *Kernel) pathAt(addr uint64) ([]byte, errno) {
	path, ok := k.space.CString(addr, unix.PathMax)
	if ok && len(path) < unix.PathMax {
		return path, 0
	}
	if _, ok := k.space.Readable(addr, unix.PathMax); ok {
		return nil, unix.ENAMETOOLONG
	}
	return nil, unix.EFAULT
}

// A span is a buffer in guest memory. It has the layout of struct iovec.
type span struct{ addr, size uint64 }

// view returns as much of a buffer as the guest may access, since Linux moves data up to the first bad page.
func (k *Kernel) view(s span, write bool) []byte {
	access, need := (*mem.Space).Readable, mem.Read|mem.Write|mem.Exec
	if write {
		access, need = (*mem.Space).Writable, mem.Write
	}
	if data, ok := access(k.space, s.addr, s.size); ok {
		return data
	}
	var size uint64
	for s.addr < mem.Limit && size < s.size {
		if perm, _ := k.space.Perm(s.addr + size); perm&need == 0 {
			break
		}
		size = min(s.size, mem.PageDown(s.addr+size)+mem.PageSize-s.addr)
	}
	data, _ := access(k.space, s.addr, size)
	return data
}
