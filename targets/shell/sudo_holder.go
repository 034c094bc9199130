package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// A holder hands sudo its password on one host; see scripts/holder.sh.
type holder struct {
	link *link
	dir  string // has the programs sudo and askpass

	unread []byte // belongs to the link's reader

	mu     sync.Mutex
	passes map[string]*pass // by token
}

// liveHolder returns the host's holder, which it starts if need be.
func (h *Host) liveHolder(ctx context.Context) (*holder, error) {
	if err := h.sudo.starting.acquire(ctx); err != nil {
		return nil, err
	}
	defer h.sudo.starting.release()
	if old := h.sudo.holder.Load(); old != nil && !closed(old.link.gone) {
		return old, nil
	}
	l, err := h.startUnwatched(ctx, plainShell)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, errStepTimeout)
	defer cancel()
	var dir bytes.Buffer
	x := newExchange(&dir, io.Discard)
	program := func(script string) string { return "#!/bin/sh\n" + script }
	install := call("install", ".termgate-sudo."+newTag(), program(sudoScript()), program(helperPath+askpassScript())) + " " + strings.Join(uploadDirs, " ")
	// As in writeRequest, nothing that is sent later can be taken for commands.
	script := fmt.Sprintf("%s%s%s; %s; found=$?; %s; [ $found = 0 ] && serve; exit\n", helperPath, holderScript(), beginAnswer(x), install, endAnswer(x))
	if err := l.call(ctx, x, script); err != nil {
		return nil, err
	}
	if dir.Len() == 0 {
		l.close()
		return nil, errors.New("sudo_password_command needs a temporary directory whose programs can be run, and the target has none: make the home or /var/tmp such a one")
	}
	fresh := &holder{link: l, dir: dir.String(), passes: map[string]*pass{}}
	serving := newExchange(fresh, io.Discard)
	serving.beginNow()
	h.sudo.holder.Store(fresh)
	return fresh, l.send(serving, "")
}

// stopHolder gives the holder a moment to clear up. One that still serves a change goes on.
func (h *Host) stopHolder() {
	if holder := h.sudo.holder.Load(); holder != nil {
		_ = holder.link.process.Stdin.Close() // it may be gone
		waitAtMost(250*time.Millisecond, holder.link.gone)
	}
}

// Write takes what the holder prints.
func (h *holder) Write(data []byte) (int, error) {
	h.unread = append(h.unread, data...)
	for {
		line, rest, whole := bytes.Cut(h.unread, []byte{'\n'})
		if !whole {
			return len(data), nil
		}
		h.unread = rest
		event, token, _ := strings.Cut(string(line), " ")
		h.handle(event, token)
	}
}

func (h *holder) handle(event, token string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch p := h.passes[token]; {
	case p == nil && event == "wanted": // as by a job that has outlived its run
		go h.link.write("end " + token + "\n")
	case p == nil:
	case event == "wanted":
		go p.give.Do(p.fetchAndGive)
	case event == "rejected":
		p.noteRejection()
	case event == "ended":
		delete(h.passes, token)
		close(p.ended)
	}
}

// A pass lets whoever has its token have the password, until it is ended.
type pass struct {
	host   *Host
	holder *holder
	sudo   *Sudo
	token  string
	leader string // the process without which it is of no use

	ctx    context.Context
	cancel context.CancelFunc
	give   sync.Once
	ended  chan struct{} // closed once the holder has no more to say of it

	mu       sync.Mutex
	password string // once it has been given
	err      error  // why sudo got none, or one that was wrong
}

// newPass costs no round trip on a host that has had one. leader, if not zero,
// leads a session that may go on using it after the link is gone.
func (h *Host) newPass(ctx context.Context, sudo *Sudo, leader int) (*pass, error) {
	holder, err := h.liveHolder(ctx)
	if err != nil {
		return nil, err
	}
	p := &pass{host: h, holder: holder, sudo: sudo, token: newTag(), leader: "none", ended: make(chan struct{})}
	if leader != 0 {
		p.leader = fmt.Sprint(leader)
	}
	p.ctx, p.cancel = context.WithCancel(h.resolvers.ctx)
	holder.mu.Lock()
	defer holder.mu.Unlock()
	holder.passes[p.token] = p
	return p, nil
}

func (p *pass) fetchAndGive() {
	password, err := p.host.vetPassword(p.ctx, p.sudo)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return
	}
	answer := "-"
	if err == nil {
		answer = "=" + password
	}
	p.password, p.err = password, err
	p.holder.link.write(fmt.Sprintf("give %s %s %s\n", p.token, p.leader, answer))
}

func (p *pass) noteRejection() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.password != "" {
		p.err = p.host.noteRejection(p.sudo, p.password)
	}
}

// end ends the pass, and returns why sudo went without a password, if it did. If
// its user has failed, that may be the cause, and the holder's last word is awaited.
func (p *pass) end(failed bool) error {
	p.mu.Lock()
	p.cancel()
	given := p.password != ""
	p.holder.link.write("end " + p.token + "\n")
	p.mu.Unlock()
	if failed && given && !closed(p.holder.link.gone) {
		waitAtMost(time.Second, p.ended)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}
