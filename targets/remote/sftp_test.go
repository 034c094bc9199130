package remote_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"termgate/targets"
	"termgate/targets/targettest"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func openFiles(t testing.TB, target targets.Target) targets.Files {
	t.Helper()
	files, err := target.Files(t.Context(), "")
	must(t, err)
	t.Cleanup(func() { files.Close() })
	return files
}

func upload(t testing.TB, files targets.Files, path string, data []byte) {
	t.Helper()
	w, err := files.Create(path)
	must(t, err)
	_, err = io.Copy(w, struct{ io.Reader }{bytes.NewReader(data)}) // in small writes
	must(t, errors.Join(err, w.Sync(), w.Close()))
}

func download(t testing.TB, files targets.Files, path string) []byte {
	t.Helper()
	r, err := files.Open(path)
	must(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	must(t, err)
	return data
}

func TestFileContentsRoundTrip(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	files, path := openFiles(t, c.target("box")), filepath.Join(s.Home, "it's a file")
	for _, size := range []int{0, 1, 32 << 10, 32<<10 + 1, 5<<20 + 3} {
		data := noise(size)
		upload(t, files, path, data)
		if read(t, path) != string(data) || !bytes.Equal(download(t, files, path), data) {
			t.Errorf("a file of %d bytes came back changed", size)
		}
		must(t, files.Remove(path))
	}
}

func TestFileOperations(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	files, dir := openFiles(t, c.target("box")), filepath.Join(s.Home, "a/b")
	must(t, files.MkdirAll(dir))
	upload(t, files, dir+"/old", []byte("old"))
	w, err := files.Create(dir + "/new")
	must(t, err)
	if info, err := files.Lstat(dir + "/new"); err != nil || info.Mode() != 0o600 || info.UID != os.Getuid() || info.GID != os.Getgid() {
		t.Errorf("a new file is %+v (%v)", info, err)
	}
	_, err = io.WriteString(w, "new")
	must(t, errors.Join(err, w.Chown(os.Getuid(), os.Getgid()), w.Chmod(0o640), w.Close(), files.Rename(dir+"/new", dir+"/old")))
	must(t, os.Symlink("old", dir+"/link"))

	modes := map[string]fs.FileMode{}
	entries, err := files.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		modes[entry.Name()] = entry.Mode()
	}
	if len(modes) != 2 || modes["old"] != 0o640 || modes["link"].Type() != fs.ModeSymlink || read(t, dir+"/old") != "new" {
		t.Errorf("the directory holds %v", modes)
	}
	if destination, err := files.Readlink(dir + "/link"); destination != "old" {
		t.Errorf("the link leads to %q (%v)", destination, err)
	}

	if _, err := files.Create(dir + "/link"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating over a link: %v", err)
	}
	_, err = files.Open(dir + "/absent")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a missing file: %v", err)
	}
	wantError(t, err, dir+"/absent")
	must(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	_, err = files.Open(dir + "/pipe")
	wantError(t, err, "named pipe")
}

func TestFilesShareASessionAndReconnect(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "MaxSessions 1")
	relay := c.Relay(t, "far", s)
	target, path := c.target("far"), filepath.Join(s.Home, "large")
	upload(t, openFiles(t, target), path, noise(1<<20))
	r, err := openFiles(t, target).Open(path)
	must(t, err)
	wantLogins(t, s, 1)

	relay.Cut()
	if data, err := io.ReadAll(r); err == nil {
		t.Errorf("a lost connection read as the end of the file, after %d bytes", len(data))
	}
	r.Close()
	if got := download(t, openFiles(t, target), path); len(got) != 1<<20 {
		t.Errorf("after reconnecting: %d bytes", len(got))
	}
}

func TestHostsWithoutSFTP(t *testing.T) {
	c := newClient(t)
	c.OpenSSH(t, "refuses", "Subsystem other /bin/false")
	c.OpenSSH(t, "lacks", "Subsystem sftp /absent/sftp-server")
	for _, host := range []string{"refuses", "lacks"} {
		target := c.target(host)
		_, err := target.Files(t.Context(), "")
		wantError(t, err, host+" offers no SFTP")
		must(t, ping(start(t, target, targets.Launch{})))
	}
}

func TestSFTPBehindANoisyShell(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "Subsystem sftp "+targettest.Need(t, "/usr/lib/openssh/sftp-server"))
	rc, noisy := filepath.Join(s.Home, ".bashrc"), "echo welcome; echo warning >&2\n"
	targettest.AppendFile(t, rc, noisy)
	if got := download(t, openFiles(t, c.target("box")), rc); string(got) != noisy {
		t.Errorf("read %q", got)
	}
}
