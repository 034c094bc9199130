package targettest_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"termgate/targets"
	"termgate/targets/shell"
	"termgate/targets/targettest"
)

// A source is content that calls a function before its last byte.
type source struct {
	*strings.Reader
	beforeEnd func()
}

func (s source) Read(p []byte) (int, error) {
	if s.Len() <= len(p) {
		s.beforeEnd()
	}
	return s.Reader.Read(p)
}

func (r *rig) awaitNoStage() {
	r.Helper()
	targettest.Await(r, "the stage to be removed", func() bool {
		left, _ := filepath.Glob(r.path(".termgate*"))
		return len(left) == 0
	})
}

func TestAnInterruptedWriteIsAllOrNothing(t *testing.T) {
	t.Parallel()
	user := targettest.NewUser(t)
	server := user.OpenSSH(t, "box")
	relay := user.Relay(t, "far", server)
	host := remoteRig(t, user.Home, targets.Address{Host: "far"}, server.Home)
	large := strings.Repeat("new\n", 1<<20)

	for name, interrupt := range map[string]func(cancel func()){
		"cut":    func(func()) { relay.Cut() },
		"cancel": func(cancel func()) { cancel() },
	} {
		r := host.open(shell.Options{})
		r.write("file", "old\n")
		ctx, cancel := context.WithCancel(t.Context())
		content := io.MultiReader(source{strings.NewReader(large), func() { interrupt(cancel) }}, strings.NewReader(large), strings.NewReader(large))
		err := r.session.WriteFile(ctx, shell.Write{Path: r.path("file"), Content: content, Size: 3 * int64(len(large))})
		cancel()
		if r.awaitNoStage(); err == nil || !strings.Contains(err.Error(), "was not changed") || r.content("file") != "old\n" {
			t.Errorf("%s: got %v, and %.20q", name, err, r.content("file"))
		}
	}

	// A named pipe in place of the backup holds the target in its last step.
	r := host.open(shell.Options{})
	must(t, os.WriteFile(r.path("file"), []byte(large), 0o644))
	stages := make(chan string, 1)
	content := source{strings.NewReader("new\n"), func() {
		found, _ := filepath.Glob(r.path(".termgate*"))
		must(t, syscall.Mkfifo(found[0]+"/old", 0o600))
		stages <- found[0]
	}}
	done := make(chan error, 1)
	go func() {
		done <- r.session.WriteFile(t.Context(), shell.Write{Path: r.path("file"), Content: content, Size: 4})
	}()
	stage := <-stages
	backup, err := os.Open(stage + "/old")
	must(t, err)
	defer backup.Close()
	relay.Cut()
	if err := <-done; !errors.Is(err, shell.ErrWriteUnknown) || !strings.Contains(err.Error(), stage+"/old") {
		t.Errorf("a cut in the last step: %v", err)
	}
	kept, err := io.ReadAll(backup)
	must(t, err)
	if r.awaitNoStage(); string(kept) != large || r.content("file") != "new\n" {
		t.Errorf("the backup had %d bytes, and the file holds %.20q", len(kept), r.content("file"))
	}
}

// dash keeps some bytes above 0x7f for its own use, and a look-up must be exact in any shell.
func TestANameOfAnyBytesIsResolved(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this system takes only UTF-8 for a name")
	}
	on(t, everyShell, func(r *rig) {
		var odd []byte
		for c := range byte(255) {
			if c+1 != '/' {
				odd = append(odd, c+1)
			}
		}
		name := string(odd)
		r.write(name+"/"+name, "content")
		must(r, os.Symlink(name+"/"+name, r.path("link")))
		file, missing := r.path(name+"/"+name), r.path(name+"/missing/"+name)
		found, err := r.session.Look(r.Context(), shell.Query{Paths: []string{file, r.path("link"), missing}}, 1)
		must(r, err)
		for i, want := range []string{file, file, missing} {
			if got := found.Paths[i]; got.Real != want || got.Exists != (want == file) {
				r.Errorf("want %q, got %+v", want, got)
			}
		}
		files, err := r.session.OpenFiles(r.Context(), nil)
		must(r, err)
		defer files.Close()
		opened, err := files.Open(r.Context(), file)
		must(r, err)
		if content, err := io.ReadAll(opened); string(content) != "content" {
			r.Errorf("got %q, %v", content, err)
		}
	})
}

// What a pattern matches differs from shell to shell, and the session's is the one that counts.
func TestALookupMatchesWhatTheSessionWould(t *testing.T) {
	on(t, everyShell, func(r *rig) {
		for _, name := range []string{"é", "a", "b", "^", ".hidden"} {
			r.write(name, "")
		}
		for _, pattern := range []string{"?", "[^a]", ".*"} {
			found, err := r.session.Look(r.Context(), shell.Query{Globs: []string{r.dir + "/" + pattern}}, 10)
			must(r, err)
			var want strings.Builder
			for _, match := range found.Globs[0] {
				want.WriteString(match.Path + "\n")
			}
			r.prints(`printf '%s\n' `+r.dir+"/"+pattern, want.String())
		}
	})
}

func TestAPathThatHasBecomeALinkIsRefused(t *testing.T) {
	on(t, everyShell, func(r *rig) {
		r.write("real/file", "kept")
		must(r, errors.Join(os.Symlink("real", r.path("dir")), os.Symlink("real/file", r.path("file"))))
		files, err := r.session.OpenFiles(r.Context(), nil)
		must(r, err)
		defer files.Close()
		for _, name := range []string{"file", "dir/file", "dir/new"} {
			_, readErr := files.Open(r.Context(), r.path(name))
			writeErr := r.session.WriteFile(r.Context(), shell.Write{Path: r.path(name), Content: strings.NewReader("x"), Size: 1})
			for _, err := range []error{readErr, writeErr} {
				if err == nil || !strings.Contains(err.Error(), "symbolic link") {
					r.Errorf("%s: got %v", name, err)
				}
			}
		}
		described, err := files.Describe(r.Context(), r.dir, []string{"real/file", "gone", "file"})
		if err != nil || len(described) != 2 || described["real/file"].Size != 4 || described["file"].Link != "real/file" {
			r.Errorf("got %v, %v", described, err)
		}
	})
}
