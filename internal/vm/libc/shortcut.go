package libc

import "symfuzz/internal/vm/mem"

// Shortcuts holds, by function, the routines in shortcut_amd64.s. They follow jit.Replacement's convention.
var Shortcuts = func() map[string]uint64 {
	var r routines
	findRoutines(&r)
	return map[string]uint64{
		"memcpy": r.memcpy, "memmove": r.memmove, "mempcpy": r.mempcpy, "memset": r.memset,
		"memcmp": r.memcmp, "memchr": r.memchr, "strlen": r.strlen, "strnlen": r.strnlen,
		"strchr": r.strchr, "strchrnul": r.strchrnul, "strcmp": r.strcmp, "strncmp": r.strncmp,
		"strcpy": r.strcpy, "stpcpy": r.stpcpy, "strcat": r.strcat,
	}
}()

type routines struct {
	memcpy, memmove, mempcpy, memset, memcmp, memchr, strlen, strnlen, strchr, strchrnul, strcmp, strncmp, strcpy, stpcpy, strcat uint64
}

//go:noescape
func findRoutines(r *routines)

// Constants for the assembly.
//
//nolint:unused
const (
	// shortcutSize is where the work outweighs an exit to Go. It also keeps a routine within the gap after the guest.
	shortcutSize = 2048
	shadowOffset = mem.ShadowOffset
	guestLimit   = mem.Limit
)
