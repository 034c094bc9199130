package remote

import (
	"os/user"
	"path/filepath"
	"testing"
)

func TestExpandHome(t *testing.T) {
	root, err := user.Lookup("root")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"~": "/home/me", "~/.ssh/id": "/home/me/.ssh/id", "~root/id": filepath.Join(root.HomeDir, "id"),
		"~no-such-user/id": "~no-such-user/id", "keys/~/id": "keys/~/id",
	} {
		if got := expandHome(path, "/home/me"); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
