package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"termgate/gateway"
	"termgate/receipt"
)

func newDemoCommand(ui *ui) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Take a guided tour, with no keys or set-up",
		Long:  "Take a guided tour. It really runs what it shows, on SSH hosts that it starts on\nloopback, all in a temporary directory that it removes.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			ctx, cancel := ui.out.whileOpen(ctx)
			defer cancel()
			var s stage
			defer func() { err = errors.Join(err, s.strike()) }()
			if err := s.set(); err != nil {
				return err
			}
			return withApp(ctx, s.config, func(ctx context.Context, a *app) error {
				return (&tour{app: a, out: ui.out}).give(ctx)
			})
		},
	}
}

// A tour plays both an agent and the person who watches over it. It stops at
// the first thing that does not turn out as it says.
type tour struct {
	*app
	out      *stream
	approved string // the id of the run that the person allowed
}

var (
	tourAgent = gateway.Caller{Name: "agent"}
	tourWait  = gateway.Wait{For: 30 * time.Second}
)

func (t *tour) give(ctx context.Context) error {
	t.out.printf("An agent works on this machine and on three SSH hosts, started on loopback\nfor this tour. Everything below really runs, in a temporary directory.\n")
	for i, stop := range []struct {
		title string
		show  func(context.Context) error
	}{
		{"It looks around: this machine is in inspect mode, where reads just run", t.inspect},
		{"Anything more is refused, with the reason", t.refusal},
		{"An SSH session keeps its directory and variables between calls", t.session},
		{"The hosts are in confirm mode, so a change waits for a person", t.approval},
		{"A long task hands control back, and can be cancelled", t.longTask},
		{"One call reaches many hosts, and equal answers are grouped", t.manyHosts},
		{"Every action ends in a signed receipt, and a forgery is caught", t.receipts},
	} {
		t.out.styledf(bold, "\n%d. %s\n", i+1, stop.title)
		if err := stop.show(ctx); err != nil {
			return fmt.Errorf("the tour stopped: %w", cmp.Or(context.Cause(ctx), err))
		}
	}
	t.out.printf("\nNext, add `termgate` to your MCP client as a stdio server, or try\n`termgate run -- ls` in a project. `termgate doctor` checks your set-up.\n")
	return nil
}

// send shows a command as the agent sends it, and what comes back.
func (t *tour) send(ctx context.Context, host, line string, wait gateway.Wait, want receipt.Status) (gateway.Result, error) {
	t.prompt(host, line)
	result := t.gateway.Run(ctx, tourAgent, gateway.Command{Place: gateway.Place{Host: host}, Line: line}, wait)
	t.out.quote(result.Stdout + result.Stderr)
	return result, t.expect(result, want)
}

func (t *tour) prompt(host, line string) {
	t.out.styledf(dim, "  %s $ ", host)
	t.out.printf("%s\n", line)
}

func (t *tour) expect(result gateway.Result, want receipt.Status) error {
	if result.Status != want {
		return fmt.Errorf("expected %s, got %s", want, outcome(result))
	}
	t.out.styledf(looks[string(want)], "  → %s\n", outcome(result))
	return nil
}

func (t *tour) inspect(ctx context.Context) error {
	_, err := t.send(ctx, gateway.LocalHost, "grep -n ERROR shop.log | tail -n 5", tourWait, receipt.Succeeded)
	return err
}

func (t *tour) refusal(ctx context.Context) error {
	_, err := t.send(ctx, gateway.LocalHost, "ls && rm shop.log", tourWait, receipt.Denied)
	return err
}

func (t *tour) session(ctx context.Context) error {
	if _, err := t.send(ctx, "web-1", "cd app && export RELEASE=blue", tourWait, receipt.Succeeded); err != nil {
		return err
	}
	_, err := t.send(ctx, "web-1", `echo "release $RELEASE"; ls cache`, tourWait, receipt.Succeeded)
	return err
}

func (t *tour) approval(ctx context.Context) error {
	waiting, err := t.send(ctx, "web-1", "rm cache/stale && echo cleared", tourWait, receipt.AwaitingApproval)
	if err != nil {
		return err
	}
	request, err := t.ledger.Request(waiting.ID)
	if err != nil {
		return err
	}
	t.out.printf("  `termgate approve %s` shows a person this, and the tour says yes for you:\n", waiting.ID)
	t.out.quote(request.Describe())
	if err := decide(t.ledger, waiting.ID, true); err != nil {
		return err
	}
	result := t.gateway.Execute(ctx, tourAgent, waiting.ID, tourWait)
	t.approved = result.ID
	return t.expect(result, receipt.Succeeded)
}

func (t *tour) longTask(ctx context.Context) error {
	running, err := t.send(ctx, "web-1", "echo migrating; sleep 600", gateway.Wait{For: time.Second / 2}, receipt.Running)
	if err != nil {
		return err
	}
	t.out.printf("  The agent cancels it, which ends every process that it started.\n")
	return t.expect(t.gateway.Control(ctx, tourAgent, running.ID, gateway.Cancel), receipt.Cancelled)
}

func (t *tour) manyHosts(ctx context.Context) error {
	command := gateway.Command{Hosts: []string{"@web"}, Line: "cat ~/VERSION"}
	t.prompt(command.Hosts[0], command.Line)
	result := t.gateway.Run(ctx, tourAgent, command, tourWait)
	for _, group := range result.Groups() {
		t.out.quote(strings.Join(group.Hosts, ", ") + ": " + group.Stdout + group.Reason)
	}
	return t.expect(result, receipt.Succeeded)
}

func (t *tour) receipts(context.Context) error {
	signed, err := t.ledger.Get(t.approved)
	if err != nil {
		return err
	}
	t.out.printf("\n")
	showReceipt(t.out, signed)

	t.out.printf("\n  Someone changes its command from rm to ls, and it is checked with the public key:\n")
	forged := bytes.Replace(signed.JSON, []byte(`"command":"rm `), []byte(`"command":"ls `), 1)
	if _, err = receipt.OpenWithKey(forged, t.ledger.Keys().Public()); !errors.Is(err, receipt.ErrChanged) {
		return errors.Join(errors.New("the forgery was not recognised"), err)
	}
	t.out.styledf(red, "  → %v\n", err)

	report, err := t.ledger.Verify("", nil)
	if err != nil {
		return err
	}
	t.out.styledf(green, "  The ledger's own chain of %s, the refusal included, is whole.\n", count(report.Count, "receipt"))
	return nil
}
