package demohost

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

// killDelay is how long a command has to clean up after the host has closed.
const killDelay = 3 * time.Second

// A session is one channel, which runs one command (RFC 4254, section 6).
type session struct {
	host     *Host
	channel  ssh.Channel
	terminal *terminal
	// streams is set once a command runs.
	streams *streams
	started bool
}

// A terminal is the payload of a pty-req.
type terminal struct {
	Type                         string
	Columns, Rows, Width, Height uint32
	Modes                        string
}

func (s *session) serve(ctx context.Context, requests <-chan *ssh.Request) {
	for request := range requests {
		work, ok := s.handle(ctx, request)
		_ = request.Reply(ok, nil) // fails only with the channel
		if work != nil {
			s.started = true
			s.host.workers.Go(func() {
				defer s.channel.Close()
				work()
			})
		}
	}
	// Like sshd, this signals nothing: the command only loses its streams.
	if s.streams != nil {
		s.streams.close()
	}
}

// handle grants or refuses a request. The work that it returns must follow the
// reply, which a quick command's close could otherwise overtake.
func (s *session) handle(ctx context.Context, request *ssh.Request) (work func(), ok bool) {
	if s.started {
		return nil, false
	}
	if request.Type == "pty-req" {
		s.terminal = new(terminal)
		err := ssh.Unmarshal(request.Payload, s.terminal)
		return nil, err == nil
	}
	var argument struct{ Text string }
	if err := ssh.Unmarshal(request.Payload, &argument); err != nil || request.Type != "exec" {
		return nil, false
	}
	work, err := s.start(ctx, argument.Text)
	return work, err == nil
}

// start starts a command, and returns the work of relaying its streams.
func (s *session) start(ctx context.Context, command string) (relay func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir = s.host.Home
	cmd.Env = []string{"HOME=" + s.host.Home, "SHELL=/bin/sh", "PATH=" + os.Getenv("PATH"), "USER=" + os.Getenv("USER")}
	if s.terminal != nil {
		s.streams, err = startOnTerminal(cmd, s.terminal)
	} else {
		s.streams, err = startOnPipes(cmd)
	}
	if err != nil {
		return nil, err
	}

	exited := make(chan struct{})
	s.host.workers.Go(func() {
		select {
		case <-exited:
			return
		case <-ctx.Done():
		}
		select {
		case <-exited:
		case <-time.After(killDelay):
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
		}
	})
	return func() {
		// A copy fails when either side has gone, which the other side sees.
		s.host.workers.Go(func() {
			_, _ = io.Copy(s.streams.input, s.channel)
			if s.terminal == nil {
				s.streams.input.Close()
			}
		})
		var outputs sync.WaitGroup
		outputs.Go(func() { _, _ = io.Copy(s.channel, s.streams.output) })
		if s.streams.errors != nil {
			outputs.Go(func() { _, _ = io.Copy(s.channel.Stderr(), s.streams.errors) })
		}
		_ = cmd.Wait() // the status is sent below
		close(exited)
		outputs.Wait()
		status := cmd.ProcessState.ExitCode()
		if status < 0 {
			status = 255 // as ssh reports a signal
		}
		_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	}, nil
}
