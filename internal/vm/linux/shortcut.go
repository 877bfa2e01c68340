package linux

import "golang.org/x/sys/unix"

// The caller may carry out two kinds of call itself, while nothing else could happen during them.

func (k *Kernel) isQuiet() bool {
	return len(k.processes) == 1 && len(k.threads) <= 1 && len(k.timers) == 0 && len(k.pending) == 0
}

// Discarded returns a bit for each of the standard outputs to which a write would now only check its buffer, and take time.
func (k *Kernel) Discarded() (descriptors uint64) {
	if !k.isQuiet() {
		return 0
	}
	for fd := unix.Stdout; fd <= unix.Stderr; fd++ {
		if f := k.usableFile(fd); f != nil && f.writable() {
			if d := f.node.device; d == stdoutDevice && k.stdout == nil || d == stderrDevice && k.stderr == nil {
				descriptors |= 1 << fd
			}
		}
	}
	return descriptors
}

// NoteDiscarded moves the clock on for such writes.
func (k *Kernel) NoteDiscarded(writes uint64) { k.clock += writes * tick }

// Unread returns the rest of the input, if reads of a descriptor would now only copy it, and take time.
func (k *Kernel) Unread(fd int) []byte {
	f := k.usableFile(fd)
	if f == nil || !f.readable() || f.node != k.fs.input || f.node.store != inInput || !k.looked || !k.isQuiet() {
		return nil
	}
	return k.input[min(f.offset, int64(len(k.input))):]
}

// NoteByteReads moves the descriptor and the clock on for n such reads of one byte, and returns the new offset.
func (k *Kernel) NoteByteReads(fd, n int) int64 {
	f := k.usableFile(fd)
	f.offset += int64(n)
	k.clock += uint64(n) * tick
	return f.offset
}
