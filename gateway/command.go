package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/shell"
)

const commandKind = "command"

// Run plans a command and executes it.
func (g *Gateway) Run(ctx context.Context, caller Caller, c Command, wait Wait) Result {
	return g.commandJob(caller, c).perform(ctx, wait)
}

func (g *Gateway) commandJob(caller Caller, c Command) *job {
	c.Timeout = cmp.Or(c.Timeout, g.options.Limits.Timeout)
	a := &command{Command: c, err: c.check(g.options.Limits)}
	var hosts []string
	if a.err == nil && len(c.Hosts) > 0 {
		hosts, a.err = g.expand(caller, c.Hosts)
		a.Stdout, a.Stderr = nil, nil
	}
	if len(hosts) == 0 {
		return g.newJob(caller, c.Narrow, false, task{c.Place, a})
	}
	return g.newJob(caller, c.Narrow, true, convert(hosts, func(host string) task {
		return task{Place{host, c.User, c.Session}, a}
	})...)
}

func (c Command) size() int {
	size := len(c.Line)
	for name, value := range c.Env {
		size += len(name) + len(value)
	}
	return size
}

// check finds what is wrong with a command on any target.
func (c Command) check(limits Limits) error {
	switch {
	case strings.TrimSpace(c.Line) == "":
		return errors.New("command is empty")
	case c.size() > limits.CommandBytes:
		return refuse("the command and its env have %d bytes, and the limit is %d: pass data as stdin, or with write_file", c.size(), limits.CommandBytes)
	case len(c.Stdin) > limits.InputBytes:
		return fmt.Errorf("stdin has %d bytes, and the limit is %d: copy_file moves files of any size", len(c.Stdin), limits.InputBytes)
	case strings.ContainsRune(c.Line+c.Dir, 0):
		return errors.New("the command or cwd holds a NUL byte, which a shell cannot take: write it as printf '\\0', or pass it as stdin")
	case c.Timeout < 0 || c.Timeout > limits.MaxTimeout:
		return fmt.Errorf("timeout_seconds must be above 0 and at most %.0f", limits.MaxTimeout.Seconds())
	case len(c.Hosts) > 0 && c.Host != "":
		return errors.New("both host and hosts are given: use one of them")
	}
	return cmp.Or(shell.CheckEnv(c.Env), checkUnmasked(append(slices.Collect(maps.Values(c.Env)), c.Line, c.Stdin)...))
}

// command is the action of running a command line. The runs of a job share it.
type command struct {
	Command
	err error
}

func (c *command) outline() outline {
	return outline{kind: commandKind, text: c.Line, stdin: c.Stdin, env: c.Env, weight: c.size() + len(c.Stdin), takesTurn: true, err: c.err}
}

func (c *command) judge(r *run, at site, earlier *ruling) (ruling, error) {
	state := at.session.shell.State()
	facts, look := r.facts(at, state), r.lookup(at)
	if c.Narrow.Workspace != "" {
		var err error
		if facts.Workspace, err = narrowWorkspace(c.Narrow.Workspace, facts, look); err != nil {
			return ruling{}, err
		}
	}
	if c.Narrow.fromTop {
		facts.Dir = cmp.Or(facts.Workspace, facts.Home, "/")
	}
	if earlier != nil {
		facts.Dir = earlier.dir
	} else if c.Dir != "" {
		facts.Dir = path.Clean(absolute(c.Dir, facts))
	}
	decision, err := policy.Judge(policy.Command{Line: c.Line, Env: c.Env, Stdin: c.Stdin != "", Moves: facts.Dir != state.Dir}, facts, look)
	if err != nil {
		return ruling{}, err
	}
	switch {
	case decision.Verdict == policy.Deny:
	case c.Narrow.NoNetwork && slices.Contains(decision.Effects, policy.Network):
		decision.Verdict, decision.Reason = policy.Deny, "it uses the network, which the recipe's permissions do not allow"
	case c.Narrow.NoWrites && !onlyReads(decision):
		decision.Verdict, decision.Reason = policy.Deny, "it does more than read, which the recipe's permissions do not allow"
	}
	return ruling{Decision: decision, dir: facts.Dir, premise: c.premise(decision, at.session, state)}, nil
}

// premise sums up the state of the shell that the line's meaning rests on. That
// takes in variables that no one can list; but those that mere reads have set,
// as a for loop does, mean nothing to a line that uses none.
func (c *command) premise(d policy.Decision, s *session, state shell.State) string {
	switch {
	case d.Verdict == policy.Allow && d.ReadOnly:
		return "" // it needs no agreement, and is judged anew
	case d.Inert && !strings.Contains(c.Line, "$"):
		return receipt.Hash(fmt.Appendf(nil, "%s %d %q %q %q", s.id, s.upsets.Load(), state.Vars, state.Functions, state.Attributed))
	}
	return fmt.Sprint(s.id, state.Version)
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
		return "", fmt.Errorf("%s is outside the target's workspace %s: name a directory in it", name, facts.Workspace)
	case !dir.Dir:
		return "", fmt.Errorf("the workspace %s is not a directory on the target", name)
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
func leavesConfinement(d policy.Decision, at site) bool {
	return !onlyReads(d) || !at.network && slices.Contains(d.Effects, policy.Network)
}

func (c *command) perform(r *run, at site) ending {
	s := at.session
	env := c.Env
	if len(r.ruling.Env) > 0 {
		env = maps.Clone(r.ruling.Env)
		for name, value := range c.Env {
			env[name] = cmp.Or(env[name], value)
		}
	}
	r.g.mu.Lock()
	s.last = r
	r.g.mu.Unlock()
	if !r.ruling.Inert && !r.ruling.ReadOnly {
		s.upsets.Add(1)
	}
	stdout, stderr, flush := r.sinks(c.Stdout, c.Stderr)
	defer flush()
	process, err := s.shell.Start(r.ctx, shell.Command{
		Line: c.Line, Dir: r.ruling.dir, Env: env, Stdin: c.Stdin, Stdout: stdout, Stderr: stderr,
		Inert: r.ruling.Inert, Foreground: r.ruling.Foreground, Defines: r.ruling.Defines,
		Terminal: c.TTY, Unconfined: leavesConfinement(r.ruling.Decision, at),
	})
	if err != nil {
		return r.failure(fmt.Errorf("nothing was run: %w", err))
	}
	r.update(func() {
		r.terminal, r.typed.into, r.record.Confinement = process.Terminal, r.ruling.Decision, process.Confinement
	})
	close(r.launched)

	end := r.supervise(process, s, c.Timeout)
	r.explain(end, process.Confinement != "")
	return end
}
