// Package local is the target for this machine.
package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"os/user"
	"strconv"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"termgate/targets"
)

// Options configure the target.
type Options struct {
	Env      []string // all that commands inherit
	Home     string   // hidden from confined shells
	StateDir string   // hidden too, but for their private TMPDIR in it
}

// Target is this machine, as the account that termgate runs under.
type Target struct {
	options Options

	mu      sync.Mutex
	tempDir string // for confined shells; made on first use
}

// New returns the target. [Init] must have been called.
func New(options Options) *Target { return &Target{options: options} }

// Init must come first in main. In a process that termgate started in order to
// confine a shell, it becomes that shell and does not return.
func Init() {
	enterConfinement()
	// A signal that we were started to ignore, as by nohup, would be ignored by
	// every command. One that we handle is reset when a command starts.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
}

// User implements [targets.Target].
func (t *Target) User() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return strconv.Itoa(os.Getuid()) // as in a container that has no passwd entry
}

// Start implements [targets.Target].
func (t *Target) Start(ctx context.Context, launch targets.Launch) (*targets.Process, error) {
	cmd := exec.Command("/bin/sh")
	if launch.Script != "" {
		cmd.Args = append(cmd.Args, launch.Script)
	}
	cmd.Dir = "/"
	cmd.Env = append([]string{}, t.options.Env...) // never nil, which would mean all of ours
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: launch.Terminal != nil}

	var process targets.Process
	var ours, theirs files
	defer func() { theirs.close() }()
	var err error
	if launch.Terminal != nil {
		ours, theirs, err = connectTerminal(cmd, &process, *launch.Terminal)
	} else {
		ours, theirs, err = connectPipes(cmd, &process)
	}
	if err == nil && launch.Confine != nil {
		err = t.confine(ctx, cmd, &process, *launch.Confine)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		ours.close()
		return nil, fmt.Errorf("starting a local shell: %w", err)
	}
	go func() { _ = cmd.Wait() }() // only reaps it: the shell reports statuses itself
	process.Close = ours.close
	process.Abort = func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // it may have ended
	return &process, nil
}

type files []*os.File

func (list files) close() {
	for _, f := range list {
		_ = f.Close() // a pipe or pty has nothing to flush
	}
}

func connectPipes(cmd *exec.Cmd, process *targets.Process) (ours, theirs files, err error) {
	for fd := range 3 {
		r, w, err := os.Pipe()
		if err != nil {
			return ours, theirs, err
		}
		if fd == 0 {
			r, w = w, r
		}
		ours, theirs = append(ours, r), append(theirs, w)
	}
	process.Stdin, process.Stdout, process.Stderr = ours[0], ours[1], ours[2]
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]
	return ours, theirs, nil
}

func connectTerminal(cmd *exec.Cmd, process *targets.Process, size targets.Size) (ours, theirs files, err error) {
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	theirs = files{tty}
	if err := pty.Setsize(blocking, &pty.Winsize{Cols: uint16(size.Columns), Rows: uint16(size.Rows)}); err != nil {
		return nil, theirs, err
	}
	// Closing a blocking file would not wake its reader.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, theirs, err
	}
	err = unix.SetNonblock(fd, true)
	master := os.NewFile(uintptr(fd), blocking.Name())
	process.Stdin, process.Stdout = master, master
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	return files{master}, theirs, err
}

// Close implements [targets.Target].
func (t *Target) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return os.RemoveAll(t.tempDir)
}
