package local

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// settings lists the user's settings for the programs that proven reads run, and
// for the version managers that start them. None of these files holds credentials.
func (t *Target) settings(ctx context.Context) []string {
	paths := append(t.gitConfiguration(ctx), t.getenv("RIPGREP_CONFIG_PATH"))
	for _, name := range []string{".ignore", ".rgignore", ".fdignore", ".jq", ".tool-versions", ".asdfrc", ".rustup/settings.toml", ".rustup/toolchains"} {
		paths = append(paths, filepath.Join(t.options.Home, name))
	}
	for _, name := range []string{"fd/ignore", "bat/config"} {
		paths = append(paths, filepath.Join(t.configHome(), name))
	}
	return paths
}

func (t *Target) configHome() string {
	return cmp.Or(t.getenv("XDG_CONFIG_HOME"), filepath.Join(t.options.Home, ".config"))
}

// getenv reads the environment of commands, in which the last value wins.
func (t *Target) getenv(name string) string {
	for _, entry := range slices.Backward(t.options.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

var (
	// programDirs are the parts of an installation that hold programs.
	programDirs = []string{"bin", "sbin", "shims", "libexec"}
	// codeParts are the parts beside those that hold only code, or say which version
	// of it to run. The rest may hold credentials, as ~/.cargo and ~/.local/share do.
	codeParts = []string{"lib", "lib64", "pyvenv.cfg", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"}
	// systemDirs hold thousands of programs, none of them the user's own.
	systemDirs = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}
)

// programFiles lists what the programs in the directories of a PATH need of the
// home: those directories, what their links lead to, as pipx's and npm's do, and
// the code that is installed beside either.
func programFiles(path []string, home string) []string {
	var files []string
	dirs := slices.Clone(path)
	seen := map[string]bool{}
	for i := 0; i < len(dirs); i++ {
		dir := resolve(dirs[i])
		if !filepath.IsAbs(dirs[i]) || dir == "" || seen[dir] || slices.Contains(systemDirs, dir) || within(home, dir) {
			continue
		}
		seen[dir] = true
		if within(dir, home) {
			files = append(files, dir)
			files = append(files, installedBeside(dir, home)...)
		}
		for _, program := range linkedPrograms(dir, home) {
			packages, _, inPackage := strings.Cut(program, "/node_modules/")
			switch {
			case inPackage:
				files = append(files, packages+"/node_modules")
			case slices.Contains(programDirs, filepath.Base(filepath.Dir(program))):
				dirs = append(dirs, filepath.Dir(program))
			default:
				files = append(files, program)
			}
		}
	}
	return files
}

// installedBeside returns the other code of the installation that dir is part of.
// It follows no link, which anyone who can write beside dir could aim at a secret.
func installedBeside(dir, home string) []string {
	prefix := filepath.Dir(dir)
	if !slices.Contains(programDirs, filepath.Base(dir)) {
		return nil
	}
	parts := slices.Concat(programDirs, codeParts)
	if prefix == home {
		parts = []string{"lib"}
	}
	var paths []string
	for _, part := range parts {
		if path := filepath.Join(prefix, part); resolve(path) == path {
			paths = append(paths, path)
		}
	}
	return paths
}

// linkedPrograms returns the executable files in the home that links in dir lead to.
func linkedPrograms(dir, home string) []string {
	entries, _ := os.ReadDir(dir) // what cannot be listed has nothing to run
	var programs []string
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			continue
		}
		program := resolve(filepath.Join(dir, entry.Name()))
		info, err := os.Stat(program)
		if err == nil && within(program, home) && info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
			programs = append(programs, program)
		}
	}
	return programs
}
