//go:build !unix

package verify

import "syscall"

func ownProcessGroup() *syscall.SysProcAttr { return nil }
