package shell

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"termgate/targets"
	"termgate/targets/local"
)

// Sessions are tested as callers use them, on every kind of target, in package
// targettest. These are the parts that cannot be reached from there.

func TestMain(m *testing.M) {
	local.Init()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzFraming(f *testing.F) {
	for _, output := range []string{"", "plain\n", "\x1e", "\x1e\x1e\n", "a\x1eAAAAAAAAAAAAAAAAAAAA.0\nb", strings.Repeat("x\x1e", 5000)} {
		f.Add(output, true)
		f.Add(output, false)
	}
	f.Fuzz(func(t *testing.T, output string, byteWise bool) {
		var got bytes.Buffer
		x := newExchange(&got, nil)
		frame := func(tag, rest string) string { return "\x1e" + tag + rest + "\n" }
		output += "\x1e" + x.end[:tagLength-1] // all but a frame
		var stream io.Reader = strings.NewReader(output + "!" + frame(x.begin, ".0") + frame(x.begin, "B1 2") + output + frame(x.end, "D/two") + output + frame(x.end, "+lines") + frame(x.end, ".7") + output)
		if byteWise {
			stream = iotest.OneByteReader(stream)
		}
		<-newLink(&targets.Process{Stdout: stream, Close: func() {}}, x, newTag()).gone
		if want := []string{"/two\nlines", "7"}; got.String() != output || x.lost || len(x.frames) != 2 || x.frames[0].text != want[0] || x.frames[1].text != want[1] {
			t.Errorf("got %q and %+v", got.String(), x.frames)
		}
	})
}

func TestARunsProcessesWithoutProc(t *testing.T) {
	// The run has lasted a minute. Pids wrapped around just after it began.
	table := parseTable(`ps
    1     0     1 S  9-00:00:00 init
 5000     1  5000 S    01:00:00 leader
 5001  5000  5000 S    01:00:00 shell
 5002  5001  5000 S       30:00 old job
  400  5002  5000 S       00:10 its new child
99990  5001  5000 S       01:00 job from just before
99991     1  5000 S       01:00 orphan from just before
  300  5001  5000 S+      01:00 command
  301   300   301 R       00:05 child in a group of its own
  302     1  5000 S       00:30 orphan of the run
  303   300  5000 Z       00:30 zombie
  304     1   304 S       00:30 stranger
`)
	got := pids(runScope{leader: 5000, shell: 5001, newest: 99995, elapsed: time.Minute}.selectFrom(table))
	if want := []int{5001, 300, 301, 302}; !slices.Equal(got, want) {
		t.Errorf("want %v, got %v", want, got)
	}
}

func TestAProcessNameIsOnlyAName(t *testing.T) {
	table := parseTable("proc\n100.00 50.00\n42 (a) R 1 1 (b) S 7 8 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 9000 0\n")
	if want := (process{processID{42, "9000"}, 7, 9, 'S', 10 * time.Second, "a) R 1 1 (b"}); len(table) != 1 || table[0] != want {
		t.Errorf("got %+v", table)
	}
}

// A reaper that may not signal one process stands in for a child under sudo.
func TestWhatCannotBeEndedIsNamed(t *testing.T) {
	s, dir := openSession(t)
	if _, err := s.host.reaper.ask(t.Context(), `kill() { [ "$3" != "$(cat `+quote(dir)+`/pid)" ] && command kill "$@"; }`); err != nil {
		t.Fatal(err)
	}
	ready, output := io.Pipe()
	run, err := s.Start(t.Context(), Command{Line: "sh -c 'echo $$ > pid; echo; exec sleep 300'", Dir: dir, Stdout: output, Stderr: io.Discard})
	must(t, err)
	_, err = ready.Read(make([]byte, 1))
	must(t, err)
	ready.Close()
	pid, _ := os.ReadFile(dir + "/pid")
	named := "(pid " + strings.TrimSpace(string(pid)) + ")"
	if err := run.Pause(t.Context()); err == nil || !strings.Contains(err.Error(), named) {
		t.Errorf("pausing: %v", err)
	}
	if _, err := run.Kill(t.Context()); err == nil || !strings.Contains(err.Error(), named) {
		t.Errorf("killing: %v", err)
	}
	run.Finish()
	if _, err := s.host.reaper.ask(t.Context(), "unset -f kill"); err != nil {
		t.Fatal(err)
	}
}

func openSession(t *testing.T) (*Session, string) {
	host := NewHost(local.New(local.Options{Env: []string{"PATH=" + os.Getenv("PATH")}}), false)
	t.Cleanup(func() { host.Close() })
	s, err := host.Open(context.Background(), Options{Workspace: t.TempDir()})
	must(t, err)
	t.Cleanup(s.Close)
	return s, s.Workspace
}

func TestLook(t *testing.T) {
	s, dir := openSession(t)
	for _, name := range []string{"a/b/file", "a/b/*", "a/$(touch x) 'y'\nz"} {
		must(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		must(t, os.WriteFile(dir+"/"+name, nil, 0o644))
	}
	for link, to := range map[string]string{"deep": "a/b", "abs": dir + "/deep/file", "dangling": "nowhere\n", "loop": "loop"} {
		must(t, os.Symlink(to, dir+"/"+link))
	}
	in := func(name string) string {
		if name == "" {
			return ""
		}
		return dir + "/" + name
	}
	for _, want := range []Entry{
		{"deep", "deep", "a/b", true, true},
		{"deep/", "a/b", "a/b", true, true},
		{"deep/..", "a", "a", true, true},
		{"abs", "abs", "a/b/file", false, true},
		{"dangling", "dangling", "nowhere\n", false, true},
		{"missing/../deep/new", "a/b/new", "a/b/new", false, false},
		{"loop", "loop", "", false, true},
		{"loop/x", "", "", false, false},
	} {
		want.Path, want.Link, want.Real = in(want.Path), in(want.Link), in(want.Real)
		if found, err := s.Look(t.Context(), Query{Paths: []string{want.Path}}, 10); err != nil || found.Paths[0] != want {
			t.Errorf("want %+v, got %+v, %v", want, found, err)
		}
	}
	for pattern, want := range map[string]int{"d??p/*": 2, `a/b/\*`: 1, "a/$(touch x) 'y'\n[[:lower:]]": 1, "a/[!b]*": 1, "none*": 0, "`touch x`*;": 0} {
		if found, err := s.Look(t.Context(), Query{Globs: []string{in(pattern)}}, 10); err != nil || len(found.Globs[0]) != want {
			t.Errorf("%q: want %d matches, got %+v, %v", pattern, want, found, err)
		}
	}
	// A match is what the same path is when it is asked for.
	for _, pattern := range []string{"*", "*/*", "*/", "*/..", "deep/../*", "a/.*", "*/../*/*"} {
		found, err := s.Look(t.Context(), Query{Globs: []string{in("none*"), in(pattern)}}, 100)
		must(t, err)
		for _, match := range found.Globs[1] {
			if alone, err := s.Look(t.Context(), Query{Paths: []string{match.Path}}, 1); err != nil || alone.Paths[0] != match {
				t.Errorf("%s: want %+v, got %+v, %v", pattern, alone.Paths, match, err)
			}
		}
		if len(found.Globs[1]) < 2 && pattern != "a/.*" {
			t.Errorf("%s matches only %+v", pattern, found.Globs[1])
		}
	}
	for i := range 20 {
		must(t, os.Mkdir(in(strconv.Itoa(i)), 0o755))
	}
	// Followed to its end, this pattern has 20^10 matches.
	if found, err := s.Look(t.Context(), Query{Globs: []string{in(strings.Repeat("*/../", 10) + "x"), in("a")}}, 100); err != nil || !found.TooMany || len(found.Globs) != 2 {
		t.Errorf("got %+v, %v", found, err)
	}
}
