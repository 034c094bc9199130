package targettest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The account of [User.OpenSSHWithAccount].
const (
	AccountName = "deploy"
	AccountID   = 61234
)

// An Account is a user who is not root.
type Account struct {
	Password string
	// Sudoers holds lines of sudoers. By default the account may run anything, with its password.
	Sudoers string
	// Setup is shell code for root to run in the server's namespace first, in the account's home.
	Setup string
	// Busybox makes the shell and the utilities busybox's, as on a small device.
	Busybox bool
	// SSHDOptions are lines of sshd_config, and win over the usual ones.
	SSHDOptions []string
}

// OpenSSHWithAccount is [User.OpenSSH] with real passwords and real sudo. The
// account and its rights exist only in the server's own mount namespace, which it
// takes root to make.
func (u *User) OpenSSHWithAccount(t testing.TB, alias string, a Account) *Server {
	t.Helper()
	if os.Getuid() != 0 {
		t.Skip("only root can make a namespace in which sudo works")
	}
	Need(t, "sudo")
	s := &Server{t: t, dir: scratchDir(t), env: []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}}
	s.Home = s.path("home")
	AppendFile(t, s.Home+"/.ssh/authorized_keys", u.PublicKey+"\n")
	s.HostKey = writeEd25519Key(t, s.path("ed25519"))
	hash, err := exec.Command(Need(t, "openssl"), "passwd", "-6", "--", a.Password).Output()
	mustSucceed(t, err)
	if a.Sudoers == "" {
		a.Sudoers = AccountName + " ALL=(ALL) ALL"
	}
	shell := "/bin/bash"
	if a.Busybox {
		shell = "/bin/sh"
		a.Setup += "\n" + useBusybox(Need(t, "busybox"), s.path("bin"))
	}
	AppendFile(t, s.path("passwd"), fmt.Sprintf("root:x:0:0::/root:/bin/sh\nsshd:x:65533:65533::/run/sshd:/bin/false\n%s:x:%d:%[2]d::%s:%s\n", AccountName, AccountID, s.Home, shell))
	AppendFile(t, s.path("shadow"), fmt.Sprintf("root:*:20000::::::\n%s:%s:20000::::::\n", AccountName, strings.TrimSpace(string(hash))))
	AppendFile(t, s.path("sudoers"), fmt.Sprintf("Defaults env_reset, !fqdn, !lecture, !syslog, !mail_no_user, loglinelen=0, logfile=%s\n%s\n", s.path("sudo.log"), a.Sudoers))
	// No delay follows a wrong password, and each failure that a lock-out would count is logged.
	AppendFile(t, s.path("pam"), fmt.Sprintf("auth sufficient pam_unix.so nodelay\nauth optional pam_exec.so quiet seteuid log=%s /bin/true\nauth required pam_deny.so\n"+
		"account required pam_permit.so\nsession required pam_permit.so\n", s.path("pam.log")))
	AppendFile(t, s.path("sshd_config"), fmt.Sprintf("%s\nHostKey %s\nListenAddress 127.0.0.1\nPidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n",
		strings.Join(a.SSHDOptions, "\n"), s.path("ed25519")))
	script := fmt.Sprintf(`set -e
chmod 755 .; chown -R %d:%[1]d home; chmod 644 passwd; chmod 440 sudoers
for file in passwd shadow sudoers; do mount --bind $file /etc/$file; done
mount --bind pam /etc/pam.d/sudo
mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd
cd home
%s
exec %s -D -e -f %s -p "$0"`, AccountID, a.Setup, Need(t, "sshd"), s.path("sshd_config"))

	s.listening, s.loggedIn = "Server listening on", "Accepted "
	s.argv = func() []string {
		return []string{Need(t, "unshare"), "--mount", "/bin/sh", "-c", script, fmt.Sprint(s.Port)}
	}
	AppendFile(t, u.Path("config"), fmt.Sprintf("Host %s\nUser %s\n", alias, AccountName))
	return u.launch(s, alias)
}

// useBusybox returns the code that leaves only busybox and sudo in /usr/bin.
func useBusybox(busybox, dir string) string {
	return fmt.Sprintf(`mkdir %[2]s; mount -t tmpfs -o mode=755 none %[2]s; cp -p %[1]s /usr/bin/sudo %[2]s
for name in $(%[1]s --list); do [ $name = busybox ] || echo $name; done | (cd %[2]s; xargs -n1 ./busybox ln -s busybox)
mount --bind %[2]s /usr/bin`, busybox, dir)
}

// SudoLog returns what sudo has logged on a server with an [Account].
func (s *Server) SudoLog() string {
	log, _ := os.ReadFile(s.path("sudo.log")) // there is none before the first use
	return string(log)
}

// SudoFailures counts the failed authentications that sudo has had there.
func (s *Server) SudoFailures() int {
	log, _ := os.ReadFile(s.path("pam.log")) // there is none before the first
	return strings.Count(string(log), "\n")
}
