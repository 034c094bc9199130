package configs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// fileVariable names the configuration file, so it is no setting of that file.
const fileVariable = "TERMGATE_CONFIG"

// Paths says where termgate's own files are. All are absolute; none need exist.
type Paths struct {
	Home  string
	State string
	// File is the configuration file. DotEnv and Recipes lie beside it.
	File, DotEnv, Recipes string

	defaultDir string
	chosen     bool // File was named, so it must exist
}

// Locate finds termgate's files without reading any, so that the ledger can be
// examined while the configuration is broken. file is that of --config, if any.
func Locate(file string) (Paths, error) {
	home := os.Getenv("HOME")
	if !filepath.IsAbs(home) {
		account, err := user.Current()
		if err != nil {
			return Paths{}, errors.New("HOME is not set to an absolute path, and this account has no home directory; set HOME")
		}
		home = account.HomeDir
	}
	p := Paths{
		Home:       filepath.Clean(home),
		State:      xdgDir("XDG_STATE_HOME", home, ".local/state"),
		defaultDir: xdgDir("XDG_CONFIG_HOME", home, ".config"),
	}
	p.File = filepath.Join(p.defaultDir, "config.yaml")
	file = cmp.Or(file, os.Getenv(fileVariable))
	if file != "" {
		var err error
		p.File, err = p.absolute(file, "")
		if err != nil {
			return Paths{}, err
		}
		p.chosen = true
	}
	p.DotEnv = filepath.Join(filepath.Dir(p.File), ".env")
	p.Recipes = filepath.Join(filepath.Dir(p.File), "recipes")
	return p, nil
}

// Own lists the real paths of what an agent must not touch, this program
// included. A chosen file's directory is not among them, since it may be the
// home directory or the workspace.
func (p Paths) Own() []string {
	named := []string{p.State, p.defaultDir, p.File, p.DotEnv, p.Recipes}
	if program, err := os.Executable(); err == nil {
		named = append(named, program)
	}
	var own []string
	for _, path := range named {
		// If it is a link, both count: replacing either changes what is read.
		own = append(own, filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path)), resolve(path))
	}
	return slices.Compact(own)
}

// resolve follows the symbolic links in as much of path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// xdgDir ignores a relative path, as the XDG specification asks. It would lead
// into the workspace.
func xdgDir(variable, home, fallback string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "termgate")
	}
	return filepath.Join(home, fallback, "termgate")
}

// absolute expands ~ and takes a relative path from dir, or, if that is empty,
// from the current directory.
func (p Paths) absolute(path, dir string) (string, error) {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(p.Home, path[1:]), nil
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	default:
		return filepath.Abs(filepath.Join(dir, path))
	}
}

// workspace returns the real path of the chosen directory, else that of the
// current one, unless that is too wide to be taken for granted.
func (p Paths) workspace(chosen Path) (Path, error) {
	if chosen == "" {
		return p.startingDir(), nil
	}
	dir, err := filepath.EvalSymlinks(string(chosen))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist; create it or choose another", chosen)
	} else if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", chosen)
	}
	return Path(dir), nil
}

func (p Paths) startingDir() Path {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || dir == "/" || sameFile(dir, p.Home) {
		return ""
	}
	return Path(dir)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
