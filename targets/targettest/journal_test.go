package targettest_test

import (
	"errors"
	"testing"
	"time"

	"termgate/targets/shell"
)

// change runs a line under a journal that keeps so many bytes, and releases it.
func (r *rig) change(line string, logBytes int64, stored <-chan struct{}) (stdout string, err error) {
	r.Helper()
	c := shell.Command{Line: line}
	c.Handle, err = r.session.Protect(r.Context(), c, time.Minute, logBytes)
	if err != nil {
		return "", err
	}
	run := r.begin(c)
	got := run.wait()
	run.Release(stored)
	return got.stdout, got.Err
}

func TestAChangeWaitsForTheReceiptOfTheLast(t *testing.T) {
	on(t, []string{"local"}, func(r *rig) {
		stored := make(chan struct{})
		_, err := r.change("kept=yes", 1<<20, stored)
		must(r, err)
		if _, err := r.change("touch early", 0, stored); !errors.Is(err, shell.ErrReceiptOwed) { // which needs another journal
			r.Errorf("got %v", err)
		}
		r.absent("early")
		close(stored)
		if stdout, err := r.change("echo $kept", 0, stored); err != nil || stdout != "yes\n" {
			r.Errorf("got %q, %v", stdout, err)
		}
	})
}
