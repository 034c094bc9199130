package screen_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"termgate/targets"
	"termgate/targets/screen"
	"termgate/targets/targettest"
)

// A terminal runs a real program, and follows its text as an agent would.
type terminal struct {
	t        *testing.T
	screen   *screen.Screen
	keyboard *os.File
	ended    chan struct{}

	mu   sync.Mutex
	text strings.Builder
}

func run(t *testing.T, dir, program string, args ...string) *terminal {
	cmd := exec.Command(targettest.Need(t, program), args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TERM=" + targets.TerminalType, "LANG=C.UTF-8", "PS1=$ ", "PATH=" + os.Getenv("PATH")}
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, keyboard: master, ended: make(chan struct{})}
	term.screen = screen.New(targets.Size{Columns: 80, Rows: 24}, term, master)
	go func() {
		defer close(term.ended)
		_, _ = io.Copy(term.screen, master) // a pty ends with EIO
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		<-term.ended
		term.screen.Close()
		master.Close()
		if t.Failed() {
			t.Logf("the text:\n%s", term.read())
		}
	})
	return term
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.text.Write(p)
}

func (term *terminal) read() string {
	term.screen.Flush()
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.text.String()
}

// press types keys, and waits for the text that follows to hold want.
func (term *terminal) press(keys, want string) {
	term.t.Helper()
	before := len(term.read())
	if keys == "" {
		before = 0
	}
	if _, err := term.keyboard.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
	targettest.Await(term.t, want, func() bool { return strings.Contains(term.read()[before:], want) })
}

func TestREPL(t *testing.T) {
	term := run(t, t.TempDir(), "bash", "--norc")
	long := strings.Repeat("word ", 40) + "end"
	term.press("", "$ ")
	term.press("echo $((6*7))\r", "42\n$ ")
	term.press("echo "+long+"\r", "\n"+long+"\n$ ")
	term.press("clear\r", "clear\n$ ")
	if got, want := term.read(), "$ echo $((6*7))\n42\n$ echo "+long+"\n"+long+"\n$ clear\n$ "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := term.screen.Line(); got != "$ " {
		t.Errorf("the prompt is %q", got)
	}
}

func TestVi(t *testing.T) {
	dir := t.TempDir()
	targettest.AppendFile(t, filepath.Join(dir, "notes"), "first\nsecond\n")
	term := run(t, dir, "vi", "notes")
	term.press("", "first\nsecond\n~\n")
	term.press("jAmore\x1b", "first\nsecondmore\n~\n")
	term.press("ggdd", "secondmore\n~\n~\n")
}

func TestTop(t *testing.T) {
	term := run(t, t.TempDir(), "top", "-d", "0.2")
	targettest.Await(t, "three whole screens", func() bool {
		whole := 0
		for frame := range strings.SplitSeq(term.read(), "load average") {
			if strings.Contains(frame, "Tasks:") && strings.Contains(frame, "COMMAND\n") {
				whole++
			}
		}
		return whole >= 3
	})
}
