package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/shell"
)

// A Command runs a command line.
type Command struct {
	Line    string
	Env     map[string]string
	Dir     string // moves the session first
	Stdin   string
	TTY     bool
	Timeout time.Duration // zero for the default

	// Narrow tightens the target's settings for this command, as a recipe does.
	Narrow Narrowing
	// Stdout and Stderr, if set, get all of the output as it arrives, masked.
	// A slow writer slows the command.
	Stdout, Stderr io.Writer
}

// A Narrowing takes permissions away, whatever the mode and the rules allow.
type Narrowing struct {
	NoNetwork bool
	NoWrites  bool
	// Workspace is the scope on a host that has none, or a part of the one it has.
	Workspace string
	// FromTop starts at the top of the scope, wherever an earlier command left the session.
	FromTop bool
}

func (c Command) size() int {
	size := len(c.Line)
	for name, value := range c.Env {
		size += len(name) + len(value)
	}
	return size
}

func (c Command) Summary() Summary {
	return Summary{Kind: "command", Text: c.Line, Stdin: c.Stdin, Env: c.Env, TTY: c.TTY, Weight: c.size() + len(c.Stdin) + len(c.Dir), NeedsTurn: true, Timeout: c.Timeout}
}

func (c Command) Check(limits inventory.Limits) error {
	switch {
	case strings.TrimSpace(c.Line) == "":
		return invalid("command is empty")
	case c.size() > limits.CommandBytes:
		return reason.PolicyDenied.Errorf("the command and its env have %d bytes, and the limit is %d: pass data as stdin, or with write_file", c.size(), limits.CommandBytes)
	case len(c.Stdin) > limits.InputBytes:
		return reason.LimitReached.Errorf("stdin has %d bytes, and the limit is %d: copy_file moves files of any size", len(c.Stdin), limits.InputBytes)
	case len(c.Dir) > maxPath:
		return invalid("cwd has %d bytes, and no path has over %d", len(c.Dir), maxPath)
	case strings.ContainsRune(c.Line, 0), strings.ContainsRune(c.Dir, 0):
		return invalid("the command or cwd holds a NUL byte, which a shell cannot take: write it as printf '\\0', or pass it as stdin")
	case c.Timeout < 0 || c.Timeout > limits.MaxTimeout:
		return invalid("timeout_seconds must be above 0 and at most %.0f", limits.MaxTimeout.Seconds())
	}
	if err := shell.CheckEnv(c.Env); err != nil {
		return reason.InvalidRequest.Wrap(err)
	}
	return nil
}

func (c Command) Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error) {
	state := at.Shell.State()
	facts, look := at.facts(state), at.lookup(ctx)
	if c.Narrow.Workspace != "" {
		workspace, err := narrowWorkspace(c.Narrow.Workspace, facts, look)
		if err != nil {
			return Ruling{}, err
		}
		facts.Workspace = workspace
	}
	if c.Narrow.FromTop {
		facts.Dir = cmp.Or(facts.Workspace, facts.Home, "/")
	}
	if earlier != nil {
		facts.Dir = earlier.Dir
		// A link that has died unnoticed must show now, before the approval is used up.
		if _, err := look(policy.Query{Paths: []string{facts.Dir}}); err != nil {
			return Ruling{}, err
		}
	} else if c.Dir != "" {
		facts.Dir = path.Clean(absolute(c.Dir, facts))
	}
	decision, err := policy.Judge(policy.Command{Line: c.Line, Env: c.Env, Stdin: c.Stdin != "", Moves: facts.Dir != state.Dir}, facts, look)
	if err != nil {
		return Ruling{}, reason.InvalidRequest.Wrap(err)
	}
	if !decision.ReadOnly || !decision.Inert { // a search for the mask stores it nowhere
		if err := checkUnmasked(append(slices.Collect(maps.Values(c.Env)), c.Line, c.Stdin)...); err != nil {
			return Ruling{}, err
		}
	}
	decision = at.guardPassword(decision)
	switch {
	case decision.Verdict == policy.Deny:
	case c.Narrow.NoNetwork && slices.Contains(decision.Effects, policy.Network):
		decision.Verdict, decision.Reason = policy.Deny, "it uses the network, which the recipe's permissions do not allow"
	case c.Narrow.NoWrites && !onlyReads(decision):
		decision.Verdict, decision.Reason = policy.Deny, "it does more than read, which the recipe's permissions do not allow"
	}
	ruling := Ruling{Decision: decision, Dir: facts.Dir, StateDigest: c.stateDigest(decision, at, state), shell: at.Shell}
	if !leavesConfinement(decision, at) {
		ruling.Confinement = at.Shell.Confinement
	}
	return ruling, nil
}

