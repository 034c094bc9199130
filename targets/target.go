// Package targets defines the places where commands run. A target only starts
// a shell and reaches files; sessions, limits and cancelling are written once,
// above it, in package shell.
package targets

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// A Target is one account on one machine. It is safe for concurrent use. A
// target that loses its connection makes a new one on the next call.
type Target interface {
	// Start starts /bin/sh as the leader of a new process session. An error
	// means that no shell was given anything to run, so a retry is safe. ctx
	// bounds the start alone, not the life of the process.
	Start(ctx context.Context, launch Launch) (*Process, error)
	// Files returns the target's file system, as seen by its account. If root
	// is not empty, the caller will name only paths below it, and a target that
	// can enforce that does.
	Files(ctx context.Context, root string) (Files, error)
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

// Files is a target's file system. Paths are absolute. Errors match
// [fs.ErrNotExist] and [fs.ErrPermission] where those are the cause.
type Files interface {
	// Open opens a file for reading.
	Open(path string) (io.ReadCloser, error)
	// Create makes a new, empty file, and fails if the path exists. The file is
	// private to the account before anything can be written to it.
	Create(path string) (File, error)
	// Lstat describes a path without following a last symbolic link.
	Lstat(path string) (Info, error)
	// ReadDir describes a directory's entries as Lstat would, in any order.
	ReadDir(path string) ([]Info, error)
	Readlink(path string) (string, error)
	MkdirAll(path string) error
	// Rename replaces to with from in one step.
	Rename(from, to string) error
	Remove(path string) error
	// Close releases this view; open files must be closed first.
	Close() error
}

// A File is a file that is being written.
type File interface {
	io.WriteCloser
	Chmod(mode fs.FileMode) error
	Chown(uid, gid int) error
	// Sync flushes the file to disk, where the target offers that.
	Sync() error
}

// Info describes a file and its owner.
type Info struct {
	fs.FileInfo
	UID, GID int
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
