// Package ui is what termgate prints for a person, and asks of one. Text from
// agents and commands reaches a terminal only with its control characters spelt out.
package ui

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// A Terminal is how a command talks to whoever started it. Results go to Out;
// questions, progress and remarks go to Err.
type Terminal struct {
	Out, Err *Stream
	JSON     bool // Report prints JSON

	answers func() <-chan string

	mu          sync.Mutex // held while Err shows a question
	progressing bool
}

// New returns the process's standard streams.
func New() *Terminal {
	return &Terminal{Out: newStream(os.Stdout), Err: newStream(os.Stderr), answers: sync.OnceValue(readLines)}
}

// StdinIsTerminal reports whether standard input is a terminal.
func StdinIsTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// Attended reports whether a person can see a question and answer it.
func (t *Terminal) Attended() bool { return t.Err.terminal && StdinIsTerminal() }

// readLines is the one reader of answers: a read cannot be cancelled, so a
// question that was given up would otherwise take the answer to the next.
func readLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(os.Stdin); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return lines
}

// Confirm shows details and asks a question, to which anything but yes is no.
func (t *Terminal) Confirm(ctx context.Context, details, question string) (bool, error) {
	t.EndProgress()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Err.Printf("%s", details)
	t.Err.Styledf(Bold, "%s [y/N] ", question)
	select {
	case line := <-t.answers():
		answer := strings.ToLower(strings.TrimSpace(line))
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		t.Err.Printf("\n")
		return false, context.Cause(ctx)
	}
}

// Progress replaces the last line of a terminal, unless a question stands there.
func (t *Terminal) Progress(message string) {
	if !t.Err.redraws() || !t.mu.TryLock() {
		return
	}
	defer t.mu.Unlock()
	t.progressing = true
	fmt.Fprint(t.Err, eraseLine, t.Err.paint(Dim, Clip(OneLine(message), t.Err.width()-1)))
}

// EndProgress erases the line that Progress left.
func (t *Terminal) EndProgress() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.progressing {
		t.progressing = false
		fmt.Fprint(t.Err, eraseLine)
	}
}

const eraseLine = "\r\x1b[K"

// Report prints value under --json, and otherwise calls show.
func (t *Terminal) Report(value any, show func()) error {
	if t.JSON {
		return t.Out.PrintJSON(value)
	}
	show()
	return nil
}
