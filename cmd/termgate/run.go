package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

// commandLine is the caller of the commands that a person types. Its prompt
// answers through the ledger, as "termgate approve" does; see [app.patiently].
func commandLine() gateway.Caller {
	return gateway.Caller{Name: localCaller, Person: accountName(), Elicitation: true}
}

// shownBytes replaces the limit on a reply, which is there to spare a model's
// context, when output is gathered for a person or a script.
const shownBytes = 8 << 20

// commandFlags say where and how a command line runs.
type commandFlags struct {
	on      []string
	env     []string
	cwd     string
	intent  string
	rollout gateway.Rollout
}

func (f *commandFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().SetInterspersed(false) // what follows the first word is the command's
	cmd.Flags().StringSliceVar(&f.on, "on", nil, "the `hosts` or @groups to run on (default this machine)")
	cmd.Flags().StringArrayVar(&f.env, "env", nil, "set `NAME=value` for this command")
	cmd.Flags().StringVar(&f.cwd, "cwd", "", "the `directory` to run in, from the workspace")
	addPolicyFlags(cmd)
	completeFlag(cmd, "on", completeHosts)
}

func needsCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no command was given; put it after --, as in `%s -- ls -l`", cmd.CommandPath())
	}
	return checkOn(cmd)
}

// checkOn keeps an unset variable, as in --on "$HOST", from meaning this machine.
func checkOn(cmd *cobra.Command) error {
	hosts, err := cmd.Flags().GetStringSlice("on")
	blank := func(host string) bool { return strings.TrimSpace(host) == "" }
	if cmd.Flags().Changed("on") && (len(hosts) == 0 || slices.ContainsFunc(hosts, blank)) {
		return errors.New("--on has an empty name; for this machine, say local")
	}
	return err
}

func (f *commandFlags) command(words []string) (action.Command, error) {
	command := action.Command{Line: strings.Join(words, " "), Dir: f.cwd, Env: map[string]string{}}
	for _, entry := range f.env {
		name, value, found := strings.Cut(entry, "=")
		if !found {
			return command, usagef("--env takes NAME=value")
		}
		command.Env[name] = value
	}
	return command, nil
}

// oneHost reports whether the command runs in one place, which is no group.
func (f *commandFlags) oneHost() bool {
	return len(f.on) == 0 || len(f.on) == 1 && f.rollout == (gateway.Rollout{}) && !strings.HasPrefix(strings.TrimSpace(f.on[0]), "@")
}

func (f *commandFlags) request(command action.Command) gateway.Request {
	if f.oneHost() {
		return gateway.Request{Place: gateway.Place{Host: strings.Join(f.on, "")}, Action: command, Intent: f.intent}
	}
	return gateway.Request{Hosts: f.on, Rollout: f.rollout, Action: command, Intent: f.intent}
}

