package local

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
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
}

// Landlock returns the kernel's Landlock version, or why it has none.
func Landlock() (abi int, err error) { return ll.LandlockGetABIVersion() }

// The Landlock versions that brought what we use.
const (
	abiTruncate = 3
	abiTCP      = 4
	abiSignals  = 6
)

// confine turns cmd into one that confines itself first, and names what the
// kernel will enforce. It leaves cmd alone if the kernel cannot do that.
func (t *Target) confine(cmd *exec.Cmd, c targets.Confinement) (string, error) {
	abi, _ := Landlock() // zero without Landlock
	if abi < 1 {
		return "", nil
	}
	tempDir, err := t.privateTemp()
	if err != nil {
		return "", err
	}
	f := confinement{abi, c.Network, c.Workspace, t.options.Home, t.options.StateDir, tempDir}
	encoded, err := json.Marshal(f)
	if err != nil {
		return "", err
	}
	cmd.Path, cmd.Args = "/proc/self/exe", slices.Concat([]string{confineName, string(encoded)}, cmd.Args)
	cmd.Env = append(cmd.Env, "TMPDIR="+tempDir)

	enforced := []string{"no writes", "no reads of home or state"}
	if abi < abiTruncate {
		enforced[0] = "no writes but truncation"
	}
	if abi >= abiTCP && !c.Network {
		enforced = append(enforced, "no tcp")
	}
	if abi >= abiSignals {
		enforced = append(enforced, "no signals")
	}
	return fmt.Sprintf("landlock v%d: %s", abi, strings.Join(enforced, ", ")), nil
}

func enterConfinement() {
	if len(os.Args) < 3 || os.Args[0] != confineName {
		return
	}
	var f confinement
	err := json.Unmarshal([]byte(os.Args[1]), &f)
	if err == nil {
		err = f.enforce()
	}
	if err == nil {
		err = syscall.Exec(os.Args[2], os.Args[2:], os.Environ())
	}
	fmt.Fprintln(os.Stderr, "termgate: confining a shell:", err)
	os.Exit(1)
}

// enforce confines this process. It never uses BestEffort, which can silently
// enforce nothing.
func (f confinement) enforce() error {
	const read = ll.AccessFSReadFile | ll.AccessFSExecute
	rules := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir, "/")}
	for _, path := range f.readable() {
		rules = append(rules, landlock.PathAccess(read, path).IgnoreIfMissing())
	}
	// Standard input is the pty, if there is one, under whatever name it has.
	devices := []string{"/dev/null", "/dev/zero", "/dev/tty"}
	if name, _ := os.Readlink("/proc/self/fd/0"); strings.HasPrefix(name, "/dev/pts/") {
		devices = append(devices, name)
	}
	rules = append(rules, landlock.RWFiles(devices...).IgnoreIfMissing(), landlock.RWDirs(f.TempDir))

	// Later versions would also close the devices and Unix sockets that reads
	// such as `systemctl status` need.
	versions := []landlock.Config{landlock.V1, landlock.V2, landlock.V3}
	if err := versions[min(f.ABI, len(versions))-1].RestrictPaths(rules...); err != nil {
		return err
	}
	if f.ABI >= abiTCP && !f.Network {
		if err := landlock.V4.RestrictNet(); err != nil {
			return err
		}
	}
	if f.ABI >= abiSignals {
		return landlock.Config{Scoped: ll.ScopeSignal}.RestrictScoped()
	}
	return nil
}
