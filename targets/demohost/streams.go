package demohost

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// streams are the server's ends of a command's input and output.
type streams struct {
	input, output *os.File
	errors        *os.File // nil on a terminal
}

func (s *streams) close() { closeAll(s.input, s.output, s.errors) }

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close() // harmless on nil, and a second time
	}
}

// startOnPipes starts cmd as the leader of a process session. The pipes are not
// those of package exec, which would close them when the leader ends.
func startOnPipes(cmd *exec.Cmd) (s *streams, err error) {
	s = &streams{}
	var stdin, stdout, stderr *os.File
	defer func() { closeAll(stdin, stdout, stderr) }()
	stdin, s.input, err = os.Pipe()
	if err == nil {
		s.output, stdout, err = os.Pipe()
	}
	if err == nil {
		s.errors, stderr, err = os.Pipe()
	}
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		err = cmd.Start()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// startOnTerminal starts cmd as the leader of a process session on a new pty.
func startOnTerminal(cmd *exec.Cmd, t *terminal) (*streams, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer closeAll(master, slave)
	if err := pty.Setsize(master, &pty.Winsize{Cols: uint16(t.Columns), Rows: uint16(t.Rows)}); err != nil {
		return nil, err
	}
	// Closing a file interrupts its reader only if it was non-blocking when it was made.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), master.Name())
	if err == nil {
		cmd.Env = append(cmd.Env, "TERM="+t.Type)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		err = cmd.Start()
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &streams{input: file, output: file}, nil
}