// stateDigest sums up the state of the shell that the line's meaning rests on.
// That takes in variables that no one can list; but those that mere reads have
// set, as a for loop does, mean nothing to a line that uses only exported ones.
func (c Command) stateDigest(d policy.Decision, at Site, state shell.State) string {
	switch {
	case d.Verdict == policy.Allow && d.ReadOnly:
		return "" // it needs no agreement, and is judged anew
	case d.Inert && usesOnly(c.Line, state.Vars):
		return receipt.Hash(fmt.Appendf(nil, "%s %d %q %q %q", at.SessionID, at.Mutations(), state.Vars, state.Functions, state.Attributed))
	}
	return fmt.Sprint(at.SessionID, state.Version)
}

var dollar = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$(?:(\w+)|\{(\w+)\})?`) })

// usesOnly reports whether each $ of a line is plainly one of vars.
func usesOnly(line string, vars map[string]string) bool {
	return !slices.ContainsFunc(dollar().FindAllStringSubmatch(line, -1), func(match []string) bool {
		_, ok := vars[match[1]+match[2]]
		return !ok
	})
}

// narrowWorkspace returns where a recipe's workspace really is.
func narrowWorkspace(name string, facts policy.Facts, look policy.Lookup) (string, error) {
	facts.Dir = cmp.Or(facts.Workspace, facts.Home)
	found, err := look(policy.Query{Paths: []string{absolute(name, facts)}})
	if err != nil {
		return "", err
	}
	switch dir := found.Paths[0]; {
	case !within(dir.Real, facts.Workspace):
		return "", invalid("%s is outside the target's workspace %s: name a directory in it", name, facts.Workspace)
	case !dir.Dir:
		return "", invalid("the workspace %s is not a directory on the target", name)
	default:
		return dir.Real, nil
	}
}

// onlyReads is true of what reads, be it over the network.
func onlyReads(d policy.Decision) bool {
	return !slices.ContainsFunc(d.Effects, func(e policy.Effect) bool { return e != policy.Read && e != policy.Network })
}

// leavesConfinement reports whether an allowed command needs what the kernel
// denies to an inspect session. Only an operator's rule can have allowed it.
func leavesConfinement(d policy.Decision, at Site) bool {
	return !onlyReads(d) || !at.Destination.AllowNetwork && slices.Contains(d.Effects, policy.Network)
}

func (c Command) Start(ctx context.Context, at Site, ruling Ruling) (Started, error) {
	env := c.Env
	if len(ruling.Env) > 0 {
		env = maps.Clone(ruling.Env)
		for name, value := range c.Env {
			env[name] = cmp.Or(env[name], value)
		}
	}
	at.Starting(!ruling.Inert, !ruling.Inert && !ruling.ReadOnly)
	p := &commandProcess{at: at, dir: ruling.Dir, inert: ruling.Inert, notice: ruling.Notice}
	var err error
	p.run, err = at.Shell.Start(ctx, shell.Command{
		Line: cmp.Or(ruling.Line, c.Line), Dir: ruling.Dir, Env: env, Stdin: c.Stdin,
		Stdout: p.tee(&at.Output.Stdout, c.Stdout), Stderr: p.tee(&at.Output.Stderr, c.Stderr),
		Sudo:  at.sudo(ruling.UsesSudo),
		Inert: ruling.Inert, Foreground: ruling.Foreground, Defines: ruling.Defines,
		Terminal: c.TTY, Unconfined: leavesConfinement(ruling.Decision, at), Handle: ruling.Handle,
	})
	if errors.Is(err, shell.ErrLost) || errors.Is(err, shell.ErrUnreachable) {
		err = reason.Unreachable.Wrap(err)
	}
	if err != nil {
		return Started{}, fmt.Errorf("nothing was run: %w", err)
	}
	started := Started{Process: p, Confinement: p.run.Confinement}
	if p.run.Protected() {
		started.Change = p.run
	} else if c.isChange(ruling) {
		started.Notice = "this change is unprotected, and ends if the link or termgate does: on its target " + shell.ErrUnprotected.Error()
	}
	if terminal := p.run.Terminal; terminal != nil {
		started.Keyboard = &Keyboard{terminal: terminal, at: at, program: c.Line, into: ruling, done: p.run.Done()}
	}
	return started, nil
}
