// Package demo is the guided tour, and the sandbox that it runs in.
package demo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"termgate/cmd/termgate/internal/ui"
	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/inventory"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// A Tour plays both an agent and the person who watches over it. It stops at
// the first thing that does not turn out as it says.
type Tour struct {
	Gateway  *gateway.Gateway
	Ledger   *ledger.Ledger
	Out      *ui.Stream
	Approve  func(id string) error // answers yes to a waiting plan
	CutLinks func()

	approved string // the id of the run that the person allowed
}

var (
	tourAgent = gateway.Caller{Name: "agent"}
	tourWait  = gateway.Wait{For: 30 * time.Second}
)

// Run gives the tour.
func (t *Tour) Run(ctx context.Context) error {
	t.Out.Printf("An agent works on this machine and on three SSH hosts, started on loopback\nfor this tour. Everything below really runs, in a temporary directory.\n")
	for i, step := range []struct {
		title string
		show  func(context.Context) error
	}{
		{"It looks around: this machine is in inspect mode, where reads just run", t.inspect},
		{"Anything more is refused, with the reason", t.refusal},
		{"An SSH session keeps its directory and variables between calls", t.session},
		{"The hosts are in confirm mode, so a change waits for a person", t.approval},
		{"A long task hands control back, and can be cancelled", t.longTask},
		{"A change outlives a cut link, and none of its output is lost", t.cutLink},
		{"One call reaches many hosts, and equal answers are grouped", t.manyHosts},
		{"Every action ends in a signed receipt, and a forgery is caught", t.receipts},
	} {
		t.Out.Styledf(ui.Bold, "\n%d. %s\n", i+1, step.title)
		if err := step.show(ctx); err != nil {
			return fmt.Errorf("the tour stopped: %w", cmp.Or(context.Cause(ctx), err))
		}
	}
	t.Out.Printf("\nNext, add `termgate` to your MCP client as a stdio server, or try\n`termgate run -- ls` in a project. `termgate doctor` checks your set-up.\n")
	return nil
}

// send shows a command as the agent sends it, and what comes back.
func (t *Tour) send(ctx context.Context, host, line string, wait gateway.Wait, want receipt.Status) (gateway.Result, error) {
	t.prompt(host, line)
	result := t.Gateway.Run(ctx, tourAgent, gateway.Request{Place: gateway.Place{Host: host}, Action: action.Command{Line: line}}, wait)
	t.Out.Quote(result.Stdout + result.Stderr)
	return result, t.expect(result, want)
}

func (t *Tour) prompt(host, line string) {
	t.Out.Styledf(ui.Dim, "  %s $ ", host)
	t.Out.Printf("%s\n", line)
}

func (t *Tour) expect(result gateway.Result, want receipt.Status) error {
	if result.Status != want {
		return fmt.Errorf("expected %s, got %s", want, ui.Outcome(result))
	}
	t.Out.Styledf(ui.StatusStyle(string(want)), "  → %s\n", ui.Outcome(result))
	return nil
}

func (t *Tour) inspect(ctx context.Context) error {
	_, err := t.send(ctx, inventory.LocalHost, "grep -n ERROR shop.log | tail -n 5", tourWait, receipt.Succeeded)
	return err
}

func (t *Tour) refusal(ctx context.Context) error {
	_, err := t.send(ctx, inventory.LocalHost, "ls && rm shop.log", tourWait, receipt.Denied)
	return err
}

func (t *Tour) session(ctx context.Context) error {
	if _, err := t.send(ctx, "web-1", "cd app && export RELEASE=blue", tourWait, receipt.Succeeded); err != nil {
		return err
	}
	_, err := t.send(ctx, "web-1", `echo "release $RELEASE"; ls cache`, tourWait, receipt.Succeeded)
	return err
}

func (t *Tour) approval(ctx context.Context) error {
	waiting, err := t.send(ctx, "web-1", "rm cache/stale && echo cleared", tourWait, receipt.AwaitingApproval)
	if err != nil {
		return err
	}
	request, err := t.Ledger.Request(waiting.ID)
	if err != nil {
		return err
	}
	t.Out.Printf("  `termgate approve %s` shows a person this, and the tour says yes for you:\n", waiting.ID)
	t.Out.Quote(request.Describe())
	if err := t.Approve(waiting.ID); err != nil {
		return err
	}
	result := t.Gateway.Execute(ctx, tourAgent, waiting.ID, tourWait)
	t.approved = result.ID
	return t.expect(result, receipt.Succeeded)
}

func (t *Tour) longTask(ctx context.Context) error {
	running, err := t.send(ctx, "web-1", "echo migrating; sleep 600", gateway.Wait{For: time.Second / 2}, receipt.Running)
	if err != nil {
		return err
	}
	t.Out.Printf("  The agent cancels it, which ends every process that it started.\n")
	return t.expect(t.Gateway.Control(ctx, tourAgent, running.ID, gateway.Cancel), receipt.Cancelled)
}

func (t *Tour) cutLink(ctx context.Context) error {
	running, err := t.send(ctx, "web-1", "echo half done; sleep 1; touch migrated; echo all done", gateway.Wait{}, receipt.Running)
	if err != nil {
		return err
	}
	if running.Stdout == "" {
		t.Out.Quote(t.Gateway.Read(ctx, tourAgent, gateway.Read{ID: running.ID}, tourWait).Stdout)
	}
	t.Out.Printf("  The tour now cuts the SSH connection. termgate makes it again, and the agent follows the run.\n")
	t.CutLinks()
	result := t.Gateway.Execute(ctx, tourAgent, running.ID, tourWait)
	t.Out.Quote(result.Stdout)
	return t.expect(result, receipt.Succeeded)
}

func (t *Tour) manyHosts(ctx context.Context) error {
	const hosts, line = "@web", "cat ~/VERSION"
	t.prompt(hosts, line)
	result := t.Gateway.Run(ctx, tourAgent, gateway.Request{Hosts: []string{hosts}, Action: action.Command{Line: line}}, tourWait)
	for _, group := range result.Groups() {
		t.Out.Quote(strings.Join(group.Hosts, ", ") + ": " + group.Stdout + group.Reason)
	}
	return t.expect(result, receipt.Succeeded)
}

func (t *Tour) receipts(context.Context) error {
	signed, err := t.Ledger.Get(t.approved)
	if err != nil {
		return err
	}
	t.Out.Printf("\n")
	ui.ShowReceipt(t.Out, signed)

	t.Out.Printf("\n  Someone changes its command from rm to ls, and it is checked with the public key:\n")
	forged := bytes.Replace(signed.JSON, []byte(`"command":"rm `), []byte(`"command":"ls `), 1)
	if _, err = receipt.OpenWithKey(forged, t.Ledger.Keys().Public()); !errors.Is(err, receipt.ErrChanged) {
		return errors.Join(errors.New("the forgery was not recognised"), err)
	}
	t.Out.Styledf(ui.Red, "  → %v\n", err)

	report, err := t.Ledger.Verify("", nil)
	if err != nil {
		return err
	}
	t.Out.Styledf(ui.Green, "  The ledger's own chain of %s, the refusal included, is whole.\n", ui.Count(report.Count, "receipt"))
	return nil
}