func newRunCommand(term *ui.Terminal) *cobra.Command {
	var (
		flags     commandFlags
		stdin     bool
		timeout   time.Duration
		batchSize int
	)
	cmd := &cobra.Command{
		Use:   "run [--on HOST,...] -- COMMAND",
		Short: "Run one command line as an agent would, and exit with its code",
		Long:  "Run one command line through policy, approval and the ledger, and exit with its code.\nIts words are joined with spaces, as ssh joins them.",
		Example: `  termgate run -- 'git log --oneline | head'
  termgate run --on @web -- uptime
  termgate run --on @web --batch-size 2 -- 'sudo systemctl reload nginx && curl -f localhost'`,
		Args: needsCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			command, err := flags.command(args)
			if err != nil {
				return err
			}
			command.Timeout = timeout
			if cmd.Flags().Changed("batch-size") {
				flags.rollout.BatchSize = &batchSize
			}
			if err := flags.checkRollout(); err != nil {
				return err
			}
			if stdin {
				if command.Stdin, err = readInput(cmd); err != nil {
					return err
				}
			}
			streamed := flags.oneHost() && !term.JSON
			load := func() (*configs.Config, error) {
				config, err := loadConfig(cmd)
				if err == nil && !streamed {
					config.Limits.ReplyBytes = max(config.Limits.ReplyBytes, shownBytes)
				}
				return config, err
			}
			ctx, cancel := term.Out.WhileOpen(cmd.Context())
			defer cancel()
			return withApp(ctx, load, gateway.OneCommand, func(ctx context.Context, a *app) error {
				term.AbandonWritesAfter(ctx)
				if longest := a.gateway.Inventory().Limits.MaxTimeout; cmd.Flags().Changed("timeout") && (timeout <= 0 || timeout > longest) {
					return usagef("--timeout must be above 0 and at most %v, which is limits.max_timeout", longest)
				}
				if streamed {
					return runStreamed(ctx, term, a, &flags, command)
				}
				return runGathered(ctx, term, a, flags.request(command))
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&flags.intent, "intent", "", "why, in a `sentence`, for the approver and the receipt")
	cmd.Flags().BoolVar(&stdin, "stdin", false, "read standard input to its end and give it to the command")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "end the command after this `time`, such as 90s (default 30m)")
	cmd.Flags().IntVar(&batchSize, "batch-size", 0, "take the hosts in order, `N` at a time (default all at once)")
	cmd.Flags().IntVar(&flags.rollout.MaxFailures, "max-failures", 0, "skip the remaining batches once more than `N` hosts have failed")
	addJSONFlag(cmd, term)
	return cmd
}

func (f *commandFlags) checkRollout() error {
	switch ro := f.rollout; {
	case ro.BatchSize != nil && *ro.BatchSize < 1:
		return usagef("--batch-size must be 1 or more")
	case ro.MaxFailures < 0:
		return usagef("--max-failures must be 0 or more")
	case ro != (gateway.Rollout{}) && len(f.on) == 0:
		return usagef("--batch-size and --max-failures need --on, with the hosts to go through")
	}
	return nil
}

func readInput(cmd *cobra.Command) (string, error) {
	config, err := loadConfig(cmd)
	if err != nil {
		return "", err
	}
	limit := cmp.Or(int64(config.Limits.InputBytes), int64(inventory.DefaultLimits().InputBytes))
	data, err := io.ReadAll(io.LimitReader(os.Stdin, limit+1))
	if int64(len(data)) > limit {
		return "", fmt.Errorf("standard input is longer than %d bytes, so nothing ran; raise limits.input_bytes", limit)
	}
	return string(data), err
}

// errAskedElsewhere tells the gateway to look for the answer in the ledger.
var errAskedElsewhere = errors.New("the answer comes through the ledger")

// patiently waits until a run is over, and sees that a person hears of a plan
// that needs one.
func (a *app) patiently(term *ui.Terminal) gateway.Wait {
	return gateway.Wait{
		For:         math.MaxInt64, // a rollout has no limit as a whole
		ForApproval: true,
		Prompt: func(ctx context.Context, plan ledger.Request) (approvals.Answer, error) {
			var err error
			switch {
			case plan.PeerApproval:
				term.Err.Printf("termgate: waiting for another operator to sign in and approve %s\n", plan.ID)
			case !term.Attended():
				term.Err.Printf("termgate: waiting for a person to run `termgate approve %s`\n", plan.ID)
			default:
				err = askHere(ctx, term, localDesk(a.ledger), plan)
			}
			return approvals.Answer{}, cmp.Or(err, errAskedElsewhere)
		},
	}
}

func askHere(ctx context.Context, term *ui.Terminal, at desk, plan ledger.Request) error {
	plan.Offers = nil // a grant would end with this command
	approved, err := term.Confirm(ctx, plan.Describe(), "Run it?")
	if err == nil {
		_, err = at.Decide(plan.ID, approvals.Answer{Approve: approved})
	}
	return err
}

// finish runs a command to its end. An interruption closes the gateway, which
// cancels the run; the wait outlasts that, to learn how it ended.
func (a *app) finish(ctx context.Context, term *ui.Terminal, request gateway.Request, wait gateway.Wait) gateway.Result {
	defer a.reportNews(term)()
	result := a.gateway.Run(context.WithoutCancel(ctx), commandLine(), request, wait)
	nameTimeoutFlag(&result)
	return result
}

// nameTimeoutFlag says how to give a command more time.
func nameTimeoutFlag(result *gateway.Result) {
	if result.Status == receipt.TimedOut {
		result.Reason += ": raise --timeout if it needs longer"
	}
	for i := range result.Results {
		nameTimeoutFlag(&result.Results[i])
	}
}

func runStreamed(ctx context.Context, term *ui.Terminal, a *app, flags *commandFlags, command action.Command) error {
	stdout, stderr := term.Out.Relay(redact.Visible), term.Err.Relay(redact.Visible)
	command.Stdout, command.Stderr = stdout, stderr
	result := a.finish(ctx, term, flags.request(command), a.patiently(term))
	if err := errors.Join(stdout.Close(), stderr.Close(), term.Out.Err()); errors.Is(err, syscall.EPIPE) {
		return exitCode(128 + syscall.SIGPIPE) // as quiet as any program before `| head`
	} else if err != nil {
		return err
	}
	if result.ExitCode == nil || result.IsError() {
		term.Err.Styledf(ui.Red, "termgate: %s\n", ui.Outcome(result))
	}
	if hint := ui.NotFoundHint(result); hint != "" {
		term.Err.Styledf(ui.Yellow, "termgate: %s\n", hint)
	}
	return exitWith(result)
}

func runGathered(ctx context.Context, term *ui.Terminal, a *app, request gateway.Request) error {
	wait := a.patiently(term)
	wait.Progress = term.Progress
	result := a.finish(ctx, term, request, wait)
	term.EndProgress()
	if err := term.Report(result, func() { ui.ShowGroups(term.Out, term.Err, result) }); err != nil {
		return err
	}
	return exitWith(result)
}

// exitWith returns the error that makes termgate exit as the command did.
func exitWith(result gateway.Result) error {
	if code := ui.ExitCode(result); code != 0 {
		return exitCode(code)
	}
	return nil
}
