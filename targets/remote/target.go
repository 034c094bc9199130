package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"termgate/targets"
)

var (
	errRefused = errors.New("the server refused")
	errLost    = errors.New("the connection was lost")
)

const startShell = "exec /bin/sh"

// A target is one account on one SSH host.
type target struct {
	user string
	pool *pool
}

func newTarget(r *route, p *pool) *target {
	return &target{user: r.user, pool: p}
}

func (t *target) User() string { return t.user }

func (t *target) Close() error {
	t.pool.close()
	return nil
}

// Start takes two round trips on an open link, and one more for a terminal.
func (t *target) Start(ctx context.Context, launch targets.Launch) (*targets.Process, error) {
	if launch.Script != "" && !isPlainPath(launch.Script) {
		return nil, fmt.Errorf("the script path %q is not absolute, or holds characters that a login shell could change", launch.Script)
	}
	generation := t.pool.generation.Load()
	p, err := t.start(ctx, launch)
	if errors.Is(err, errLost) && generation == t.pool.generation.Load() {
		return t.start(ctx, launch) // the link died under the request
	}
	return p, err
}

func (t *target) start(ctx context.Context, launch targets.Launch) (*targets.Process, error) {
	c, err := t.pool.open(ctx, sessionChannel, nil, t.pool.timeout)
	if err != nil {
		return nil, err
	}
	s := newStream(c)
	p := &targets.Process{Stdin: input{s, c.link}, Stdout: s.Reader, HostKey: c.link.hostKey, ConnectTimeout: t.pool.timeout, Close: func() { s.Close() }}
	p.Abort = func() { _, _ = c.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{"KILL"})) } // a server may ignore it
	ctx, cancel := context.WithTimeoutCause(ctx, t.pool.timeout, timeoutError(t.pool.timeout))
	defer cancel()

	if launch.Terminal == nil {
		p.Stderr = s.readUntilClosed(c.Stderr())
	} else if err := c.request(ctx, "pty-req", terminalRequest(*launch.Terminal)); err != nil {
		s.Close()
		return nil, fmt.Errorf("opening %s for a terminal (see PermitTTY): %w", t.pool.name, err)
	}

	if err := c.execute(ctx, shellCommand(launch, string(c.link.client.ServerVersion()))); err != nil {
		s.Close()
		// Without an answer, a script may be running. An error would promise
		// that it is not, so the caller gets a process that is already lost.
		if launch.Script == "" || errors.Is(err, errRefused) {
			return nil, fmt.Errorf("starting a shell on %s: %w", t.pool.name, err)
		}
	}
	return p, nil
}

// shellCommand is what the login shell is asked to run. Every login shell, fish
// and csh included, reads these words alike.
func shellCommand(launch targets.Launch, serverVersion string) string {
	if launch.Terminal != nil || strings.Contains(serverVersion, "OpenSSH") {
		return strings.TrimSpace(startShell + " " + launch.Script)
	}
	// Dropbear leaves commands without a terminal in the process session of their
	// connection. setsid would fork in a process that leads a group already.
	shell := `"$0" ` + launch.Script
	return `exec /bin/sh -c 'kill -0 -$$ 2>/dev/null || { command -v setsid >/dev/null && exec setsid ` + shell + `; }; exec ` + shell + `'`
}

// execute runs a command on the channel, with the config's SetEnv variables.
func (c channel) execute(ctx context.Context, command string) error {
	_, err := await(ctx, func() (struct{}, error) {
		for _, variable := range c.link.env {
			name, value, _ := strings.Cut(variable, "=")
			_, _ = c.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{name, value})) // the next request fails too
		}
		return struct{}{}, c.request(ctx, "exec", struct{ Command string }{command})
	})
	return err
}

// request sends a channel request and waits for its answer.
func (c channel) request(ctx context.Context, name string, payload any) error {
	granted, err := await(ctx, func() (bool, error) { return c.SendRequest(name, true, ssh.Marshal(payload)) })
	switch {
	case err != nil && ctx.Err() != nil:
		return err
	case err != nil:
		return errLost
	case !granted:
		return errRefused
	}
	return nil
}

// A ptyRequest is laid out in RFC 4254, section 6.2.
type ptyRequest struct {
	Type                         string
	Columns, Rows, Width, Height uint32
	Modes                        []byte
}

func terminalRequest(size targets.Size) ptyRequest {
	// IUTF8 makes a backspace erase a whole character.
	modes := []byte{ssh.IUTF8, 0, 0, 0, 1, 0}
	return ptyRequest{Type: targets.TerminalType, Columns: uint32(size.Columns), Rows: uint32(size.Rows), Modes: modes}
}

func isPlainPath(path string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-"
	return strings.HasPrefix(path, "/") && strings.Trim(path, plain) == ""
}
