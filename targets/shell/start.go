package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"termgate/targets"
)

// An opening says how to start a process that will report under tag, and what
// to send it first.
type opening func(tag, exitTag string) (launch targets.Launch, script string, err error)

// greet starts a process, and returns once it has reported. It has been given no
// command yet, so one that vanishes is safely started again: Dropbear 2022 drops
// a new channel if another's process exits before the new one has started.
func greet(ctx context.Context, target targets.Target, open opening) (*link, []frame, error) {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		var said [2]lastWords
		x, exitTag := newExchange(&said[0], &said[1]), newTag()
		x.beginNow()
		launch, script, err := open(x.end, exitTag)
		if err != nil {
			return nil, nil, err
		}
		process, err := target.Start(ctx, launch)
		if err != nil {
			return nil, nil, err
		}
		l := newLink(process, x, exitTag)
		l.write(script)
		if err = l.await(ctx, x); err == nil {
			return l, x.frames, nil
		}
		if errors.Is(err, ErrLost) {
			if text := bytes.TrimSpace(append(said[0], said[1]...)); len(text) > 0 {
				err = fmt.Errorf("it ended after saying %q", text)
			} else if attempt < attempts {
				continue
			}
		}
		return nil, nil, fmt.Errorf("starting a shell: %w; check that the account can run /bin/sh, and that its profile ends", err)
	}
}

// lastWords keeps the end of what a process prints before its first frame, such
// as why an account may not log in.
type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	const most = 300
	*w = append(*w, p...)
	*w = (*w)[max(0, len(*w)-most):]
	return len(p), nil
}

// lead starts a leader, and returns once its shell can be sent commands. With
// login, the frames hold the variables and the umask of a login.
func lead(ctx context.Context, target targets.Target, confine *targets.Confinement, login bool) (l *link, pid int, frames []frame, err error) {
	l, frames, err = greet(ctx, target, func(tag, exitTag string) (targets.Launch, string, error) {
		// The last line is read whole before any of it runs, so nothing that is meant
		// for the living shell can end up in the leader's buffer.
		last := "__tg_lead " + tag + " " + exitTag + "\n"
		if login {
			last = "__tg_emit " + tag + ` C "$PATH"; __tg_login ` + quote(framesScript()+`__tg_each_export "$(export -p)" __tg_variable `+tag+`; __tg_emit `+tag+` E "$(umask)"`) + "; " + last
		}
		return targets.Launch{Confine: confine}, framesScript() + leaderScript() + last, nil
	})
	if err != nil {
		return nil, 0, nil, err
	}
	text, _ := find(frames, kindEnd)
	if pid, err = parsePID(text); err != nil {
		l.close()
	}
	return l, pid, frames, err
}

// parsePID refuses the numbers to which kill gives a wider meaning.
func parsePID(text string) (int, error) {
	pid, err := strconv.Atoi(text)
	if err != nil || pid <= 1 {
		return 0, fmt.Errorf("the shell reported %q as its process id", text)
	}
	return pid, nil
}

// upload stores data in a private temporary file on the target, which its
// reader removes. Data never passes through a living shell, which would run
// as commands whatever a reader left unread.
func (h *Host) upload(ctx context.Context, confine *targets.Confinement, data string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*patience, errImpatient)
	defer cancel()
	stored := newExchange(nil, nil)
	l, _, err := greet(ctx, h.target, func(tag, _ string) (targets.Launch, string, error) {
		script := fmt.Sprintf("%sPATH=%s:$PATH\n%s__tg_upload %s %s %d; exit\n", framesScript(), systemPath, uploadScript(), tag, stored.end, len(data))
		return targets.Launch{Confine: confine}, script, nil
	})
	if err != nil {
		return "", err
	}
	defer l.close()
	if err := l.send(stored, ""); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, l.close)()
	// The script reports a short file, whatever the cause.
	_, _ = io.WriteString(l.process.Stdin, data)
	_ = l.process.Stdin.Close()
	if err := l.await(ctx, stored); err != nil {
		return "", err
	}
	path, _ := find(stored.frames, kindEnd)
	if path == "" {
		return "", errors.New("stdin and tty need a temporary file, and the target could not store one: free some space in its TMPDIR")
	}
	return path, nil
}
