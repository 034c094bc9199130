package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"termgate/targets"
)

const (
	maxHops      = 8
	maxRoutes    = 4096 // callers can invent names without end
	maxResolving = 8    // ssh processes at once
)

// A resolver turns addresses into routes. It asks `ssh -G`, since only ssh
// reads its config just as ssh does, and remembers the answers until the config
// changes.
type resolver struct {
	options Options
	running chan struct{}

	mu      sync.Mutex
	index   *configIndex
	stamp   string
	answers map[targets.Address]func() (*route, error)
	hops    map[targets.Address]func() (settings, error)
}

func newResolver(o Options) *resolver {
	return &resolver{options: o, running: make(chan struct{}, maxResolving)}
}

// resolve returns the route to a, with its jump hosts.
func (v *resolver) resolve(ctx context.Context, a targets.Address) (*route, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}
	if a.Direct {
		return newRoute(a, defaultSettings(a), v.options), nil
	}

	v.mu.Lock()
	if v.index == nil || v.index.stamp() != v.stamp || len(v.answers) >= maxRoutes {
		v.index = indexConfig(v.options.ConfigFile, v.options.Home)
		v.stamp = v.index.stamp()
		v.answers = map[targets.Address]func() (*route, error){}
		v.hops = map[targets.Address]func() (settings, error){}
	}
	formatErr := v.index.formatErr
	answer := memo(v.answers, a, func() (*route, error) {
		if formatErr != nil {
			return nil, formatErr
		}
		s, err := v.ask(a)
		if err != nil {
			return nil, err
		}
		return v.build(a, s, maxHops)
	})
	v.mu.Unlock()

	r, err := await(ctx, answer)
	if err != nil && ctx.Err() == nil {
		v.forget(a)
	}
	return r, err
}

// forget makes the next resolve of a ask ssh again.
func (v *resolver) forget(a targets.Address) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.answers, a)
	clear(v.hops)
}

func (v *resolver) build(a targets.Address, s settings, hopsLeft int) (*route, error) {
	r := newRoute(a, s, v.options)
	if r.proxyCommand != "" && s.get("proxyusefdpass") == "yes" {
		return nil, fmt.Errorf("%s: ProxyUseFdpass is not supported; use a ProxyCommand that relays its input and output", r)
	}
	jumps := s.tokens(a.Host, v.options.Home).Replace(s.optional("proxyjump"))
	if jumps == "" {
		return r, nil
	}
	for spec := range strings.SplitSeq(jumps, ",") {
		hopsLeft--
		if hopsLeft < 0 {
			return nil, fmt.Errorf("%s is behind more than %d jump hosts; look for a ProxyJump loop in %s", r, maxHops, v.options.ConfigFile)
		}
		hop, err := targets.ParseAddress(spec, "")
		if err != nil {
			return nil, fmt.Errorf("the ProxyJump of %s: %w", r, err)
		}
		v.mu.Lock()
		answer := memo(v.hops, hop, func() (settings, error) { return v.ask(hop) })
		v.mu.Unlock()
		hopSettings, err := answer()
		if err != nil {
			return nil, err
		}
		if r.jump == nil {
			r.jump, err = v.build(hop, hopSettings, hopsLeft)
			if err != nil {
				return nil, err
			}
			continue
		}
		// As in ssh, the list overrides a later hop's own way of being reached.
		next := newRoute(hop, hopSettings, v.options)
		next.jump, next.proxyCommand, next.queueName = r.jump, "", next.endpoint()
		r.jump = next
	}
	return r, nil
}

// ask runs `ssh -G`. The address has been validated: ssh hands it to the
// commands of "Match exec".
func (v *resolver) ask(a targets.Address) (settings, error) {
	file := v.options.ConfigFile
	_, err := os.Stat(file)
	absent := errors.Is(err, fs.ErrNotExist) && file == filepath.Join(v.options.Home, ".ssh", "config")

	args := []string{"-G", "-T"}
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

	v.running <- struct{}{}
	defer func() { <-v.running }()
	ctx, cancel := context.WithTimeout(context.Background(), v.options.ConnectTimeout)
	defer cancel()
	ssh := helperCommand(ctx, v.options, "ssh", append(args, "--", a.Host)...)
	output, err := ssh.Output()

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
	case rejected:
		return nil, fmt.Errorf("ssh rejects its config: %s; correct it until `ssh -G %s` works", oneLine(stderr), a.Host)
	}
	return nil, fmt.Errorf("running ssh to read %s: %w", file, err)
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

// memo returns the function that table holds for key, after storing one that
// calls compute once. The caller guards table.
func memo[K comparable, V any](table map[K]func() (V, error), key K, compute func() (V, error)) func() (V, error) {
	if table[key] == nil {
		table[key] = sync.OnceValues(compute)
	}
	return table[key]
}
