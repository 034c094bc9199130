package shell

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"termgate/targets"
)

const (
	// journalPrefix begins the name of each journal's directory. The policy forbids such paths.
	journalPrefix = ".termgate-run."
	// maxJournalRuns bounds a journal's record, which is only ever appended to.
	maxJournalRuns = 10_000
	// markBytes is room in a log for the frames around the output.
	markBytes = 512
	// receiptPatience is how long a change waits for the receipt of the one before.
	receiptPatience = time.Second
)

var (
	// ErrUnprotected means that the target has no place for a journal.
	ErrUnprotected = errors.New("nothing can be written in TMPDIR, /var/tmp, /dev/shm or the home")
	// ErrReceiptOwed means that the outcome of the session's last change is not stored yet.
	ErrReceiptOwed = errors.New("it has not taken the receipt of this session's last change yet")
)

// A journal is where a leader's changes are recorded on the target; see
// scripts/journal.sh. Its link carries exactly what its logs hold, so a count of
// the bytes that have come is a position in them.
type journal struct {
	link     *link
	dir      string
	exitTag  string // of the shell that it serves
	logBytes int64
	first    int   // the number of the run before its first
	cleared  int64 // what the link had carried when the logs were last emptied

	stored atomic.Pointer[<-chan struct{}] // of a change that was released without a receipt
}

// owed reports whether the journal may be the only record of how a change ended.
func (j *journal) owed() bool {
	stored := j.stored.Load()
	return stored != nil && !closed(*stored)
}

// readyJournal gives l a journal for its next change. One that is owed must stay as
// it is: a new change would empty it, and letting it go would end the session.
func (h *Host) readyJournal(ctx context.Context, l *leader, logBytes int64) (*journal, error) {
	j := l.journal.Load()
	if j != nil && j.owed() && !waitAtMost(receiptPatience, *j.stored.Load()) {
		return nil, ErrReceiptOwed
	}
	if j != nil && j.logBytes == logBytes && j.servesAgain(l) {
		return j, nil
	}
	if err := h.removeJournal(l); err != nil {
		return nil, err
	}
	j = &journal{exitTag: l.link.currentExitTag(), logBytes: logBytes, first: l.changes}
	blocks := logBytes / 512
	if logBytes > 0 {
		blocks += 1 + markBytes/512
	}
	var frames []frame
	var err error
	j.link, frames, err = startProcess(ctx, h.target, func(tag, _ string) (targets.Launch, string, error) {
		script := "PATH=" + systemPath + ":$PATH\n" + recordScript() + leaderScript() + reaperScript() + journalScript()
		return targets.Launch{}, script + fmt.Sprintln("open_journal", tag, l.watch.journalName, j.first, blocks, l.watch.leader), nil
	})
	if err != nil {
		return nil, err
	}
	j.dir, _ = find(frames, kindEnd)
	if j.dir == "" {
		j.link.close()
		return nil, ErrUnprotected
	}
	j.link.setExitTag(j.exitTag)
	j.cleared = j.link.received.Load()
	l.journal.Store(j)
	// A sweep looks at every journal there, so of many that open together one makes it.
	if now := time.Now().Unix(); h.sweptAt.Swap(now) != now {
		j.link.write("sweep_journals\n")
	}
	return j, nil
}

// servesAgain reports whether another change can use the journal. A tee that has
// met its limit writes to its log no more.
func (j *journal) servesAgain(l *leader) bool {
	sameShell := !l.link.hasExited() && l.link.currentExitTag() == j.exitTag
	runs, logged := l.changes-j.first, j.link.received.Load()-j.cleared
	return sameShell && logged <= j.logBytes && runs < maxJournalRuns
}

// clearJournal drops the output of l's last change from the target.
func (h *Host) clearJournal(l *leader) {
	j := l.journal.Load()
	switch {
	case j == nil:
	case j.servesAgain(l):
		j.cleared = j.link.received.Load()
		l.link.write("__tg_clear " + quote(j.dir) + "\n")
	default:
		_ = h.removeJournal(l) // what stays is removed by a later session
	}
}

// removeJournal removes l's journal, if it has one that is not owed.
func (h *Host) removeJournal(l *leader) error {
	j := l.journal.Swap(nil)
	if j == nil {
		return nil
	}
	defer j.link.close()
	if j.owed() {
		return nil
	}
	x := newExchange(nil, nil)
	ctx, cancel := context.WithTimeoutCause(context.Background(), closeTimeout, errStepTimeout)
	defer cancel()
	return j.link.call(ctx, x, "remove_journal "+x.end+"\n")
}

// sweepJournal removes a journal whose own link is gone.
func (h *Host) sweepJournal(dir string) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	// What stays is removed by a later session.
	_, _ = h.reaper.ask(ctx, fmt.Sprintf("__tg_is_journal %s && rm -rf -- %[1]s", quote(dir)))
}

// watchdogGrace is how much later than termgate the target enforces a timeout.
const watchdogGrace = 3 * time.Second
