package fuzz

import "symfuzz/internal/technique"

// Deferral is vm.Config.DeferSnapshot. It can change what is found, since what a harness does before it needs its input is then no coverage.
var Deferral = technique.New("deferred-snapshot")
