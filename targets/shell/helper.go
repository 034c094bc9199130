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

// A helper is a shell that runs only our own code, one request at a time.
type helper struct {
	link   *link
	leader int
	setup  string // goes with the first request, which saves a round trip
}

func startHelper(ctx context.Context, target targets.Target, script string) (*helper, error) {
	l, leader, err := startLeader(ctx, target, nil)
	if err != nil {
		return nil, err
	}
	return &helper{link: l, leader: leader, setup: "PATH=" + systemPath + ":$PATH\n" + script}, nil
}

// alive is false for a nil helper.
func (h *helper) alive() bool {
	return h != nil && !closed(h.link.gone) && !h.link.hasExited()
}

// ask runs script and returns its output. After an error the helper may still be
// at work, and must not be asked again.
func (h *helper) ask(ctx context.Context, script string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, errStepTimeout)
	defer cancel()
	var out bytes.Buffer
	x := newExchange(&out, io.Discard)
	script = fmt.Sprintf("%sprintf '\\036%sB\\n'\n%s\nprintf '\\036%s.\\n' >&7; printf '\\036%[4]s.\\n'\n", h.setup, x.begin, script, x.end)
	h.setup = ""
	if err := h.link.send(x, script); err != nil {
		return nil, err
	}
	if err := x.wait(ctx); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}
