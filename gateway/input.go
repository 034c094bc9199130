package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/shell"
)

// What receipts hold in place of input that may be a password.
const (
	hiddenInput  = "(typed while echo was off)"
	refusedInput = "(not typed, and not kept)"
)

// typing is what has been typed into a run.
type typing struct {
	into   policy.Decision // on the run's own command
	line   string          // since the last Enter, so that a line sent in parts is judged whole
	hidden []string        // typed unseen; masked in the receipt if the program prints it
}

// Type types text into the session's running terminal command. With nothing
// running, text is a command.
func (g *Gateway) Type(ctx context.Context, caller Caller, place Place, text string, wait Wait) Result {
	target, err := g.latest(ctx, caller, place)
	if err == nil && (target == nil || target.endReported.Load()) {
		if strings.HasSuffix(text, "\r\n") || strings.HasSuffix(text, "\r") {
			text = strings.TrimRight(text, "\r\n") // the Enter key, not part of the last word
		}
		return g.Run(ctx, caller, Command{Place: place, Line: text}, wait)
	}
	switch limit := g.options.Limits.CommandBytes; {
	case err != nil:
	case text == "":
		err = errors.New(`text is empty: "\n" is the Enter key`)
	case len(text) > limit:
		err = fmt.Errorf("text has %d bytes, and the limit is %d: put it in a file with write_file", len(text), limit)
	default:
		err = checkUnmasked(text)
	}
	return g.newJob(caller, Narrowing{}, false, task{place, &input{target: target, text: text, err: err}}).perform(ctx, wait)
}

// Key presses Ctrl and a letter in the session's running terminal command.
// Ctrl-C cancels a command that has no terminal.
func (g *Gateway) Key(ctx context.Context, caller Caller, place Place, letter string, wait Wait) Result {
	name := strings.ToUpper(strings.TrimSpace(letter))
	for _, prefix := range []string{"CTRL-", "CTRL+", "^"} {
		if len(name) > len(prefix) {
			name = strings.TrimPrefix(name, prefix)
		}
	}
	if len(name) != 1 || name[0] < '@' || name[0] > '_' {
		return errorResult(fmt.Errorf(`letter %q makes no control character: use a to z, such as c for Ctrl-C, or one of @ [ \ ] ^ _`, abridge(letter)))
	}
	target, err := g.latest(ctx, caller, place)
	if err == nil && (target == nil || isClosed(target.done)) {
		err = errors.New("nothing is running in that session: list_targets shows what runs where")
	}
	if err == nil && name == "C" && target.keyboard(ctx) == nil {
		return g.Control(ctx, caller, target.id, Cancel)
	}
	a := &input{target: target, text: string(rune(name[0] - '@')), key: "Ctrl-" + name, err: err}
	return g.newJob(caller, Narrowing{}, false, task{place, a}).perform(ctx, wait)
}

