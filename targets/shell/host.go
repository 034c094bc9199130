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
	"fmt"
	"time"

	"termgate/targets"
)

// patience bounds each step that is ours and not a command's: starting a shell,
// listing processes, resolving paths.
const patience = 20 * time.Second

var errImpatient = fmt.Errorf("the target's shell did not answer within %v", patience)

// A Host runs sessions on one target.
type Host struct {
	target targets.Target
	login  bool
	keeper helper
	// A look-up can hang, as on a dead mount, so there are spare scouts.
	scouts [4]helper
}

// NewHost returns a host for target, which it will close. With login, sessions
// start with the environment of a login, and otherwise with the target's own.
func NewHost(target targets.Target, login bool) *Host {
	h := &Host{target: target, login: login, keeper: helper{target: target, script: keeperScript, turn: make(chan struct{}, 1)}}
	for i := range h.scouts {
		h.scouts[i] = helper{target: target, script: scoutScript, turn: make(chan struct{}, 1), keeper: &h.keeper}
	}
	return h
}

// scout returns the first scout that is free, or soon will be.
func (h *Host) scout() *helper {
	const soon = 250 * time.Millisecond
	for i := range h.scouts {
		if since := h.scouts[i].busySince.Load(); since == nil || time.Since(*since) < soon {
			return &h.scouts[i]
		}
	}
	return &h.scouts[0]
}

// Target returns the host's target.
func (h *Host) Target() targets.Target { return h.target }

// Close ends the processes of all sessions, and closes the target.
func (h *Host) Close() error {
	h.keeper.stop()
	for i := range h.scouts {
		h.scouts[i].stop()
	}
	return h.target.Close()
}
