//go:build unix

package spark

import (
	"os/exec"
	"syscall"
)

// detach keeps the terminal's interrupt from a process, which must live until its tasks are cancelled.
func detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// kill ends a detached process and its children.
func kill(cmd *exec.Cmd) { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
