// Package targets defines the places where commands run. A target only starts
// a shell; sessions, files, limits and cancelling are written once,
// above it, in package shell.
package targets

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrLogin is matched by the error of a target that was reached, and did not let
// the account in. Trying again soon does not help.
var ErrLogin = errors.New("the login failed")

// A Target is one account on one machine. It is safe for concurrent use. A
// target that loses its connection makes a new one on the next call.
type Target interface {
	// Start starts /bin/sh as the leader of a new process session. An error
	// means that no shell was given anything to run, so a retry is safe. ctx
	// bounds the start alone, not the life of the process.
	Start(ctx context.Context, launch Launch) (*Process, error)
	// User is the name of the account.
	User() string
	// Close drops the target's connections.
	Close() error
}

// A Launch says how to start a shell. The zero value is a shell that reads its
// commands from standard input, on pipes.
type Launch struct {
	// Script is a file on the target for the shell to run. Its path is absolute
	// and holds only letters, digits and "/._+-", so that any login shell passes
	// it on as it is.
	Script string
	// Terminal, if set, gives the shell a pty of that size in place of pipes.
	Terminal *Size
	// Confine, if set, asks the kernel to hold the shell to reading. A target
	// that cannot do so starts the shell anyway; see [Process.Confinement].
	Confine *Confinement
}

// Size is the size of a terminal, in cells.
type Size struct{ Columns, Rows int }

// TerminalType is the TERM of every pty.
const TerminalType = "xterm-256color"

// A Confinement lists what a read-only shell may still do.
type Confinement struct {
	Workspace string // readable even if it lies in the home directory
	Network   bool   // TCP stays open
	Path      string // the PATH whose programs may be run, if it is not the target's own
}

// A Process is a started shell. Its streams end when every process that
// holds them has gone, when the connection is lost, or on Close.
type Process struct {
	Stdin  io.WriteCloser // on a terminal, its keyboard
	Stdout io.Reader
	Stderr io.Reader // nil on a terminal
	// HostKey is the fingerprint of the machine that it runs on, or empty for this one.
	HostKey string
	// Confinement names what the kernel enforces on the process, or is empty.
	Confinement string
	// Outdated is set on a confined process. It reports whether files that the
	// process should be able to read have been replaced, so that only a new one can.
	Outdated func(context.Context) bool
	// ConnectTimeout is how long the account's login may take to reach the shell.
	// Zero leaves that to the caller.
	ConnectTimeout time.Duration
	// Abort kills the process and its group, as far as the target can. It is for
	// a process that turns out not to be a shell.
	Abort func()
	// Close releases the streams and unblocks their readers and writers at once,
	// even on a dead link. It signals nothing, and may be called again.
	Close func()
}

// An Address says how to reach an SSH host. Fields that are not set come from
// the user's ssh config.
type Address struct {
	// Host is an ssh config alias, a host name or an IP address.
	Host string
	// Direct means that Host is the address itself and needs no ssh config.
	Direct       bool
	Port         int
	User         string
	IdentityFile string
}
