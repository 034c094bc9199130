package demo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"termgate/configs"
	"termgate/targets/demohost"
)

// A Sandbox is a whole made-up set-up in one temporary directory: a home, a
// project, and SSH hosts on loopback.
type Sandbox struct {
	dir    string
	hosts  []*demohost.Host
	Config *configs.Config
}

// demoVersions is what each host has deployed. One lags, for the tour to find.
var demoVersions = []string{"2.4.1", "2.4.1", "2.3.9"}

// EnterSandbox builds a sandbox and replaces this process's environment, so that
// the user's own settings, keys and SSH agent are out of reach.
func EnterSandbox() (*Sandbox, error) {
	dir, err := os.MkdirTemp("", "termgate-demo-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{dir: dir}
	if err := s.populate(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) populate() error {
	home, searchPath := filepath.Join(s.dir, "home"), os.Getenv("PATH")
	os.Clearenv()
	if err := errors.Join(os.Setenv("HOME", home), os.Setenv("PATH", searchPath)); err != nil {
		return err
	}
	paths, err := configs.Locate("")
	if err != nil {
		return err
	}
	files := map[string]string{
		filepath.Join(home, "shop/shop.log"): "09:00:01 INFO  starting\n09:00:02 ERROR the cache is stale\n",
	}
	var settings strings.Builder
	settings.WriteString("mode: inspect\nworkspace: ~/shop\nhosts:\n")
	for i, deployed := range demoVersions {
		name := fmt.Sprintf("web-%d", i+1)
		host, err := demohost.Start(filepath.Join(s.dir, name))
		if err != nil {
			return err
		}
		s.hosts = append(s.hosts, host)
		if err := host.Enroll(home); err != nil {
			return err
		}
		fmt.Fprintf(&settings, "- {name: %s, address: 127.0.0.1, port: %d, user: deploy, mode: confirm, groups: [web]}\n", name, host.Port)
		files[filepath.Join(host.Home, "VERSION")] = deployed + "\n"
		files[filepath.Join(host.Home, "app/cache/stale")] = ""
	}
	settings.WriteString("rules:\n- {action: allow, command: sleep *}\n- {action: allow, command: export RELEASE=blue}\n- {action: allow, command: touch migrated}\n")
	files[paths.File] = settings.String()
	for path, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			return err
		}
	}
	s.Config, err = configs.Load(paths, nil)
	return err
}

// CutLinks drops the connections to all hosts.
func (s *Sandbox) CutLinks() {
	for _, host := range s.hosts {
		host.CutLinks()
	}
}

// Close stops the hosts and removes the directory.
func (s *Sandbox) Close() error {
	var failures []error
	for _, host := range s.hosts {
		failures = append(failures, host.Close())
	}
	return errors.Join(append(failures, os.RemoveAll(s.dir))...)
}
