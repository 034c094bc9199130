package local

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// readable lists what a confined shell may read: all but the home and state
// directories, and of the home directory what allowed reads need.
func (f confinement) readable() []string {
	home, state := resolve(f.Home), resolve(f.State)
	paths := allExcept("/", home, state)
	needed := slices.Concat([]string{f.Workspace}, gitDirs(f.Workspace, home), gitConfiguration(f.Home))
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) && !within(home, resolve(dir)) {
			needed = append(needed, dir)
		}
	}
	for _, path := range needed {
		path = resolve(path)
		if path != "" {
			paths = append(paths, allExcept(path, state)...)
		}
	}
	return paths
}

// resolve returns the real path, or nothing if there is none.
func resolve(path string) string {
	if path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

func within(path, dir string) bool {
	return path != "" && dir != "" && (path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/"))
}

// allExcept covers root except for the hidden directories. Landlock can only
// allow, so this names all that stands beside them on the way down.
func allExcept(root string, hidden ...string) []string {
	hidden = slices.DeleteFunc(slices.Clone(hidden), func(dir string) bool { return dir == "/" }) // an account without a home
	if slices.ContainsFunc(hidden, func(dir string) bool { return within(root, dir) }) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(dir string) bool { return within(dir, root) }) {
		return []string{root}
	}
	entries, _ := os.ReadDir(root) // what cannot be listed stays closed
	var paths []string
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			paths = append(paths, allExcept(filepath.Join(root, entry.Name()), hidden...)...)
		}
	}
	return paths
}

// gitDirs finds the repository of a workspace that is part of a larger work
// tree, or is a linked one. That tree is included unless it holds the home, since
// git takes a file that it cannot open for a changed one.
func gitDirs(workspace, home string) []string {
	for dir := workspace; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		if _, err := os.Stat(dotGit); err != nil {
			continue
		}
		paths := []string{dotGit}
		if !within(home, resolve(dir)) {
			paths = append(paths, dir)
		}
		linked := follow(dir, ".git", "gitdir: ")
		for _, candidate := range []string{linked, follow(linked, "commondir", "")} {
			// The workspace names these, so they count only if they are repositories.
			if _, err := os.Stat(filepath.Join(candidate, "HEAD")); candidate != "" && err == nil {
				paths = append(paths, candidate)
			}
		}
		return paths
	}
	return nil
}

// follow returns the path that a one-line file in dir names after prefix.
func follow(dir, file, prefix string) string {
	text, err := os.ReadFile(filepath.Join(dir, file))
	if dir == "" || err != nil {
		return ""
	}
	return under(dir, strings.TrimPrefix(strings.TrimSpace(string(text)), prefix))
}

func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// gitConfiguration lists the user's git settings and the files that they name.
// Git stops at one that it may not read. Stored credentials are not among them.
func gitConfiguration(home string) []string {
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	configs := []string{os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"), filepath.Join(xdg, "config")}
	paths := []string{filepath.Join(xdg, "ignore"), filepath.Join(xdg, "attributes")}
	for i := 0; i < len(configs); i++ {
		if resolve(configs[i]) == "" {
			continue
		}
		// The system's git, since this process is not confined yet. It exits with 1
		// if no key matches.
		out, _ := exec.Command("/usr/bin/git", "config", "--file", configs[i], "--null", "--path", "--get-regexp",
			`^(include(if\..*)?\.path|core\.(excludes|attributes)file)$`).Output()
		for setting := range strings.SplitSeq(string(out), "\x00") {
			key, value, _ := strings.Cut(setting, "\n")
			switch path := under(filepath.Dir(configs[i]), value); {
			case value == "" || slices.Contains(configs, path):
			case strings.HasPrefix(key, "include"):
				configs = append(configs, path)
			default:
				paths = append(paths, path)
			}
		}
	}
	return append(paths, configs...)
}

// privateTemp returns the one directory in which confined shells may write. It
// is named after this process, so that what a killed one left can be removed.
func (t *Target) privateTemp() (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tempDir != "" {
		return t.tempDir, nil
	}
	parent := filepath.Join(t.options.StateDir, "tmp")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(parent) // tidying up is not worth failing for
	for _, entry := range entries {
		owner, _, _ := strings.Cut(entry.Name(), "-")
		if pid, err := strconv.Atoi(owner); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	var err error
	t.tempDir, err = os.MkdirTemp(parent, strconv.Itoa(os.Getpid())+"-")
	return t.tempDir, err
}
