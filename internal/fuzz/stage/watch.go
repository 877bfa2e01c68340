package stage

import (
	"symfuzz/internal/errkind"
	"symfuzz/internal/program"
	"symfuzz/internal/target"
	"symfuzz/internal/technique"
	"symfuzz/internal/vm"
)

// watch has the Fast machine pick out, for a deep run, the mutants that take an access at a target to a new place at a variable's edge.
var watch = technique.New("watch")

// Accesses returns the computed accesses of the targets whose error may be an overflow.
func Accesses(targets []target.Target) (all []program.Location) {
	for i := range targets {
		if targets[i].Kind.Admits(string(vm.HeapBufferOverflow), 0) || targets[i].Kind.ConcernsVariable() {
			all = append(all, indirectAccesses(targets[i].LastSite())...)
		}
	}
	return all
}

// Watched returns the instructions for vm.Config.Watched: those of the targets whose error may be an overflow of a variable.
func Watched(targets []target.Target, disabled technique.Set) (all []program.Location) {
	for i := range targets {
		if kind := targets[i].Kind; disabled&(watch|deep) == 0 && (kind == errkind.Any || kind == errkind.BadAccess || kind.ConcernsVariable()) {
			all = append(all, indirectAccesses(targets[i].LastSite())...)
		}
	}
	return all
}
