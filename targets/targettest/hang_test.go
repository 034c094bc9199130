package targettest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"termgate/targets/shell"
	"termgate/targets/targettest"
)

// hang starts n look-ups that never end by themselves, and returns once they all
// wait. A repository whose configuration is a named pipe stands in for a dead mount.
func (r *rig) hang(ctx context.Context, n int) (errs <-chan error) {
	results := make(chan error, n)
	var pipes []string
	for i := range n {
		repo := fmt.Sprint("repo", i)
		r.write(repo+"/.git/HEAD", "ref: refs/heads/main\n")
		r.write(repo+"/.git/objects/empty", "")
		r.write(repo+"/.git/refs/empty", "")
		pipes = append(pipes, r.path(repo+"/.git/config"))
		must(r, syscall.Mkfifo(pipes[i], 0o600))
		go func() {
			_, err := r.session.Look(ctx, shell.Query{Repos: []string{r.path(repo)}}, 1)
			results <- err
		}()
	}
	for _, pipe := range pipes {
		targettest.Await(r, "git to open "+pipe, func() bool {
			writer, err := os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			if err == nil {
				r.Cleanup(func() { writer.Close() })
			}
			return err == nil
		})
	}
	return results
}

func (r *rig) lookAtHome() error {
	_, err := r.session.Look(r.Context(), shell.Query{Paths: []string{r.home}}, 1)
	return err
}

func TestHungLookups(t *testing.T) {
	targettest.Need(t, "git")
	on(t, bothKinds, func(r *rig) {
		const n = 12
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		errs := r.hang(ctx, n)
		must(r, r.lookAtHome())
		if len(errs) > 0 {
			r.Fatalf("a look-up did not hang: %v", <-errs)
		}
		cancel()
		for range n {
			if err := <-errs; !errors.Is(err, context.Canceled) {
				r.Errorf("got %v", err)
			}
		}
		targettest.Await(r, "git to be ended", func() bool {
			writer, err := os.OpenFile(r.path("repo0/.git/config"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
			writer.Close()
			return errors.Is(err, syscall.ENXIO) // it has no reader
		})

		errs = r.open(shell.Options{}).hang(r.Context(), 1)
		must(r, r.host.Close())
		if err := <-errs; err == nil || strings.Contains(err.Error(), "within") {
			r.Errorf("closing did not end the look-up: %v", err)
		}
	})
}

func TestASessionHasOnlyItsShareOfHungLookups(t *testing.T) {
	targettest.Need(t, "git")
	on(t, []string{"local"}, func(r *rig) {
		r.hang(r.Context(), 32)
		if err := r.lookAtHome(); err == nil || !strings.Contains(err.Error(), "hung") {
			r.Errorf("got %v", err)
		}
		must(r, r.open(shell.Options{}).lookAtHome())
	})
}

func TestABurstOfLookupsIsNotRefused(t *testing.T) {
	on(t, bothKinds, func(r *rig) {
		var lookups sync.WaitGroup
		for range 200 {
			lookups.Go(func() {
				if err := r.lookAtHome(); err != nil {
					r.Error(err)
				}
			})
		}
		lookups.Wait()
	})
}
