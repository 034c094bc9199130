//go:build !linux

package local

import "os/exec"

// RelaxTimers does nothing here.
func RelaxTimers() {}

func start(cmd *exec.Cmd) error { return cmd.Start() }
