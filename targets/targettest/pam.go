package targettest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// pamLibrary does two jobs. Preloaded, it has sshd read its PAM stack from a
// scratch directory. As a module, it asks the question in its arguments.
const pamLibrary = `
extern int pam_start_confdir(const char *, const char *, const void *, const char *, void **);
extern int pam_prompt(void *, int, char **, const char *, ...);

int pam_start(const char *service, const char *user, const void *conversation, void **handle) {
	return pam_start_confdir("sshd", user, conversation, DIRECTORY, handle);
}
int pam_sm_authenticate(void *handle, int flags, int argc, const char **argv) {
	char *answer;
	return pam_prompt(handle, 1 /* PAM_PROMPT_ECHO_OFF */, &answer, "%s", argv[0]);
}
int pam_sm_setcred(void) { return 0; }
`

// OpenSSHWithPAM is [User.OpenSSH] with a password for the account, and a PAM
// stack of its own. pamAuth holds the stack's auth lines, in which the module
// "ASK [question]" asks a question and takes any answer.
func (u *User) OpenSSHWithPAM(t testing.TB, alias, password, pamAuth string, sshdOptions ...string) *Server {
	t.Helper()
	s := u.OpenSSH(t, alias, append(sshdOptions, "UsePAM yes", "PermitRootLogin yes")...)
	filter := func(input string, argv ...string) string {
		cmd := exec.Command(Need(t, argv[0]), argv[1:]...)
		cmd.Stdin = strings.NewReader(input)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", argv[0], err, output)
		}
		return strings.TrimSpace(string(output))
	}
	library := s.path("pam.so")
	filter(pamLibrary, "cc", "-shared", "-fPIC", fmt.Sprintf("-DDIRECTORY=%q", s.path("pam")), "-o", library, "-x", "c", "-")
	AppendFile(t, s.path("pam/sshd"), strings.ReplaceAll(pamAuth, "ASK", library)+
		"\nauth required pam_permit.so\naccount required pam_permit.so\nsession required pam_permit.so\n")

	accounts, err := os.ReadFile(s.path("passwd"))
	mustSucceed(t, err)
	hash := filter(password+"\n", "openssl", "passwd", "-6", "-stdin")
	mustSucceed(t, os.WriteFile(s.path("passwd"), []byte(strings.Replace(string(accounts), ":*:", ":"+hash+":", 1)), 0o600))

	s.env = append(s.env, "LD_PRELOAD="+needNSSWrapper(t)+" "+library)
	s.Restart()
	return s
}
