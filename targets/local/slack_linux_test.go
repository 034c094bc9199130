package local

import (
	"fmt"
	"io"
	"runtime"
	"testing"

	"termgate/targets"
)

func TestCommandsKeepExactTimers(t *testing.T) {
	runtime.LockOSThread() // the thread ends with the test
	relaxed := inheritedSlack + 1e6
	setTimerSlack(relaxed)
	shell, err := New(Options{}).Start(t.Context(), targets.Launch{})
	if err != nil {
		t.Fatal(err)
	}
	defer shell.Close()
	fmt.Fprintln(shell.Stdin, "exec cat /proc/self/timerslack_ns")
	if got, err := io.ReadAll(shell.Stdout); string(got) != fmt.Sprintln(inheritedSlack) || timerSlack() != relaxed {
		t.Errorf("the command has %q (%v), and the thread is left with %d", got, err, timerSlack())
	}
}
