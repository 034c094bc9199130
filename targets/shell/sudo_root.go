package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"termgate/targets/password"
)

// startShellAs is [Host.startUnwatched], and with sudo the shell is root's.
func (h *Host) startShellAs(ctx context.Context, sudo *Sudo, d dialect) (*link, error) {
	if sudo == nil || h.target.User() == "root" {
		return h.startUnwatched(ctx, d)
	}
	l, err := h.startUnwatched(ctx, plainShell)
	if err != nil {
		return nil, err
	}
	invoke := "exec sudo -n"
	var p *pass
	if sudo.Password != nil {
		p, err = h.newPass(ctx, sudo, 0)
		if err != nil {
			l.close()
			return nil, err
		}
		invoke = "export TERMGATE_SUDO=" + p.token + "; exec " + quote(p.holder.dir+"/sudo")
	}
	const timeout = password.Timeout + stepTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("sudo did not answer within %v", timeout))
	defer cancel()
	var said outputTail
	x := newExchange(io.Discard, &said)
	x.beginNow()
	// The last word is for whoever reads sudo's log.
	err = l.call(ctx, x, fmt.Sprintf("%sexport LC_ALL=C; exec 2>&7 7>&-; %s -- /bin/sh -c %s termgate\n", helperPath, invoke, quote(quietErrors+endAnswer(x)+string(d)+"; exec /bin/sh")))
	if p != nil {
		err = cmp.Or(p.end(err != nil), err)
	}
	if err == nil {
		return l, nil
	}
	l.close()
	if !errors.Is(err, ErrLost) || len(said) == 0 {
		return nil, err
	}
	complaint := strings.TrimSpace(string(said))
	if way := ExplainSudo(complaint); way != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoRootShell, way)
	}
	return nil, fmt.Errorf("%w, and said %q: the file tools need the right to run /bin/sh; without it, use execute_command", ErrNoRootShell, complaint)
}

// borrow returns a resolver: of the pool or, with sudo, one of root's for this use alone.
func (s *Session) borrow(ctx context.Context, pool *resolvers, sudo *Sudo) (*loan, error) {
	if sudo == nil {
		return pool.borrow(ctx, s.lookups)
	}
	if err := s.lookups.acquire(ctx); err != nil {
		return nil, err
	}
	l, err := s.host.startShellAs(ctx, sudo, pool.shell)
	if err != nil {
		s.lookups.release()
		return nil, err
	}
	return &loan{resolver: &resolver{helper: &helper{link: l, setup: helperPath + fileScripts()}}, share: s.lookups}, nil
}

// A rootSignaller signals those processes of a run that its account may not. Its
// shell is started when it is first needed.
type rootSignaller struct {
	host    *Host
	sudo    *Sudo
	refused bool // by sudo, which is not asked again
	shell   *helper
}

// signal is [Host.signal], with a second try as root if the run has used sudo.
func (r *Run) signal(ctx context.Context, name string, pids []int) (failed []int, err error) {
	failed, err = r.host.signal(ctx, name, pids)
	if err != nil || len(failed) == 0 || r.root == nil {
		return failed, err
	}
	return r.root.signal(ctx, name, failed), nil
}

// signal returns the processes that did not take the signal: all, without a root shell.
func (r *rootSignaller) signal(ctx context.Context, name string, pids []int) (failed []int) {
	if !r.refused && !r.shell.alive() {
		starting, cancel := context.WithTimeout(ctx, stepTimeout/2)
		defer cancel()
		l, err := r.host.startShellAs(starting, r.sudo, plainShell)
		if err == nil {
			r.shell = &helper{link: l}
		}
		r.refused = err != nil && !errors.Is(err, ErrLost)
	}
	if !r.shell.alive() {
		return pids
	}
	out, err := askOrClose(r.shell, fmt.Sprintf(`for pid in %s; do kill -s %s $pid || echo $pid; done`, strings.Trim(fmt.Sprint(pids), "[]"), name))
	if err != nil {
		return pids
	}
	for field := range strings.FieldsSeq(string(out)) {
		failed = append(failed, number(field))
	}
	return failed
}

func (r *rootSignaller) close() {
	if r != nil && r.shell != nil {
		r.shell.link.close()
	}
}
