package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"termgate/targets"
)

const (
	chunkBytes = 512 << 10
	// How soon the journal is read again if nothing was new: at first, and at last.
	minPoll, maxPoll = 20 * time.Millisecond, 500 * time.Millisecond
	// How soon the link is tried again: at first, at last, and after a refused
	// login, of which a server may count few before it bans the address.
	minRedial, maxRedial, loginRedial = 50 * time.Millisecond, time.Second, 30 * time.Second
	// logSettles is how long a log may stand still, short of its end, after its run has ended.
	logSettles = 2 * time.Second
)

// collect follows the change in its journal until it is over, and makes the link
// again as often as it is lost.
func (c *change) collect() Outcome {
	for delay := minRedial; c.ctx.Err() == nil; delay = min(2*delay, maxRedial) {
		outcome, err := c.collectOnNewLink()
		if err == nil {
			return outcome
		}
		if c.ctx.Err() == nil {
			c.setDown(err, nil)
		}
		wait := delay
		if errors.Is(err, targets.ErrLogin) {
			wait = loginRedial
		}
		waitAtMost(wait, c.ctx.Done())
	}
	return Outcome{Err: ErrAbandoned, OutputMissing: true}
}

func (c *change) collectOnNewLink() (Outcome, error) {
	collector, err := startHelper(c.ctx, c.host.target, plainShell, recordScript()+collectScript())
	if err != nil {
		return Outcome{}, err
	}
	defer collector.link.close()
	if key := collector.link.process.HostKey; key != c.handle.HostKey {
		return Outcome{}, fmt.Errorf("%w: the host now has the key %s, and the change was started on one with %s", targets.ErrLogin, key, c.handle.HostKey)
	}
	lastNews := time.Now()
	for delay, first := time.Duration(0), true; !waitAtMost(delay, c.ctx.Done()); first = false {
		record, news, err := c.readJournal(collector)
		if err != nil {
			return Outcome{}, err
		}
		if record.over() || record.lost != nil {
			c.markEnded()
		} else {
			lastNews = time.Now()
		}
		if first {
			c.setDown(nil, collector)
		}
		delay = min(max(2*delay, minPoll), maxPoll)
		if news {
			lastNews, delay = time.Now(), 0
		}
		whole := c.logs[0].ended && c.logs[1].ended
		if closed(c.ended) && (whole || !news && (record.lost != nil || record.void || time.Since(lastNews) > logSettles)) {
			return record.outcome(whole), nil
		}
	}
	return Outcome{}, context.Cause(c.ctx)
}

// readJournal reads the record, and passes on the next part of each log.
func (c *change) readJournal(collector *helper) (r record, news bool, err error) {
	separator := newTag()
	answer, err := collector.ask(c.ctx, fmt.Sprintln("collect", quote(c.handle.Dir), c.handle.Number, separator, chunkBytes, c.logs[0].offset, c.logs[1].offset))
	if err != nil {
		return record{}, false, err
	}
	parts := bytes.Split(answer, []byte(separator))
	r = parseRecord(string(parts[0]), c.handle)
	c.mu.Lock()
	c.record = r
	c.mu.Unlock()
	for i, chunk := range parts[1:] {
		news = c.logs[i].take(chunk, c.handle.Tags) || news
	}
	return r, news, nil
}

// A log is one stream of a change's output, from whichever link it comes.
type log struct {
	sink   io.Writer
	passed int64 // on the first link
	offset int64 // where to read on in the journal's file
	begun  bool  // offset lies behind the frame that begins the output
	ended  bool
}

func (l *log) Write(p []byte) (int, error) {
	l.passed += int64(len(p))
	return l.sink.Write(p)
}

// take is given what the file holds at the offset, and reports whether that moved.
func (l *log) take(chunk []byte, tags [3]string) (moved bool) {
	before := l.offset
	_, rest, _ := bytes.Cut(chunk, []byte(tags[0]))
	_, output, begins := bytes.Cut(rest, []byte{'\n'})
	switch {
	case l.ended:
	case l.begun:
		at := indexFrame(chunk, [3]string{tags[1], tags[2]})
		_, _ = l.sink.Write(chunk[:at]) // a sink keeps its own failures
		l.offset += int64(at)
		l.ended = len(chunk)-at > tagLength
	case begins:
		l.offset += int64(len(chunk)-len(output)) + l.passed
		l.begun = true
	default:
		l.offset += int64(max(0, len(chunk)-markBytes))
	}
	return l.offset > before
}

// A record is what a journal says of one change; see scripts/journal.sh.
type record struct {
	shell, newestPID int
	code             *int
	timedOut         bool
	void             bool  // it never started, and never will
	lost             error // why its outcome will never be known
}

func (r record) over() bool { return r.code != nil || r.void }

// vanished reports whether its processes are known to be gone without a status.
func (r record) vanished() bool { return r.lost != nil && r.shell != 0 }

func (r record) outcome(whole bool) Outcome {
	outcome := Outcome{NewShell: true, OutputMissing: !whole && !r.void}
	switch {
	case r.void:
		outcome.Err = ErrNotArrived
	case r.timedOut:
		outcome.Err = ErrTimedOut
	case r.code != nil:
		outcome.Code = *r.code
	default:
		outcome.Err = r.lost
	}
	return outcome
}

// parseRecord reads what the collect script prints before the logs. It guesses nothing.
func parseRecord(text string, handle Handle) record {
	lost := func(cause string) record {
		return record{lost: fmt.Errorf("%w, and its record in %s %s", ErrLost, handle.Dir, cause)}
	}
	probe, text, found := strings.Cut(text, "watched\n")
	if !found {
		return lost("is gone, as it is after a reboot")
	}
	header, text, _ := strings.Cut(text, "\n")
	var first int
	if _, err := fmt.Sscanf(header, "start %d", &first); err != nil {
		return lost("is damaged")
	} else if first >= handle.Number {
		return lost("has been replaced")
	}
	if text == "" {
		return record{void: true}
	}

	var r record
	var number, seconds int
	started, events, _ := strings.Cut(text, "\n")
	if _, err := fmt.Sscanf(started, "run %d %d %d %d", &number, &seconds, &r.shell, &r.newestPID); err != nil || r.shell <= 1 {
		return lost("is damaged")
	}
	for line := range strings.Lines(events) {
		event, status, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		code, err := strconv.ParseUint(status, 10, 8)
		switch {
		case !strings.HasSuffix(line, "\n"), event == "pause", event == "resume":
		case event == "timeout":
			r.timedOut = true
		case event == "void":
			return record{void: true}
		case event == "exit" && err == nil:
			r.code = new(int(code))
			return r
		default:
			return lost("is damaged")
		}
	}
	if strings.HasSuffix(probe, "un") {
		r.lost = fmt.Errorf("%w, and its processes are gone without a status, as they are after a reboot", ErrLost)
	}
	return r
}
