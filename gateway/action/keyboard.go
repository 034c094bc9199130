package action

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"termgate/gateway/output"
	"termgate/targets/shell"
)

// A Keyboard is the terminal of a running command, and what has been typed into
// it. It is safe for concurrent use.
type Keyboard struct {
	terminal *shell.Terminal
	at       Site
	program  string
	into     Ruling // on the command itself
	done     <-chan struct{}

	mu   sync.Mutex
	line string // since the last Enter, so that a line sent in parts is judged whole
}

// Flush puts what the screen shows now into the command's output.
func (k *Keyboard) Flush() { k.terminal.Flush() }

// Unflushed returns what Flush would add, unmasked.
func (k *Keyboard) Unflushed() string { return k.terminal.Unflushed() }

// Line returns the line that the cursor is on, unmasked.
func (k *Keyboard) Line() string { return k.terminal.Line() }

var prompt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[>:?$#\])] $|(?i:[(\[]y(es)?/no?[)\]][?:]?$|press (enter|return|any key))`)
})

// Prompting reports whether the program shows what looks like a prompt, or a
// full screen. printed counts its output, to tell if it has moved since.
func (k *Keyboard) Prompting() (printed int64, prompting bool) {
	return k.terminal.Received(), k.terminal.FullScreen() || prompt().MatchString(k.terminal.Line())
}

func (k *Keyboard) typedLine() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.line
}

// typeText types, gives the program a moment to answer, and returns what it has
// shown meanwhile. Hidden text is masked in the record if the program prints it.
func (k *Keyboard) typeText(ctx context.Context, text string, hidden bool) (shown string, err error) {
	limits, stdout := k.at.Inventory.Limits, &k.at.Output.Stdout
	k.Flush()
	before := stdout.Size()
	k.mu.Lock()
	line := k.line + text
	k.line = output.Clip(line[strings.LastIndexAny(line, "\r\n\x03\x15")+1:], limits.CommandBytes)
	if hidden {
		k.line = ""
		k.at.Masks.Hide(strings.TrimRight(text, "\r\n"))
	}
	k.mu.Unlock()
	if err := k.terminal.Type(ctx, text); err != nil {
		return "", err
	}
	k.awaitQuiet(ctx)
	k.Flush()
	return stdout.Last(k.at.Masks.Reply(), before, limits.ReplyBytes).Text, nil
}

// awaitQuiet waits until the program has printed nothing for a moment, or has ended.
func (k *Keyboard) awaitQuiet(ctx context.Context) {
	const quiet, most = 150 * time.Millisecond, time.Second
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	for {
		seen := k.terminal.Received()
		select {
		case <-time.After(quiet):
		case <-k.done:
		case <-ctx.Done():
			return
		}
		if k.terminal.Received() == seen {
			return
		}
	}
}
