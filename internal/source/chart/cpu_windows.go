package chart

import (
	"syscall"
	"time"
)

func processCPU() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	// Neither call fails for the process itself.
	self, _ := syscall.GetCurrentProcess()
	_ = syscall.GetProcessTimes(self, &created, &exited, &kernel, &user)
	span := func(t syscall.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
	}
	return span(kernel) + span(user)
}
