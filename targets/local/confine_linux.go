package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"termgate/targets"
)

// confineName is the argv[0] under which termgate starts itself to confine a
// shell. Landlock binds a whole process, so it cannot be done from this one.
const confineName = "termgate-confine"

// A confinement is all that the confining process needs to know.
type confinement struct {
	ABI                    int
	Network                bool
	Workspace, Home, State string
	TempDir                string
	Path                   []string // the directories of programs
	Settings               []string // the files of theirs that may be read
}

// Landlock returns the kernel's Landlock version, or why it has none.
func Landlock() (abi int, err error) { return ll.LandlockGetABIVersion() }

// The Landlock versions that brought what we use.
const (
	abiTruncate = 3
	abiTCP      = 4
	abiSignals  = 6
)

// confine turns cmd into one that confines itself first, and describes that in
// process. It leaves cmd alone if the kernel cannot confine it.
func (t *Target) confine(ctx context.Context, cmd *exec.Cmd, process *targets.Process, asked targets.Confinement) error {
	abi, _ := Landlock() // zero without Landlock
	if abi < 1 {
		return nil
	}
	tempDir, err := t.privateTemp()
	if err != nil {
		return err
	}
	c := confinement{
		ABI: abi, Network: asked.Network, Workspace: asked.Workspace, Home: t.options.Home, State: t.options.StateDir, TempDir: tempDir,
		Path: filepath.SplitList(cmp.Or(asked.Path, t.getenv("PATH"))),
	}
	c.Settings, err = unlessDone(ctx, func() []string { return t.settings(ctx) })
	if err != nil {
		return err
	}
	before, err := unlessDone(ctx, c.fingerprint)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(c)
	if err != nil {
		return err
	}
	cmd.Path, cmd.Args = "/proc/self/exe", slices.Concat([]string{confineName, string(encoded)}, cmd.Args)
	cmd.Env = append(cmd.Env, "TMPDIR="+tempDir)
	process.Confinement = c.String()
	process.Outdated = func(ctx context.Context) bool {
		now, err := unlessDone(ctx, c.fingerprint)
		return err == nil && !slices.Equal(now, before)
	}
	return nil
}

// unlessDone gives up on work when ctx ends, since it may hang on a dead mount.
func unlessDone[T any](ctx context.Context, work func() T) (result T, err error) {
	done := make(chan T, 1)
	go func() { done <- work() }()
	select {
	case result = <-done:
		return result, nil
	case <-ctx.Done():
		return result, context.Cause(ctx)
	}
}

// A fileVersion is zero for a file that does not exist.
type fileVersion struct {
	device, inode uint64
	modified      int64
}

// fingerprint changes when rules that were made earlier no longer fit. They bind
// to inodes, so they do not follow a file that is replaced by rename, as git and
// editors do it, nor cover a program that is installed later.
func (c confinement) fingerprint() []fileVersion {
	var versions []fileVersion
	for _, path := range slices.Concat([]string{c.Workspace}, c.Settings, c.Path) {
		var version fileVersion
		var stat syscall.Stat_t
		if within(path, c.Home) && syscall.Stat(path, &stat) == nil {
			version = fileVersion{device: stat.Dev, inode: stat.Ino}
			if !within(path, c.Workspace) && path != c.Home {
				version.modified = stat.Mtim.Nano()
			}
		}
		versions = append(versions, version)
	}
	return versions
}

// String names what the kernel enforces.
func (c confinement) String() string {
	enforced := []string{"no writes", "no reads of home or state"}
	if c.ABI < abiTruncate {
		enforced[0] = "no writes but truncation"
	}
	if c.ABI >= abiTCP && !c.Network {
		enforced = append(enforced, "no tcp")
	}
	if c.ABI >= abiSignals {
		enforced = append(enforced, "no signals")
	}
	return fmt.Sprintf("landlock v%d: %s", c.ABI, strings.Join(enforced, ", "))
}

func enterConfinement() {
	if len(os.Args) < 3 || os.Args[0] != confineName {
		return
	}
	var c confinement
	err := json.Unmarshal([]byte(os.Args[1]), &c)
	if err == nil {
		err = c.enforce()
	}
	if err == nil {
		err = syscall.Exec(os.Args[2], os.Args[2:], os.Environ())
	}
	fmt.Fprintln(os.Stderr, "termgate: confining a shell:", err)
	os.Exit(1)
}

// enforce confines this process. It never uses BestEffort, which can silently
// enforce nothing.
func (c confinement) enforce() error {
	const read = ll.AccessFSReadFile | ll.AccessFSExecute
	rules := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir, "/")}
	for _, path := range c.readable() {
		rules = append(rules, landlock.PathAccess(read, path).IgnoreIfMissing())
	}
	// Standard input is the pty, if there is one, under whatever name it has.
	devices := []string{"/dev/null", "/dev/zero", "/dev/tty"}
	if name, _ := os.Readlink("/proc/self/fd/0"); strings.HasPrefix(name, "/dev/pts/") {
		devices = append(devices, name)
	}
	rules = append(rules, landlock.RWFiles(devices...).IgnoreIfMissing(), landlock.RWDirs(c.TempDir))

	// Later versions would also close the devices and Unix sockets that reads
	// such as `systemctl status` need.
	versions := []landlock.Config{landlock.V1, landlock.V2, landlock.V3}
	if err := versions[min(c.ABI, len(versions))-1].RestrictPaths(rules...); err != nil {
		return err
	}
	if c.ABI >= abiTCP && !c.Network {
		if err := landlock.V4.RestrictNet(); err != nil {
			return err
		}
	}
	if c.ABI >= abiSignals {
		return landlock.Config{Scoped: ll.ScopeSignal}.RestrictScoped()
	}
	return nil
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
