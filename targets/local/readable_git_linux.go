package local

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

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
func (t *Target) gitConfiguration(ctx context.Context) []string {
	home := t.options.Home
	xdg := filepath.Join(t.configHome(), "git")
	configs := []string{t.getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"), filepath.Join(xdg, "config")}
	paths := []string{filepath.Join(xdg, "ignore"), filepath.Join(xdg, "attributes")}
	for i := 0; i < len(configs); i++ {
		if resolve(configs[i]) == "" {
			continue
		}
		// The system's git, since this process is not confined. It exits with 1 if no
		// key matches.
		cmd := exec.CommandContext(ctx, "/usr/bin/git", "config", "--file", configs[i], "--null", "--path", "--get-regexp",
			`^(include(if\..*)?\.path|core\.(excludes|attributes)file)$`)
		cmd.Env, cmd.Dir = t.options.Env, "/"
		out, _ := cmd.Output()
		for setting := range strings.SplitSeq(string(out), "\x00") {
			key, value, _ := strings.Cut(setting, "\n")
			path := under(filepath.Dir(configs[i]), value)
			switch {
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
