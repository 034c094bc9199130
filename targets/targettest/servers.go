package targettest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Server is a real SSH server on loopback. It stops when the test ends.
type Server struct {
	Port int
	// Home is the account's scratch home on the host, where shells start. Its
	// .ssh/authorized_keys holds the user's key.
	Home string
	// HostKey is the server's Ed25519 key, the only one that the user knows.
	// OpenSSH has an ECDSA key as well.
	HostKey string

	t         testing.TB
	dir       string
	env       []string
	argv      func() []string
	listening string // what the log says once the port is open
	loggedIn  string // what the log says of each login
	process   *exec.Cmd
	exited    chan struct{}
}

// OpenSSH starts sshd with bash as the login shell, and makes it known to the
// user under alias. The options are lines of sshd_config, and win over the usual ones.
func (u *User) OpenSSH(t testing.TB, alias string, sshdOptions ...string) *Server {
	t.Helper()
	return u.OpenSSHWithShell(t, alias, "bash", sshdOptions...)
}

// OpenSSHWithShell is [User.OpenSSH] with another login shell, such as "zsh" or "fish".
func (u *User) OpenSSHWithShell(t testing.TB, alias, loginShell string, sshdOptions ...string) *Server {
	t.Helper()
	sshd := Need(t, "sshd")
	s := u.newServer(t, Need(t, loginShell))
	if os.Getuid() == 0 {
		mustSucceed(t, os.MkdirAll("/run/sshd", 0o755)) // root's sshd confines itself there
	}
	// Without this directory, fish's first start reads every manual page in the background.
	mustSucceed(t, os.MkdirAll(filepath.Join(s.Home, ".local/share/fish/generated_completions"), 0o700))

	s.HostKey = writeEd25519Key(t, s.path("ed25519"))
	second, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	mustSucceed(t, err)
	writeKeyPair(t, s.path("ecdsa"), second)
	config := fmt.Sprintf("HostKey %s\nHostKey %s\n%s\n", s.path("ecdsa"), s.path("ed25519"), strings.Join(sshdOptions, "\n")) +
		"ListenAddress 127.0.0.1\nPidFile none\nStrictModes no\nUsePAM no\nPrintMotd no\nPrintLastLog no\n" +
		"PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
	AppendFile(t, s.path("sshd_config"), config)

	s.listening, s.loggedIn = "Server listening on", "Accepted publickey"
	s.argv = func() []string {
		return []string{sshd, "-D", "-e", "-f", s.path("sshd_config"), "-p", fmt.Sprint(s.Port)}
	}
	return u.launch(s, alias)
}

// Dropbear starts a server like that of a small device, and makes it known to
// the user under alias. /bin/sh stands for busybox's, and PATH holds only busybox.
func (u *User) Dropbear(t testing.TB, alias string) *Server {
	t.Helper()
	dropbear, convert, busybox := Need(t, "dropbear"), Need(t, "dropbearconvert"), Need(t, "busybox")
	s := u.newServer(t, "/bin/sh")
	run := func(argv ...string) {
		if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", argv[0], err, output)
		}
	}
	s.HostKey = writeEd25519Key(t, s.path("ed25519"))
	run(convert, "openssh", "dropbear", s.path("ed25519"), s.path("key"))

	bin := s.path("bin")
	mustSucceed(t, os.Mkdir(bin, 0o700))
	run(busybox, "--install", "-s", bin)
	// The profile undoes what this machine's /etc/profile adds to PATH.
	AppendFile(t, filepath.Join(s.Home, ".profile"), "export PATH="+bin+"\n")
	AppendFile(t, s.path("enter"), fmt.Sprintf(`export PATH=%[1]s SHELL=%[1]s/sh
command=$SSH_ORIGINAL_COMMAND
case $command in "exec /bin/sh"*) command="exec $SHELL${command#exec /bin/sh}" ;; esac
exec "$SHELL" -c "$command"
`, bin))

	s.listening, s.loggedIn = "Not backgrounding", "auth succeeded"
	s.argv = func() []string {
		return []string{
			dropbear, "-F", "-E", "-m", "-s", "-r", s.path("key"), "-P", s.path("pid"),
			"-p", fmt.Sprint("127.0.0.1:", s.Port), "-c", ". " + s.path("enter"),
		}
	}
	return u.launch(s, alias)
}

// newServer makes the account that a server logs in.
func (u *User) newServer(t testing.TB, loginShell string) *Server {
	t.Helper()
	Need(t, "ssh") // aliases are resolved by it
	s := &Server{t: t, dir: scratchDir(t)}
	s.Home = s.path("home")
	s.env = []string{
		"LD_PRELOAD=" + needNSSWrapper(t),
		"NSS_WRAPPER_PASSWD=" + s.path("passwd"),
		"NSS_WRAPPER_GROUP=" + s.path("group"),
	}
	AppendFile(t, s.path("passwd"), fmt.Sprintf("%s:*:%d:%d::%s:%s\nsshd:*:65533:65533::/run/sshd:/bin/false\n",
		u.Name, os.Getuid(), os.Getgid(), s.Home, loginShell))
	AppendFile(t, s.path("group"), fmt.Sprintf("%s:*:%d:\n", u.Name, os.Getgid()))
	AppendFile(t, filepath.Join(s.Home, ".ssh/authorized_keys"), u.PublicKey+"\n")
	return s
}

func (u *User) launch(s *Server, alias string) *Server {
	s.t.Helper()
	s.t.Cleanup(s.Stop)
	s.Port = FreePort(s.t)
	s.start()
	u.Alias(s.t, alias, s.Port)
	u.Know(s.t, s.Port, s.HostKey)
	return s
}

// start runs the server, and waits until it listens.
func (s *Server) start() {
	s.t.Helper()
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	mustSucceed(s.t, err)
	defer log.Close()
	before := len(s.Log())

	argv := s.argv()
	process, exited := exec.Command(argv[0], argv[1:]...), make(chan struct{})
	process.Env, process.Dir, process.Stderr = s.env, s.dir, log
	mustSucceed(s.t, process.Start())
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // it is killed, or its log says why it ended
		close(exited)
	}()
	Await(s.t, "the server to listen", func() bool {
		if !s.running() {
			s.t.Fatalf("the server did not start:\n%s", s.Log())
		}
		return strings.Contains(s.Log()[before:], s.listening)
	})
}

func (s *Server) running() bool {
	if s.process == nil {
		return false
	}
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// Stop ends the server and all that runs on it, as a reboot would.
func (s *Server) Stop() {
	s.t.Helper()
	if s.running() {
		killTree(s.t, s.process.Process.Pid, "HOME="+s.Home)
		<-s.exited
	}
}

// Restart stops the server if it runs, and starts it on the same port with the same keys.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.start()
}

// Logins counts the connections that have authenticated, over all restarts.
func (s *Server) Logins() int { return strings.Count(s.Log(), s.loggedIn) }

// Log returns all that the server has logged.
func (s *Server) Log() string {
	s.t.Helper()
	log, err := os.ReadFile(s.path("log"))
	mustSucceed(s.t, err)
	return string(log)
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }
