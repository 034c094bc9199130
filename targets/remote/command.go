package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// helperCommand prepares a program that the ssh config calls for. It has no
// terminal, so it fails where it would prompt, and ctx ends its children too.
func helperCommand(ctx context.Context, o Options, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "HOME="+o.Home, "SSH_AUTH_SOCK="+o.AgentSocket)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 250 * time.Millisecond
	return cmd
}

// A proxy is a running ProxyCommand, whose input and output carry a connection.
type proxy struct {
	io.Reader
	io.Writer
	stop   func()
	stderr prefixBuffer
}

func startProxy(r *route, o Options) (*proxy, error) {
	o.AgentSocket = r.proxyAgentSocket
	ctx, cancel := context.WithCancel(context.Background())
	cmd := helperCommand(ctx, o, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", "exec "+r.proxyCommand)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	p := &proxy{Reader: stdout, Writer: stdin}
	cmd.Stderr = &p.stderr
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		cancel()
		return nil, err
	}
	p.stop = sync.OnceFunc(func() {
		stdin.Close()
		stdout.Close()
		cancel()
		_ = cmd.Wait() // it was told to end
	})
	return p, nil
}

// Close ends the command.
func (p *proxy) Close() error {
	p.stop()
	return nil
}

// stopAndReadStderr ends the command and returns the beginning of its standard error.
func (p *proxy) stopAndReadStderr() string {
	p.stop()
	return string(p.stderr)
}

// A prefixBuffer keeps the beginning of what is written to it.
type prefixBuffer []byte

func (b *prefixBuffer) Write(p []byte) (int, error) {
	const limit = 1024
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}
