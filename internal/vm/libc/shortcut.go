package libc

import "symfuzz/internal/vm/mem"

// Shortcuts holds, by function, the routines in shortcut_amd64.h. They follow jit.Replacement's convention.
var Shortcuts = func() map[string]uint64 {
	var r routines
	findRoutines(&r)
	return r.byName()
}()

// ASanShortcuts holds the forms of those that also heed AddressSanitizer's shadow. ASanChecks has
// routines that only test an address in both shadows, by the size of the access. With 0, that is the second argument.
var ASanShortcuts, ASanChecks = func() (map[string]uint64, map[uint64]uint64) {
	var r routines
	var c checks
	findASanRoutines(&r, &c)
	return r.byName(), map[uint64]uint64{1: c.of1, 2: c.of2, 4: c.of4, 8: c.of8, 16: c.of16, 0: c.ofN}
}()

type routines struct {
	memcpy, memmove, mempcpy, memset, memcmp, memchr, strlen, strnlen, strchr, strchrnul, strcmp, strncmp, strcpy, stpcpy, strcat uint64
}

type checks struct{ of1, of2, of4, of8, of16, ofN uint64 }

func (r routines) byName() map[string]uint64 {
	return map[string]uint64{
		"memcpy": r.memcpy, "memmove": r.memmove, "mempcpy": r.mempcpy, "memset": r.memset,
		"memcmp": r.memcmp, "memchr": r.memchr, "strlen": r.strlen, "strnlen": r.strnlen,
		"strchr": r.strchr, "strchrnul": r.strchrnul, "strcmp": r.strcmp, "strncmp": r.strncmp,
		"strcpy": r.strcpy, "stpcpy": r.stpcpy, "strcat": r.strcat,
	}
}

//go:noescape
func findRoutines(r *routines)

//go:noescape
func findASanRoutines(r *routines, c *checks)

// Constants for the assembly.
//
//nolint:unused
const (
	// shortcutSize is where the work outweighs an exit to Go. It also keeps a routine within the gap after the guest.
	shortcutSize = 2048
	shadowOffset = mem.ShadowOffset
	asanOffset   = mem.ASanOffset
	guestLimit   = mem.Limit
)
