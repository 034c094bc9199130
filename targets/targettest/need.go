// Package targettest starts real SSH servers for tests. Its own tests are the
// session suite: what a shell session does, on every kind of target.
package targettest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Need returns the path of a program. Without it the test is skipped, or
// fails if CI is "true".
func Need(t testing.TB, program string) string {
	t.Helper()
	// Servers live in sbin, which an ordinary user's PATH lacks.
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, program)
	return ""
}

// needNSSWrapper returns the path of nss_wrapper, a library that shows one
// process another passwd file. It gives the servers an account with a scratch
// home and any login shell, and takes no privilege.
func needNSSWrapper(t testing.TB) string {
	t.Helper()
	for _, pattern := range []string{"/usr/lib*/libnss_wrapper.so", "/usr/lib/*/libnss_wrapper.so"} {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return found[0]
		}
	}
	missing(t, "nss_wrapper (Debian's libnss-wrapper)")
	return ""
}

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed, and CI=true forbids skipping", what)
	}
	t.Skipf("%s is not installed", what)
}

// Await polls until done reports true, and fails the test if that takes long.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// PathWithoutBash returns a directory of the programs that the suite uses, with dash as sh.
func PathWithoutBash(t testing.TB) string {
	dir := scratchDir(t)
	mustSucceed(t, os.Symlink(Need(t, "dash"), dir+"/sh"))
	for name := range strings.FieldsSeq("cat env grep head ls mkdir nohup rm rmdir seq sleep stty touch tr true wc yes") {
		mustSucceed(t, os.Symlink(Need(t, name), dir+"/"+name))
	}
	return dir
}
