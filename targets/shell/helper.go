package shell

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"termgate/targets"
)

// systemPath comes first for helpers, which are never confined, so that they do
// not run a program that someone left in the workspace.
const systemPath = "/usr/bin:/bin:/usr/sbin:/sbin"

const helperPath = "PATH=" + systemPath + ":$PATH\n"

// A helper is a shell that runs only our own code, one request at a time. It leads
// a process session, and ends with its input.
type helper struct {
	link  *link
	pid   int
	setup string // goes with the first request, which saves a round trip
}

// A dialect is the code that turns /bin/sh into the shell that a helper needs.
type dialect string

const (
	// plainShell is dash on many hosts, which is several times as quick as bash.
	plainShell dialect = ""
	// sessionShell is the one that a leader runs.
	sessionShell dialect = "; command -v bash >/dev/null && exec bash --noprofile --norc"
)

func startHelper(ctx context.Context, target targets.Target, shell dialect, script string) (*helper, error) {
	l, pid, err := startShell(ctx, target, func(tag, _ string) (targets.Launch, string, error) {
		return targets.Launch{}, quietErrors + endAnswer(&exchange{end: tag}) + string(shell) + "\n", nil
	})
	if err != nil {
		return nil, err
	}
	return &helper{link: l, pid: pid, setup: helperPath + script}, nil
}

// alive is false for a nil helper.
func (h *helper) alive() bool { return h != nil && !closed(h.link.gone) }

// ask runs script and returns its output. After an error the helper may still be
// at work, and must not be asked again.
func (h *helper) ask(ctx context.Context, script string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, errStepTimeout)
	defer cancel()
	return h.askUntimed(ctx, script)
}

// askUntimed is ask for work that only ctx bounds.
func (h *helper) askUntimed(ctx context.Context, script string) ([]byte, error) {
	var out bytes.Buffer
	x := newExchange(&out, io.Discard)
	// Nothing else prints here, so one frame will do. The braces have the shell read
	// it with the script, and it then travels with the answer.
	x.beginNow()
	x.ignoreStderr()
	script = fmt.Sprintf("%s{ %s\nprintf '\\036%s.\\n'; }\n", h.setup, script, x.end)
	h.setup = ""
	if err := h.link.send(x, script); err != nil {
		return nil, err
	}
	if err := x.wait(ctx); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// beginAnswer and endAnswer return the code that frames output on both streams. The
// last frame has the shell's process id.
func beginAnswer(x *exchange) string { return fmt.Sprintf(`printf '\036%sB\n'`, x.begin) }

func endAnswer(x *exchange) string {
	return fmt.Sprintf(`printf '\036%s.\n' >&7; printf '\036%[1]s.%%s\n' $$`, x.end)
}

// quietErrors gives a shell the descriptors that a leader gives its own.
const quietErrors = "exec 7>&2 2>/dev/null; "

// startUnwatched starts a shell that no reaper ends. It ends with its input, or with the host.
func (h *Host) startUnwatched(ctx context.Context, d dialect) (*link, error) {
	shell, err := startHelper(ctx, h.target, d, "")
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(h.resolvers.ctx, shell.link.close)
	go func() {
		<-shell.link.gone
		stop()
	}()
	return shell.link, nil
}
