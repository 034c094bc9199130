package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"termgate/targets"
)

const (
	maxHops      = 8
	maxResolving = 8 // ssh processes at once
)

// A resolver turns addresses into routes. It asks `ssh -G`, since only ssh
// reads its config just as ssh does. It keeps no answer: "Match exec" may give
// another on another network, or renew a certificate each time that it runs.
type resolver struct {
	options Options
	running chan struct{}
	queries singleflight.Group
	// version returns the major and minor version of ssh.
	version func() []int
}

func newResolver(o Options) *resolver {
	v := &resolver{options: o, running: make(chan struct{}, maxResolving)}
	v.version = sync.OnceValue(v.askVersion)
	return v
}

// A purpose is what a host is connected to for, which "Match sessiontype" tests.
type purpose string

const (
	forCommands purpose = "exec"
	forJumping  purpose = "none"
)

// resolve returns the route to a, with its jump hosts.
func (v *resolver) resolve(ctx context.Context, a targets.Address) (*route, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}
	if a.Direct {
		return newRoute(a, defaultSettings(a), v.options), nil
	}
	return await(ctx, func() (*route, error) {
		s, err := v.query(a, forCommands)
		if err != nil {
			return nil, err
		}
		r := newRoute(a, s, v.options)
		if err := v.addPath(r, s, r.jumpList, maxHops); err != nil {
			return nil, err
		}
		return r, nil
	})
}

// addPath sets the way to r: through the given jump hosts, nearest first, or
// else as its settings say.
func (v *resolver) addPath(r *route, s settings, jumps []string, hopsLeft int) error {
	if len(jumps) == 0 && r.proxyCommand == "" {
		return nil
	}
	// ssh starts a ProxyCommand, and another ssh for a jump host, with its own
	// environment. From 10.5 on, that has IdentityAgent as SSH_AUTH_SOCK.
	if r.agentSocket != r.proxyAgentSocket && slices.Compare(v.version(), []int{10, 5}) >= 0 {
		r.proxyAgentSocket = r.agentSocket
	}
	if len(jumps) == 0 {
		if s.get("proxyusefdpass") == "yes" {
			return unsupportedError{r.name, "ProxyUseFdpass", "use a ProxyCommand that relays its input and output"}
		}
		return nil
	}
	if hopsLeft == 0 {
		return fmt.Errorf("the way to %s has more than %d jump hosts; look for a ProxyJump loop in %s", r, maxHops, v.options.ConfigFile)
	}

	earlier, last := jumps[:len(jumps)-1], jumps[len(jumps)-1]
	address, err := targets.ParseAddress(last, "")
	if err != nil {
		return fmt.Errorf("the ProxyJump of %s: %w", r, err)
	}
	hopSettings, err := v.query(address, forJumping)
	if err != nil {
		return err
	}
	inherited := v.options
	inherited.AgentSocket = r.proxyAgentSocket
	inherited.ConnectTimeout = r.connectTimeout
	hop := newRoute(address, hopSettings, inherited)
	r.jump, r.proxyCommand, r.queueName = hop, "", r.endpoint()

	// As in ssh, a list overrides a later hop's own way of being reached.
	if len(earlier) == 0 {
		earlier = hop.jumpList
	}
	return v.addPath(hop, hopSettings, earlier, hopsLeft-1)
}

// query returns a host's settings. Callers that come together, as those behind
// one jump host do, share one run of ssh.
func (v *resolver) query(a targets.Address, p purpose) (settings, error) {
	s, err, _ := v.queries.Do(string(p)+" "+a.String(), func() (any, error) {
		v.running <- struct{}{}
		defer func() { <-v.running }()
		if err := indexConfig(v.options.ConfigFile, v.options.Home).formatErr; err != nil {
			return settings(nil), err
		}
		return v.askSettings(a, p)
	})
	return s.(settings), err
}

