package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"time"
)

// A frame is a line that our shell code prints among a command's output:
// the byte 0x1e, a random tag, a kind, and text. A command never learns the tag
// that ends its run, so nothing that it prints can pass for a frame.
type frame struct {
	kind byte
	text string
}

const (
	frameStart = 0x1e
	tagLength  = 16 // 80 random bits

	kindBegin = 'B' // output starts; the newest process ids
	kindMore  = '+' // another line of the frame before
	kindEnd   = '.' // the exchange is over; the exit status
	kindExit  = 'X' // the shell itself has ended; its status

	// What is unusual about the end of a change.
	kindUnmarked = 'J' // it could not be marked in the journal
	kindTimedOut = 'Z' // the watchdog has brought it about

	// Why a command did not run.
	kindNoDir     = 'N' // the directory cannot be entered
	kindReadOnly  = 'R' // this variable cannot be set
	kindNoInput   = 'O' // its stdin cannot be stored
	kindNoJournal = 'U' // it cannot be recorded

	// A shell's state, when it has changed.
	kindDir          = 'D'
	kindVariable     = 'V'
	kindExports      = 'E' // the umask; the variables that came with it replace all others
	kindDeclarations = 'F' // of functions, and of variables with attributes
	kindDefinitions  = 'G' // of the exported functions
	kindHighFD       = 'M' // a descriptor above 9, if the shell is not bash and can open it; always sent

	// What a new shell finds.
	kindOwnPath   = 'C' // the PATH before the login, which `ssh HOST COMMAND` has
	kindRC        = 'I' // the rc file of interactive shells
	kindRCFailed  = 'Q' // an interactive shell did not get through it
	kindHome      = 'H'
	kindTemp      = 'T'
	kindWorkspace = 'W'
	kindShell     = 'S' // the shell's process id, and its version if it is bash
	kindTerminal  = 'P' // the name of the pty
)

func newTag() string { return rand.Text()[:tagLength] }

// ErrLost means that the connection or the session's processes went away, and
// what the shell was doing is unknown.
var ErrLost = errors.New("the connection to the shell was lost")

var errExited = errors.New("the shell has exited")

// An exchange is one request to a shell and all that comes back for it.
type exchange struct {
	begin, end string       // tags
	sinks      [2]io.Writer // get what stdout and stderr carry between the tags
	began      chan struct{}
	done       chan struct{}

	open  [2]bool         // each belongs to its stream's pump
	ended [2]bool         // guarded by link.mu
	text  strings.Builder // of the last frame, which may have more lines

	// Set before began is closed.
	newestPIDs string // the text of the frame that began the output
	beganAt    time.Time
	// Set before done is closed.
	frames []frame
	lost   bool
}

func newExchange(stdout, stderr io.Writer) *exchange {
	return &exchange{
		begin: newTag(), end: newTag(), sinks: [2]io.Writer{stdout, stderr},
		began: make(chan struct{}), done: make(chan struct{}),
	}
}

// beginNow begins the output without waiting for a frame. x has not been sent.
func (x *exchange) beginNow() {
	x.open = [2]bool{true, true}
	x.record(frame{kind: kindBegin})
}

// ignoreStderr lets x end without a frame on that stream. x has not been sent.
func (x *exchange) ignoreStderr() { x.open[1], x.ended[1] = false, true }

func (x *exchange) record(f frame) {
	switch {
	case f.kind == kindMore && len(x.frames) > 0:
		x.text.WriteString("\n" + f.text)
		x.frames[len(x.frames)-1].text = x.text.String()
	case f.kind == kindBegin && !closed(x.began):
		x.newestPIDs, x.beganAt = f.text, time.Now()
		close(x.began)
	default:
		x.text.Reset()
		x.text.WriteString(f.text)
		x.frames = append(x.frames, frame{f.kind, x.text.String()})
	}
}

// wait returns once the exchange is over, with an error unless the shell ended it in order.
func (x *exchange) wait(ctx context.Context) error {
	select {
	case <-x.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if x.lost {
		return ErrLost
	}
	if _, exited := find(x.frames, kindExit); exited {
		return errExited
	}
	return nil
}

func find(frames []frame, kind byte) (text string, ok bool) {
	for _, f := range frames {
		if f.kind == kind {
			return f.text, true
		}
	}
	return "", false
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
