package vm

// Checks is a set of the checks that are off unless they are asked for.
type Checks uint8

// The optional checks.
const (
	CheckLeaks Checks = 1 << iota
	CheckUninitialized
	CheckHangs
	CheckMemory
)
