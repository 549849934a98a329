//go:build unix

package chart

import (
	"syscall"
	"time"
)

func processCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // It fails only for wrong arguments.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
