package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// A ui is how a command talks to whoever started it. Results go to out;
// questions, progress and remarks go to err.
type ui struct {
	out, err *stream
	json     bool

	answers func() <-chan string

	mu          sync.Mutex // held while err shows a question
	progressing bool
}

func newUI() *ui {
	return &ui{out: newStream(os.Stdout), err: newStream(os.Stderr), answers: sync.OnceValue(readLines)}
}

func stdinIsTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// attended reports whether a person can see a question and answer it.
func (u *ui) attended() bool { return u.err.terminal && stdinIsTerminal() }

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

// confirm shows details and asks a question, to which anything but yes is no.
func (u *ui) confirm(ctx context.Context, details, question string) (bool, error) {
	u.endProgress()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.err.printf("%s", details)
	u.err.styledf(bold, "%s [y/N] ", question)
	select {
	case line := <-u.answers():
		answer := strings.ToLower(strings.TrimSpace(line))
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		u.err.printf("\n")
		return false, context.Cause(ctx)
	}
}

// progress replaces the last line of a terminal, unless a question stands there.
func (u *ui) progress(message string) {
	if !u.err.animated() || !u.mu.TryLock() {
		return
	}
	defer u.mu.Unlock()
	u.progressing = true
	fmt.Fprint(u.err, eraseLine, u.err.paint(dim, clip(oneLine(message), u.err.width()-1)))
}

func (u *ui) endProgress() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.progressing {
		u.progressing = false
		fmt.Fprint(u.err, eraseLine)
	}
}

const eraseLine = "\r\x1b[K"

// report prints value under --json, and otherwise calls show.
func (u *ui) report(value any, show func()) error {
	if u.json {
		return u.out.printJSON(value)
	}
	show()
	return nil
}
