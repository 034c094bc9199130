package shell

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"termgate/targets"
)

// closeTimeout is how long closing waits for processes to end.
const closeTimeout = termGrace + time.Second

// A reaper lists and signals a target's processes; see scripts/reaper.sh. Its
// shell is started when it is first needed, and again after it is lost.
type reaper struct {
	ctx    context.Context // the host's
	target targets.Target
	turn   semaphore
	shell  atomic.Pointer[helper] // replaced only by the holder of turn
}

func newReaper(ctx context.Context, target targets.Target) *reaper {
	return &reaper{ctx: ctx, target: target, turn: make(semaphore, 1)}
}

// ask runs script in the reaper's shell, and returns its output.
func (r *reaper) ask(ctx context.Context, script string) ([]byte, error) {
	return r.use(ctx, func() ([]byte, error) {
		shell, err := r.liveShell()
		if err != nil {
			return nil, err
		}
		return askOrClose(shell, script)
	})
}

// use runs work in its turn. Work that has begun goes on when ctx ends: a reaper
// that is cut off ends every session, so no one caller may do that.
func (r *reaper) use(ctx context.Context, work func() ([]byte, error)) ([]byte, error) {
	if err := r.turn.acquire(ctx); err != nil {
		return nil, err
	}
	var out []byte
	done := make(chan error, 1)
	go func() {
		defer r.turn.release()
		var err error
		out, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return out, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// liveShell returns the shell, which it starts if need be. The caller has the turn.
func (r *reaper) liveShell() (*helper, error) {
	if r.ctx.Err() != nil {
		return nil, errHostClosed
	}
	old := r.shell.Load()
	if old.alive() {
		return old, nil
	}
	if old != nil {
		old.link.close()
	}
	// dash would read /proc a byte at a time.
	shell, err := startHelper(r.ctx, r.target, sessionShell, recordScript()+reaperScript())
	r.shell.Store(shell)
	return shell, err
}

func askOrClose(shell *helper, script string) ([]byte, error) {
	out, err := shell.ask(context.Background(), script)
	if err != nil {
		shell.link.close()
	}
	return out, err
}

// startEarly starts the shell in the background, beside the first session's.
func (r *reaper) startEarly() {
	if !r.shell.Load().alive() {
		go func() { _, _ = r.ask(r.ctx, ":") }() // the session's watch meets any error again
	}
}

// stop ends the shell's input, and gives it time to end the sessions that it
// watches. Of a jobless one, only its leader's process group can be left. The
// host's context has ended.
func (r *reaper) stop(jobless []int) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout+time.Second)
	defer cancel()
	// However this ends, all that is left to do is to close the link.
	_, _ = r.use(ctx, func() ([]byte, error) {
		if shell := r.shell.Load(); shell != nil {
			shell.link.write("unwatch_ended " + strings.Trim(fmt.Sprint(jobless), "[]") + "\n")
			_ = shell.link.process.Stdin.Close()
			<-shell.link.gone
		}
		return nil, nil
	})
	if shell := r.shell.Load(); shell != nil {
		shell.link.close()
	}
}

// A watch has the reaper end one process session: on request, or when termgate dies.
type watch struct {
	reaper      *reaper
	leader      int
	journalName string

	turn    semaphore // guards the rest
	watcher *helper   // the reaper's shell that knows the session
	err     error     // of the last attempt to tell it
}

// watch tells the reaper of a session, in the background; see [watch.confirm].
func (r *reaper) watch(leader int, journalName string) *watch {
	w := &watch{reaper: r, leader: leader, journalName: journalName, turn: make(semaphore, 1)}
	w.turn <- struct{}{}
	go w.register()
	return w
}

// register tells the reaper of the session, and gives up the turn that it was given.
func (w *watch) register() {
	defer w.turn.release()
	_, w.err = w.reaper.use(context.Background(), func() (_ []byte, err error) {
		w.watcher, err = w.reaper.liveShell()
		if err != nil {
			return nil, err
		}
		return askOrClose(w.watcher, fmt.Sprintln("watch", w.leader, w.journalName))
	})
}

// confirm makes sure that a live reaper knows the session.
func (w *watch) confirm(ctx context.Context) error {
	if err := w.turn.acquire(ctx); err != nil {
		return err
	}
	if w.err != nil || !w.watcher.alive() {
		go w.register()
		if err := w.turn.acquire(ctx); err != nil {
			return err
		}
	}
	defer w.turn.release()
	return w.err
}

// endProcesses ends the session's processes, except those under nohup. If that
// takes more than seconds, it goes on in the background.
func (w *watch) endProcesses() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.turn <- struct{}{}
		defer w.turn.release()
		w.terminate()
		w.watcher = nil
	}()
	waitAtMost(closeTimeout, done)
}

// terminate waits here and not in the reaper, which other sessions need meanwhile.
func (w *watch) terminate() {
	left := w.sweep("HUP TERM CONT")
	deadline := time.Now().Add(termGrace)
	for delay := time.Millisecond; left && time.Now().Before(deadline); delay *= 2 {
		time.Sleep(min(delay, time.Until(deadline)))
		left = w.sweep("")
	}
	for attempt := 0; left && attempt < 3; attempt++ {
		left = w.sweep("KILL")
	}
	if left {
		w.askWatcher(fmt.Sprint("unwatch ", w.leader))
	}
}

// sweep sends signals to the session's processes, and reports whether there were any.
func (w *watch) sweep(signals string) bool {
	return len(w.askWatcher(fmt.Sprintf("sweep %d %s || unwatch %[1]d", w.leader, signals))) > 0
}

// askWatcher returns nothing if the watcher is gone. It has then ended the
// session itself, and a new one is not asked: after a reboot the id is someone else's.
func (w *watch) askWatcher(script string) []byte {
	out, _ := w.reaper.use(context.Background(), func() ([]byte, error) {
		if !w.watcher.alive() {
			return nil, ErrLost
		}
		return askOrClose(w.watcher, script)
	})
	return out
}
