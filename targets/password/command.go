// Package password gets passwords from the operator's commands, and keeps a wrong
// one from locking an account.
package password

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// ErrNotSet means that a host has no command for the password that it wants.
var ErrNotSet = errors.New("no password command is set")

// Timeout leaves a person the time to unlock a password manager.
const Timeout = 30 * time.Second

// maxLength is the longest password that sudo reads.
const maxLength = 1023

// A Command prints a password as its first line.
type Command struct {
	// Setting names it in errors. Its Line may hold the password, and is never shown.
	Setting, Line string
	Host, User    string
}

// Run runs the command on this machine. No error holds any of its output.
func (c Command) Run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("it did not end within %v", Timeout))
	defer cancel()
	var out firstLine
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.Line)
	cmd.Dir = "/" // and not the workspace, which agents can write
	cmd.Env = append(os.Environ(), "TARGET_HOST="+c.Host, "TARGET_USER="+c.User)
	cmd.Stdout = &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 250 * time.Millisecond // an agent that it starts may keep its output open

	err := cmd.Run()
	line, _, _ := bytes.Cut(out, []byte{'\n'})
	line = bytes.TrimSuffix(bytes.TrimPrefix(line, []byte("\ufeff")), []byte{'\r'})
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
	case len(line) == 0:
		err = errors.New("its first line is empty")
	case len(line) > maxLength || bytes.ContainsAny(line, "\x00\r"):
		err = fmt.Errorf("its first line is over %d bytes, or is not text", maxLength)
	default:
		return string(line), nil
	}
	return "", fmt.Errorf("the %s of %s gave no password (%w): the operator should try it by hand; it has no terminal here", c.Setting, c.Host, err)
}

// firstLine keeps enough of an output to hold its first line.
type firstLine []byte

func (l *firstLine) Write(p []byte) (int, error) {
	*l = append(*l, p[:min(len(p), 2*maxLength-len(*l))]...)
	return len(p), nil
}
