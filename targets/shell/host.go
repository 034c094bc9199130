// Package shell keeps persistent shell sessions on a [targets.Target]. It is
// the same for this machine and for SSH hosts, and needs only a POSIX shell and
// the usual utilities on the other side.
//
// A session is a leader (scripts/leader.sh) and a living shell that is given
// each command as quoted data. Beside its sessions, a host has two helper
// shells: the keeper, which signals processes and outlives termgate for long
// enough to end them, and the scout, which resolves paths.
package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"termgate/targets"
)

// patience bounds each step that is ours and not a command's: starting a shell,
// listing processes, resolving paths.
const patience = 20 * time.Second

var errImpatient = fmt.Errorf("the target's shell did not answer within %v", patience)

// A Host runs sessions on one target.
type Host struct {
	target        targets.Target
	login         bool
	keeper, scout helper
}

// NewHost returns a host for target, which it will close. With login, sessions
// start with the environment of a login, and otherwise with the target's own.
func NewHost(target targets.Target, login bool) *Host {
	return &Host{
		target: target, login: login,
		keeper: helper{target: target, script: keeperScript, turn: make(chan struct{}, 1)},
		scout:  helper{target: target, script: scoutScript, turn: make(chan struct{}, 1)},
	}
}

// Target returns the host's target.
func (h *Host) Target() targets.Target { return h.target }

// Close ends the processes of all sessions, and closes the target.
func (h *Host) Close() error {
	h.scout.stop()
	h.keeper.stop()
	return h.target.Close()
}

// lead starts a leader, and returns once its shell can be sent commands.
// prelude is run first, and may report frames under the tag that it is given.
func lead(ctx context.Context, target targets.Target, confine *targets.Confinement, prelude func(tag string) string) (l *link, pid int, frames []frame, err error) {
	process, err := target.Start(ctx, targets.Launch{Confine: confine})
	if err != nil {
		return nil, 0, nil, err
	}
	l = newLink(process, nil)
	x := newExchange(nil, nil)
	// The last line is read whole before any of it runs, so nothing that is meant
	// for the living shell can end up in the leader's buffer.
	script := framesScript() + leaderScript() + prelude(x.end) + "__tg_lead " + x.end + " " + l.exitTag + "\n"
	if err := l.call(ctx, x, script); err != nil {
		return nil, 0, nil, fmt.Errorf("starting a shell: %w; check that the account can run /bin/sh, and that its profile ends", err)
	}
	text, _ := find(x.frames, kindEnd)
	pid, err = parsePID(text)
	if err != nil {
		l.close()
	}
	return l, pid, x.frames, err
}

// parsePID refuses the numbers to which kill gives a wider meaning.
func parsePID(text string) (int, error) {
	pid, err := strconv.Atoi(text)
	if err != nil || pid <= 1 {
		return 0, fmt.Errorf("the shell reported %q as its process id", text)
	}
	return pid, nil
}

// A helper is a shell of our own, started when it is first needed and again
// after it is lost. It serves one request at a time.
type helper struct {
	target targets.Target
	script func() string
	turn   chan struct{}

	mu      sync.Mutex
	link    *link
	stopped bool
}

// systemPath comes first for helpers, which are never confined, so that they do
// not run a program that someone left in the workspace.
const systemPath = "/usr/bin:/bin:/usr/sbin:/sbin"

// current returns the helper's shell if it has a live one.
func (h *helper) current() *link {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.link == nil || closed(h.link.gone) || h.link.hasExited() {
		return nil
	}
	return h.link
}

// ask runs script in the helper, and returns its output and the shell that ran it.
func (h *helper) ask(ctx context.Context, script string) ([]byte, *link, error) {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
	// A caller that gives up must not cost the others their helper.
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), patience, errImpatient)
	defer cancel()

	l, setup := h.current(), ""
	if l == nil {
		var err error
		if l, err = h.start(ctx); err != nil {
			return nil, nil, err
		}
		setup = "PATH=" + systemPath + ":$PATH\n" + h.script()
	}
	var out bytes.Buffer
	x := newExchange(&out, io.Discard)
	script = fmt.Sprintf("%sprintf '\\036%sB\\n'\n%s\nprintf '\\036%s.\\n' >&7; printf '\\036%[4]s.\\n'\n", setup, x.begin, script, x.end)
	if err := l.call(ctx, x, script); err != nil {
		return nil, nil, err
	}
	return out.Bytes(), l, nil
}

func (h *helper) start(ctx context.Context) (*link, error) {
	h.mu.Lock()
	old, stopped := h.link, h.stopped
	h.mu.Unlock()
	if stopped {
		return nil, errors.New("termgate is shutting down")
	}
	if old != nil {
		old.close()
	}
	l, _, _, err := lead(ctx, h.target, nil, func(string) string { return "" })
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.link = l
	return l, nil
}

// stop ends the helper's input, and gives it time to do what it does then.
func (h *helper) stop() {
	h.turn <- struct{}{}
	defer func() { <-h.turn }()
	h.mu.Lock()
	l := h.link
	h.stopped = true
	h.mu.Unlock()
	if l == nil {
		return
	}
	defer l.close()
	_ = l.process.Stdin.Close() // if this fails, the link is gone already
	select {
	case <-l.gone:
	case <-time.After(termGrace + time.Second):
	}
}

// A watch is the keeper's promise to end one process session.
type watch struct {
	host   *Host
	leader int

	mu     sync.Mutex
	keeper *link // the one that made the promise
}

// renew makes sure that a live keeper knows the session.
func (w *watch) renew(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.keeper != nil && w.keeper == w.host.keeper.current() {
		return nil
	}
	_, keeper, err := w.host.keeper.ask(ctx, fmt.Sprint("watch ", w.leader))
	w.keeper = keeper
	return err
}

// release ends the session's processes. A keeper that is gone has done that
// itself, and a new one is not asked: after a reboot the id is someone else's.
func (w *watch) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.keeper != nil && w.keeper == w.host.keeper.current() {
		_, _, _ = w.host.keeper.ask(context.Background(), fmt.Sprint("release ", w.leader)) // nothing more can be done
	}
	w.keeper = nil
}

// upload stores data in a private temporary file on the target, which its
// reader removes. Data never passes through a living shell, which would run
// as commands whatever a reader left unread.
func (h *Host) upload(ctx context.Context, confine *targets.Confinement, data string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*patience, errImpatient)
	defer cancel()
	process, err := h.target.Start(ctx, targets.Launch{Confine: confine})
	if err != nil {
		return "", err
	}
	l := newLink(process, nil)
	defer l.close()
	ready, stored := newExchange(nil, nil), newExchange(nil, nil)
	script := fmt.Sprintf("%sPATH=%s:$PATH\n%s__tg_upload %s %s %d; exit\n", framesScript(), systemPath, uploadScript(), ready.end, stored.end, len(data))
	if err := l.call(ctx, ready, script); err != nil {
		return "", err
	}
	if err := l.send(stored, ""); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, l.close)()
	// The script reports a short file, whatever the cause.
	_, _ = io.WriteString(process.Stdin, data)
	_ = process.Stdin.Close()
	if err := l.await(ctx, stored); err != nil {
		return "", err
	}
	path, _ := find(stored.frames, kindEnd)
	if path == "" {
		return "", errors.New("stdin and tty need a temporary file, and the target could not store one: free some space in its TMPDIR")
	}
	return path, nil
}
