//go:build !linux

package local

import (
	"errors"
	"os/exec"

	"termgate/targets"
)

// Landlock returns the kernel's Landlock version, or why it has none.
func Landlock() (abi int, err error) { return 0, errors.New("only Linux has Landlock") }

func (*Target) confine(*exec.Cmd, targets.Confinement) (string, error) { return "", nil }

func enterConfinement() {}
