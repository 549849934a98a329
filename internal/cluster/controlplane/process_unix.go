//go:build unix

package controlplane

import "syscall"

// ownProcessGroup keeps a terminal's Ctrl-C from reaching a server before its client.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