// keyboard returns a command's terminal, once it has started, if it has one.
func (r *run) keyboard(ctx context.Context) *shell.Terminal {
	select {
	case <-r.launched:
	case <-r.done:
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.terminal
}

// input is the action of typing into a run.
type input struct {
	target *run
	text   string
	key    string // the name of the control character that text is, if it is one
	err    error

	echo shell.Echo
}

func (in *input) outline() outline {
	return outline{kind: "input", text: cmp.Or(in.key, refusedInput), weight: len(in.text), err: in.err}
}

// terminal returns the target's terminal, if it can take input now.
func (in *input) terminal(ctx context.Context) (*shell.Terminal, error) {
	terminal := in.target.keyboard(ctx)
	switch status := in.target.status(); {
	case status == receipt.Paused:
		return nil, fmt.Errorf("run %s is paused, and nothing was typed: resume it with terminal_control first", in.target.id)
	case status != receipt.Running:
		return nil, fmt.Errorf("run %s has ended, and the input was neither typed nor run, since it may have been a password for that run: "+
			"read_terminal_output shows how it ended", in.target.id)
	case terminal == nil:
		return nil, fmt.Errorf("run %s has no terminal, and nothing was typed: cancel it, and run it again with tty: true, or with stdin", in.target.id)
	}
	return terminal, nil
}

var passwordPrompt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(pass(word|phrase|code)|secret|token|pin)\b.*[:?>›]\s*\**$`)
})

func (in *input) judge(r *run, at site, _ *ruling) (ruling, error) {
	terminal, err := in.terminal(r.ctx)
	if err != nil {
		return ruling{}, err
	}
	var typed typing
	var dir, program string
	in.target.update(func() { typed, dir, program = in.target.typed, in.target.record.Cwd, in.target.record.Command })
	facts := r.facts(at, at.session.shell.State())
	facts.Dir = dir
	ruled := ruling{dir: dir, text: in.key}
	if slices.Contains([]string{"Ctrl-C", "Ctrl-D", "Ctrl-Z", `Ctrl-\`}, in.key) {
		ruled.Decision = policy.Decision{Verdict: policy.Allow, Effects: []policy.Effect{policy.Read}, Risk: "low", ReadOnly: true, Reason: "it only interrupts the program or ends its input"}
		return ruled, nil
	}
	ruled.Decision = policy.JudgeInput(typed.line+in.text, typed.into, facts, r.lookup(at))
	if in.key != "" {
		return ruled, nil
	}

	if in.echo = terminal.Echo(r.ctx); in.echo == shell.EchoByProgram && passwordPrompt().MatchString(terminal.Line()) {
		in.echo = shell.EchoOff
	}
	ruled.premise, ruled.text = fmt.Sprint(in.echo, typed.line), in.text
	// A line editor echoes by itself, which is known only after the typing. Until
	// then its input is kept only if a person has to see it.
	if in.echo == shell.EchoOff || in.echo == shell.EchoByProgram && ruled.Verdict != policy.Ask {
		ruled.text = hiddenInput
		ruled.Reason = fmt.Sprintf("The input is not shown, since the terminal's echo is off. It could have the program do anything %v, so in %s mode the decision is: %v. terminal_control can cancel the run.", ruled.Effects, at.mode, ruled.Verdict)
		ruled.Reasons = []string{ruled.Reason}
	}
	ruled.Reasons = append(ruled.Reasons, fmt.Sprintf("It is typed into `%s`, whose line reads %q", abridge(program), abridge(in.target.recordMasker().String(terminal.Line()))))
	return ruled, nil
}

func (in *input) perform(r *run, _ site) ending {
	terminal, err := in.terminal(r.ctx)
	if err != nil {
		return r.failure(err)
	}
	target := in.target
	target.unread(false)
	before := target.output.Stdout.Size()
	secret := strings.TrimRight(in.text, "\r\n")
	target.update(func() {
		line := target.typed.line + in.text
		target.typed.line = clip(line[strings.LastIndexAny(line, "\r\n\x03\x15")+1:], r.g.options.Limits.CommandBytes)
		if in.key == "" && in.echo == shell.EchoOff {
			target.typed.line, target.typed.hidden = "", append(target.typed.hidden, secret)
		}
	})
	if err := terminal.Type(r.ctx, in.text); err != nil {
		return r.failure(err)
	}
	settle(r.ctx, target, terminal)

	r.update(func() { r.then = target })
	if in.echo == shell.EchoByProgram {
		target.unread(false)
		shown := target.output.Stdout.Last(r.masker(), before, r.g.options.Limits.ReplyBytes).Text
		unseen := func(word string) bool { return !strings.Contains(shown, word) }
		if !slices.ContainsFunc(strings.Fields(in.text), unseen) {
			r.update(func() { r.noteCommand(in.text) })
		}
	}
	return ending{status: receipt.Succeeded}
}

// settle gives a program a moment to answer input: until it has been quiet for
// a while, or has ended.
func settle(ctx context.Context, target *run, terminal *shell.Terminal) {
	const quiet, most = 150 * time.Millisecond, time.Second
	seen := terminal.Received()
	for begun := time.Now(); time.Since(begun) < most && sleep(ctx, target.done, quiet); {
		now := terminal.Received()
		if now == seen {
			return
		}
		seen = now
	}
}

var prompt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[>:?$#\])] $|(?i:[(\[]y(es)?/no?[)\]][?:]?$|press (enter|return|any key))`)
})

// awaitEnd reports whether the run ended in time. With orPrompt it also gives
// up when the run's terminal has stood for a second at what looks like a prompt,
// or in a full-screen program.
func (r *run) awaitEnd(ctx context.Context, orPrompt bool) bool {
	for seen := int64(-1); sleep(ctx, r.done, time.Second); {
		var terminal *shell.Terminal
		if r.update(func() { terminal = r.terminal }); terminal == nil || !orPrompt {
			continue
		}
		received := terminal.Received()
		if received == seen && (terminal.FullScreen() || prompt().MatchString(terminal.Line())) {
			break
		}
		seen = received
	}
	return isClosed(r.done)
}
