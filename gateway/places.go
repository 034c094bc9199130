package gateway

import (
	"context"
	"errors"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/gateway/sessions"
	"termgate/policy"
	"termgate/receipt"
)

// TargetInfo describes a target as one caller sees it.
type TargetInfo struct {
	Name         string      `json:"name"`
	Address      string      `json:"address,omitempty"`
	User         string      `json:"user,omitempty"`
	Mode         policy.Mode `json:"mode"`
	AllowNetwork bool        `json:"allow_network"`
	Workspace    string      `json:"workspace,omitempty"`
	Groups       []string    `json:"groups,omitempty"`
}

// SessionInfo describes an open session.
type SessionInfo struct {
	sessions.Info
	Run *RunInfo `json:"run,omitempty"` // what runs in it now
}

// RunInfo describes a run that is not over.
type RunInfo struct {
	ID        string         `json:"id"`
	Command   string         `json:"command"`
	Status    receipt.Status `json:"status"`
	TTY       bool           `json:"tty,omitempty"`
	StartedAt time.Time      `json:"started_at"`
}

// Targets describes the targets that a caller may name.
func (g *Gateway) Targets(caller Caller) []TargetInfo { return TargetsOf(g.Inventory(), caller) }

// TargetsOf is [Gateway.Targets] for an inventory alone.
func TargetsOf(inv *inventory.Inventory, caller Caller) []TargetInfo {
	infos := []TargetInfo{}
	for _, d := range inv.Reachable(caller) {
		info := TargetInfo{Name: d.Name, User: d.Address.User, Mode: d.Mode, AllowNetwork: d.AllowNetwork, Workspace: d.Workspace, Groups: d.Groups}
		if d.Address.Direct {
			info.Address = d.Address.Host
		}
		infos = append(infos, info)
	}
	return infos
}

// Sessions describes the open sessions that a caller may see.
func (g *Gateway) Sessions(caller Caller) []SessionInfo {
	infos := []SessionInfo{}
	inv := g.Inventory()
	for _, session := range g.sessions.List(func(key sessions.Key) bool { return inv.Sees(caller, key.Caller, key.Host) }) {
		info := SessionInfo{Info: session}
		if _, runs := g.batches.find(caller, session.LastRun); runs != nil {
			if s := runs[0].look(); s.state != over {
				info.LinkDown = s.linkDown != nil
				info.Run = &RunInfo{ID: session.LastRun, Command: output.Abridge(s.record.Command), Status: s.status(), TTY: s.keyboard != nil, StartedAt: s.record.StartedAt}
			}
		}
		infos = append(infos, info)
	}
	return infos
}

// Session describes the session that has an id.
func (g *Gateway) Session(caller Caller, id string) (SessionInfo, error) {
	for _, info := range g.Sessions(caller) {
		if info.ID == id {
			return info, nil
		}
	}
	return SessionInfo{}, reason.NotFound.Errorf("there is no session %.100q", id)
}

// OpenSession opens a session, unless it is open already.
func (g *Gateway) OpenSession(ctx context.Context, caller Caller, place Place) (SessionInfo, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	d, err := g.Inventory().Find(caller, place.Host, place.User)
	if err != nil {
		return SessionInfo{}, err
	}
	lease, err := g.sessions.Acquire(ctx, sessions.Request{Caller: caller, Destination: d, Name: place.Session, Cancel: cancel})
	if err != nil {
		return SessionInfo{}, err
	}
	defer lease.Release()
	return g.Session(caller, lease.SessionID)
}

func (g *Gateway) keyOf(ctx context.Context, caller Caller, place Place) (sessions.Key, error) {
	d, err := g.Inventory().Find(caller, place.Host, place.User)
	if err != nil {
		return sessions.Key{}, err
	}
	return g.sessions.KeyOf(ctx, sessions.Request{Caller: caller, Destination: d, Name: place.Session})
}

// CloseSession cancels what runs in a session, and ends it and its processes.
func (g *Gateway) CloseSession(ctx context.Context, caller Caller, place Place) error {
	key, err := g.keyOf(ctx, caller, place)
	if err != nil {
		return err
	}
	return g.sessions.CloseSession(caller, key)
}

// CloseSessionID is CloseSession by [sessions.Info.ID].
func (g *Gateway) CloseSessionID(caller Caller, id string) error {
	if err := g.Inventory().MayAct(caller); err != nil {
		return err
	}
	info, err := g.Session(caller, id)
	if err != nil {
		return err
	}
	err = g.sessions.CloseSession(caller, sessions.Key{Caller: info.Caller, Host: info.Host, User: info.User, Name: info.Name})
	if errors.Is(err, sessions.ErrStillClosing) {
		return nil // its run's events say so
	}
	return err
}
