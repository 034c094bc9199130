//go:build !linux

package local

import (
	"context"
	"errors"
	"os/exec"

	"termgate/targets"
)

// Landlock returns the kernel's Landlock version, or why it has none.
func Landlock() (abi int, err error) { return 0, errors.New("only Linux has Landlock") }

func (*Target) confine(context.Context, *exec.Cmd, *targets.Process, targets.Confinement) error {
	return nil
}

func enterConfinement() {}
