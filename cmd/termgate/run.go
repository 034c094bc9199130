package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"termgate/configs"
	"termgate/gateway"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

// commandLine is the caller of the commands that a person types. Its prompt
// answers through the ledger, as "termgate approve" does; see [app.patiently].
var commandLine = gateway.Caller{Name: localCaller, Elicitation: true}

// shownBytes replaces the limit on a reply, which is there to spare a model's
// context, when output is gathered for a person or a script.
const shownBytes = 8 << 20

// commandFlags say where and how a command line runs.
type commandFlags struct {
	on  []string
	env []string
	cwd string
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

func (f *commandFlags) command(words []string) (gateway.Command, error) {
	command := gateway.Command{Line: strings.Join(words, " "), Dir: f.cwd, Env: map[string]string{}}
	for _, entry := range f.env {
		name, value, found := strings.Cut(entry, "=")
		if !found {
			return command, usagef("--env takes NAME=value")
		}
		command.Env[name] = value
	}
	for _, host := range f.on {
		command.Hosts = append(command.Hosts, strings.TrimSpace(host))
	}
	if len(command.Hosts) == 1 && !strings.HasPrefix(command.Hosts[0], "@") {
		command.Host, command.Hosts = command.Hosts[0], nil
	}
	return command, nil
}

func newRunCommand(ui *ui) *cobra.Command {
	var (
		flags   commandFlags
		stdin   bool
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "run [--on HOST,...] -- COMMAND",
		Short: "Run one command line as an agent would, and exit with its code",
		Long:  "Run one command line through policy, approval and the ledger, and exit with its code.\nIts words are joined with spaces, as ssh joins them.",
		Example: `  termgate run -- 'git log --oneline | head'
  termgate run --on @web -- uptime`,
		Args: needsCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			command, err := flags.command(args)
			if err != nil {
				return err
			}
			command.Timeout = timeout
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if stdin {
				if command.Stdin, err = readInput(config.Limits); err != nil {
					return err
				}
			}
			streamed := command.Hosts == nil && !ui.json
			if !streamed {
				config.Limits.ReplyBytes = max(config.Limits.ReplyBytes, shownBytes)
			}
			ctx, cancel := ui.out.whileOpen(cmd.Context())
			defer cancel()
			return withApp(ctx, config, func(ctx context.Context, a *app) error {
				ui.yieldTo(ctx)
				if longest := a.gateway.Limits().MaxTimeout; cmd.Flags().Changed("timeout") && (timeout <= 0 || timeout > longest) {
					return usagef("--timeout must be above 0 and at most %v, which is limits.max_timeout", longest)
				}
				if streamed {
					return runStreamed(ctx, ui, a, command)
				}
				return runGathered(ctx, ui, a, command)
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&stdin, "stdin", false, "read standard input to its end and give it to the command")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "end the command after this `time`, such as 90s (default 30m)")
	ui.addJSONFlag(cmd)
	return cmd
}

func readInput(set configs.Limits) (string, error) {
	limit := cmp.Or(int64(set.InputBytes), int64(gateway.DefaultLimits().InputBytes))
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
func (a *app) patiently(ui *ui) gateway.Wait {
	limits := a.gateway.Limits()
	return gateway.Wait{
		For:         limits.Approval + limits.MaxTimeout,
		ForApproval: true,
		Prompt: func(ctx context.Context, plan ledger.Request) (bool, error) {
			if !ui.attended() {
				ui.err.printf("termgate: waiting for a person to run `termgate approve %s`\n", plan.ID)
				return false, errAskedElsewhere
			}
			approved, err := ui.confirm(ctx, plan.Describe(), "Run it?")
			if err == nil {
				err = decide(a.ledger, plan.ID, approved)
			}
			return false, cmp.Or(err, errAskedElsewhere)
		},
	}
}

// finish runs a command to its end. An interruption closes the gateway, which
// cancels the run; the wait outlasts that, to learn how it ended.
func (a *app) finish(ctx context.Context, command gateway.Command, wait gateway.Wait) gateway.Result {
	result := a.gateway.Run(context.WithoutCancel(ctx), commandLine, command, wait)
	nameTimeoutFlag(&result)
	return result
}

// nameTimeoutFlag turns advice for an agent into advice for this command line.
func nameTimeoutFlag(result *gateway.Result) {
	if result.Status == receipt.TimedOut {
		result.Reason = strings.Replace(result.Reason, "timeout_seconds", "--timeout", 1)
	}
	for i := range result.Results {
		nameTimeoutFlag(&result.Results[i])
	}
}

func runStreamed(ctx context.Context, ui *ui, a *app, command gateway.Command) error {
	stdout, stderr := ui.out.relay(redact.Visible), ui.err.relay(redact.Visible)
	command.Stdout, command.Stderr = stdout, stderr
	result := a.finish(ctx, command, a.patiently(ui))
	if err := errors.Join(stdout.Close(), stderr.Close(), ui.out.failure()); errors.Is(err, syscall.EPIPE) {
		return exitCode(128 + syscall.SIGPIPE) // as quiet as any program before `| head`
	} else if err != nil {
		return err
	}
	if result.ExitCode == nil || result.IsError() {
		ui.err.styledf(red, "termgate: %s\n", outcome(result))
	}
	return exitWith(result)
}

func runGathered(ctx context.Context, ui *ui, a *app, command gateway.Command) error {
	wait := a.patiently(ui)
	wait.Progress = ui.progress
	result := a.finish(ctx, command, wait)
	ui.endProgress()
	if err := ui.report(result, func() { showGroups(ui.out, ui.err, result) }); err != nil {
		return err
	}
	return exitWith(result)
}

// showGroups prints each distinct output once, under the hosts that gave it.
func showGroups(out, errs *stream, result gateway.Result) {
	if len(result.Results) == 0 {
		errs.styledf(red, "termgate: %s\n", outcome(result))
	}
	const rule = "---------------"
	for _, group := range result.Groups() {
		hosts := strings.Join(group.Hosts, ",")
		if len(group.Hosts) > 1 {
			hosts += fmt.Sprintf(" (%d)", len(group.Hosts))
		}
		if group.Stdout != "" || exitWith(group.Result) == nil {
			out.styledf(bold, "%s\n%s\n%s\n", rule, hosts, rule)
			text := out.relay(redact.Visible)
			for line := range strings.Lines(group.Stdout) {
				fmt.Fprintln(text, strings.TrimSuffix(line, "\n"))
			}
			text.Close()
		}
		for line := range strings.Lines(group.Stderr) {
			errs.printf("%s: %s\n", hosts, strings.TrimSuffix(line, "\n"))
		}
		if group.Truncated {
			errs.styledf(yellow, "termgate: %s: the output is cut; run on one host to get all of it\n", hosts)
		}
		if exitWith(group.Result) != nil {
			errs.styledf(red, "termgate: %s: %s\n", hosts, outcome(group.Result))
		}
	}
}

// outcome says in one line how a run ended.
func outcome(result gateway.Result) string {
	switch {
	case result.Reason != "":
		return fmt.Sprintf("%s: %s", result.Status, oneLine(result.Reason))
	case result.Signal != "":
		return fmt.Sprintf("%s, by signal %s", result.Status, result.Signal)
	case result.ExitCode != nil:
		return fmt.Sprintf("%s, exit code %d", result.Status, *result.ExitCode)
	default:
		return string(result.Status)
	}
}

// exitWith returns the command's exit code, or on many hosts the highest.
func exitWith(result gateway.Result) error {
	results := result.Results
	if len(results) == 0 {
		results = []gateway.Result{result}
	}
	var highest exitCode
	for _, each := range results {
		if each.ExitCode == nil || each.IsError() {
			highest = max(highest, exitFailed)
		} else {
			highest = max(highest, exitCode(*each.ExitCode))
		}
	}
	if highest == 0 {
		return nil
	}
	return highest
}
