package action

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"termgate/gateway/inventory"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/targets/shell"
)

// What receipts hold in place of input that may be a password.
const (
	hiddenInput  = "(typed while echo was off)"
	refusedInput = "(not typed, and not kept)"
)

// An Input types into a command that runs on a terminal.
type Input struct {
	Text string
	// Key names the control character that Text is, if it is one.
	Key string
	// Keyboard returns the command's keyboard, or why it can take no input now.
	Keyboard func(context.Context) (*Keyboard, error)
}

// ControlKey returns the input of pressing Ctrl and a letter, without its Keyboard.
func ControlKey(letter string) (Input, error) {
	name := strings.ToUpper(strings.TrimSpace(letter))
	for _, prefix := range []string{"CTRL-", "CTRL+", "^"} {
		if len(name) > len(prefix) {
			name = strings.TrimPrefix(name, prefix)
		}
	}
	if len(name) != 1 || name[0] < '@' || name[0] > '_' {
		return Input{}, invalid(`letter %.100q makes no control character: use a to z, such as c for Ctrl-C, or one of @ [ \ ] ^ _`, letter)
	}
	return Input{Text: string(rune(name[0] - '@')), Key: "Ctrl-" + name}, nil
}

func (in Input) Summary() Summary {
	return Summary{Kind: "input", Text: cmp.Or(in.Key, refusedInput), Weight: len(in.Text)}
}

func (in Input) Check(limits inventory.Limits) error {
	switch {
	case in.Text == "":
		return invalid(`text is empty: "\n" is the Enter key`)
	case len(in.Text) > limits.CommandBytes:
		return reason.LimitReached.Errorf("text has %d bytes, and the limit is %d: put it in a file with write_file", len(in.Text), limits.CommandBytes)
	}
	return checkUnmasked(in.Text)
}

var passwordPrompt = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(pass(word|phrase|code)|secret|token|pin)\b.*[:?>›]\s*\**$`)
})

func (in Input) Judge(ctx context.Context, at Site, _ *Ruling) (Ruling, error) {
	k, err := in.Keyboard(ctx)
	if err != nil {
		return Ruling{}, err
	}
	ruling := Ruling{Dir: k.into.Dir, Text: in.Key, echo: shell.EchoOn}
	if slices.Contains([]string{"Ctrl-C", "Ctrl-D", "Ctrl-Z", `Ctrl-\`}, in.Key) {
		ruling.Decision = policy.Decision{
			Verdict: policy.Allow, Effects: []policy.Effect{policy.Read}, Risk: "low", ReadOnly: true,
			Reason: "it only interrupts the program or ends its input",
		}
		return ruling, nil
	}
	facts, typed := at.facts(at.Shell.State()), k.typedLine()
	facts.Dir = k.into.Dir
	ruling.Decision = policy.JudgeInput(typed+in.Text, k.into.Decision, facts, at.lookup(ctx))
	if in.Key != "" {
		return ruling, nil
	}

	ruling.echo = k.terminal.Echo(ctx)
	if ruling.echo == shell.EchoByProgram && passwordPrompt().MatchString(k.terminal.Line()) {
		ruling.echo = shell.EchoOff
	}
	ruling.StateDigest, ruling.Text = fmt.Sprint(ruling.echo, typed), in.Text
	// A line editor echoes by itself, which is known only after the typing. Until
	// then its input is kept only if a person has to see it.
	if ruling.echo == shell.EchoOff || ruling.echo == shell.EchoByProgram && ruling.Verdict != policy.Ask {
		ruling.Text = hiddenInput
		ruling.Reason = fmt.Sprintf("The input is not shown, since the terminal's echo is off. It could have the program do anything %v, "+
			"so in %s mode the decision is: %v. terminal_control can cancel the run.", ruling.Effects, at.Destination.Mode, ruling.Verdict)
		ruling.Reasons = []string{ruling.Reason}
	}
	program, line := k.at.Masks.Plan().Command(k.program), k.at.Masks.Record().String(k.terminal.Line())
	ruling.Reasons = append(ruling.Reasons, fmt.Sprintf("It is typed into `%s`, whose line reads %q", output.Abridge(program), output.Abridge(line)))
	return ruling, nil
}

func (in Input) Start(ctx context.Context, _ Site, ruling Ruling) (Started, error) {
	k, err := in.Keyboard(ctx)
	if err != nil {
		return Started{}, err
	}
	return startTask(ruling, nil, func(ctx context.Context) Outcome {
		shown, err := k.typeText(ctx, in.Text, ruling.echo == shell.EchoOff)
		unseen := func(word string) bool { return !strings.Contains(shown, word) }
		if err == nil && ruling.echo == shell.EchoByProgram && !slices.ContainsFunc(strings.Fields(in.Text), unseen) {
			return Outcome{Text: in.Text}
		}
		return Outcome{Err: err}
	}), nil
}