// askSettings runs `ssh -G`. The address has been validated: ssh hands it to
// the commands of "Match exec".
func (v *resolver) askSettings(a targets.Address, p purpose) (settings, error) {
	file := v.options.ConfigFile
	_, err := os.Stat(file)
	absent := errors.Is(err, fs.ErrNotExist) && file == filepath.Join(v.options.Home, ".ssh", "config")

	// What %C stands for depends on the version, so ssh expands it, as its ControlPath.
	args := []string{"-G", "-T", "-S", "%C"}
	switch {
	case file == filepath.Join(account().HomeDir, ".ssh", "config"):
		// ssh finds this file by itself, and only then reads the system's too.
	case absent:
		args = append(args, "-F", os.DevNull)
	default:
		args = append(args, "-F", file)
	}
	if a.User != "" {
		args = append(args, "-l", a.User)
	}
	if a.Port != 0 {
		args = append(args, "-p", strconv.Itoa(a.Port))
	}
	if p == forJumping {
		args = append(args, "-N", "--", a.Host)
	} else {
		args = append(args, "--", a.Host, startShell)
	}

	ctx, cancel := context.WithTimeout(context.Background(), v.options.ConnectTimeout)
	defer cancel()
	output, err := helperCommand(ctx, v.options, "ssh", args...).Output()

	var stderr string
	exit, rejected := errors.AsType[*exec.ExitError](err)
	if rejected {
		stderr = string(exit.Stderr)
	}
	missing, noPasswdEntry := errors.Is(err, exec.ErrNotFound), strings.HasPrefix(stderr, "No user exists for uid")
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return parseSettings(string(output)), nil
	case absent && (missing || noPasswdEntry):
		return defaultSettings(a), nil
	case missing:
		return nil, noSSHError{file, "is not on PATH", "install OpenSSH's client"}
	case noPasswdEntry:
		return nil, noSSHError{file, fmt.Sprintf("does not run for uid %d, since it has no passwd entry", os.Getuid()), "add that entry"}
	case ctx.Err() != nil:
		return nil, fmt.Errorf("ssh took over %v to read %s; check its Match exec lines", v.options.ConnectTimeout.Round(time.Millisecond), file)
	case strings.Contains(stderr, "Cannot execute command-line and remote command"):
		// A RemoteCommand often leads to another machine, such as a container.
		return nil, unsupportedError{a.String(), "RemoteCommand",
			"a command would run on the host itself, not where that leads. If the host itself is meant, use an alias without it"}
	case strings.Contains(stderr, "RefuseConnection: "):
		return nil, unsupportedError{a.String(), "RefuseConnection", "ssh says " + oneLine(stderr)}
	case rejected:
		return nil, fmt.Errorf("ssh rejects its config: %s; correct it until `ssh -G %s` works", oneLine(stderr), a.Host)
	}
	return nil, fmt.Errorf("running ssh to read %s: %w", file, err)
}

func (v *resolver) askVersion() []int {
	ctx, cancel := context.WithTimeout(context.Background(), v.options.ConnectTimeout)
	defer cancel()
	// An ssh that does not tell is taken for an old one.
	output, _ := helperCommand(ctx, v.options, "ssh", "-V").CombinedOutput()
	var major, minor int
	_, _ = fmt.Sscanf(string(output), "OpenSSH_%d.%d", &major, &minor)
	return []int{major, minor}
}

// An unsupportedError means that the config is sound, but has an option that
// rules one host out.
type unsupportedError struct{ host, option, advice string }

func (e unsupportedError) Error() string {
	return fmt.Sprintf("termgate does not connect to %s, whose ssh config sets %s: %s", e.host, e.option, e.advice)
}

// A noSSHError means that ssh cannot be asked, which is no fault of its config.
type noSSHError struct{ file, why, remedy string }

func (e noSSHError) cause() string {
	return fmt.Sprintf("reading %s takes the ssh program, which %s", e.file, e.why)
}

func (e noSSHError) fix() string {
	return e.remedy + ", or give each host an address and a user in termgate's configuration"
}

func (e noSSHError) Error() string { return e.cause() + "; " + e.fix() }
