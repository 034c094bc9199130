package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"termgate/gateway"
	"termgate/receipt"
	"termgate/targets/targettest"
)

func TestGatewaysAreOne(t *testing.T) {
	t.Parallel()
	notified := new(transcript)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(notified, r.Body) }))
	defer hook.Close()
	tm, config := newTeam(t, "1m"), teamConfig("confirm")+"notify: [{url: "+hook.URL+"}]\n"
	a, b, c := tm.add(config).start(), tm.add(config).start(), tm.add(config).start()
	agent, other := callers[0], callers[1]
	events, othersEvents := b.watch(teamOperator), c.watch(other)

	t.Run("a session, a plan and its grant", func(t *testing.T) {
		a.onBox(agent, "export STAGE=blue")
		plan := b.onBox(agent, "echo $STAGE >> log; seq 5000")
		shows(t, c.call(other, "terminal_execute", "id", plan.ID), "not_found")
		status, _ := c.ask(teamOperator, "POST /approvals/"+plan.ID, `{"approve": true, "for": "1m"}`)
		shows(t, status, "200")
		shows(t, c.call(agent, "terminal_execute", "id", plan.ID), "succeeded")
		shows(t, b.onBox(agent, "echo $STAGE >> log; seq 5000"), "succeeded")
		out, _ := c.cli("receipt", "output", plan.ID)
		shows(t, out+tm.onHost("log"), "\n2500\n", "5000\nblue\nblue\n")
		events.await(t, `"type":"finish"`)
		events.await(t, plan.ID)
		notified.await(t, plan.ID)
		if n := strings.Count(notified.String(), "seq 5000"); n != 1 || strings.Contains(othersEvents.String(), plan.ID) {
			t.Errorf("%d notifications; the other caller saw %s", n, othersEvents)
		}
	})

	t.Run("an operator elsewhere", func(t *testing.T) {
		run := c.onBox(agent, "sleep 600", "session", "long", "wait_seconds", 0)
		_, snapshot := b.ask(teamOperator, "GET /snapshot", "")
		shows(t, snapshot, run.ID, `"name":"long"`)
		shows(t, b.call(teamOperator, "terminal_control", "id", run.ID, "action", "cancel"), "Status:cancelled")
		_, opened := c.ask(agent, "POST /sessions", `{"host": "box", "session": "long"}`)
		var session gateway.SessionInfo
		must(t, json.Unmarshal([]byte(opened), &session))
		for _, try := range [][2]string{{other, "404"}, {teamOperator, "200"}, {teamOperator, "404"}} {
			status, _ := b.ask(try[0], "DELETE /sessions/"+session.ID, "")
			shows(t, status, try[1])
		}
	})

	t.Run("a client is no gateway", func(t *testing.T) {
		for _, route := range []string{"GET /peer/events", "GET /peer/sessions", "POST /peer/call", "POST /peer/tell"} {
			plain, _ := a.ask(teamOperator, route, "")
			claimed, _ := a.ask(agent, route, "", "Termgate-Peer", "name proof", "Termgate-Caller", "e30=")
			shows(t, fmt.Sprint(plain, claimed), "403 401")
		}
	})

	balancer := tm.balance()
	targettest.AppendFile(t, filepath.Join(tm.dir, "read me.txt"), "the workspace\n")
	for i, link := range [][2]string{{"/sse", "2025-11-25"}, {"/mcp", "2025-11-25"}, {"/mcp", "2026-07-28"}} {
		t.Run(fmt.Sprint("behind nginx ", link), func(t *testing.T) {
			// Each gateway in turn is the first that the client reaches.
			for round := range tm.gateways {
				useOfficialClient(t, tm, balancer, link[0], link[1], fmt.Sprint("client", i, "-", round))
			}
		})
	}

	t.Run("settings that differ", func(t *testing.T) {
		const rule = "rules: [{action: deny, command: uptime}]\n"
		targettest.AppendFile(t, c.config, rule)
		out, code := a.cli("reload")
		shows(t, fmt.Sprint(out, code), c.address()+" starts nothing", "\n1")
		shows(t, c.onBox(other, "true"), "settings_differ")
		status, _ := c.ask("", "GET /health", "")
		shows(t, status, "503")
		shows(t, b.onBox(agent, "uptime"), "succeeded")

		targettest.AppendFile(t, a.config, rule)
		targettest.AppendFile(t, b.config, rule)
		a.cli("reload")
		targettest.Await(t, "agreement", func() bool { return c.onBox(other, "uptime").ReasonCode == "policy_denied" })
	})

	t.Run("a hop that breaks cancels nothing", func(t *testing.T) {
		id := c.onBox(agent, "echo > hop; until [ -e go ]; do sleep 0.1; done", "session", "hop").ID
		b.ask(teamOperator, "POST /approvals/"+id, `{"approve": true}`)
		go c.call(agent, "terminal_execute", "id", id)
		targettest.Await(t, "the start", func() bool { return tm.onHost("hop") != "" })
		c.kill()
		targettest.AppendFile(t, filepath.Join(tm.box.Home, "go"), "")
		shows(t, b.call(agent, "terminal_execute", "id", id), "Status:succeeded")
	})
	b.chain()
}

// useOfficialClient keeps state, is prompted, reads a resource and cancels.
func useOfficialClient(t *testing.T, tm *team, url, endpoint, version, name string) {
	client := &http.Client{Transport: bearer(callers[0])}
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: url + endpoint, HTTPClient: client}
	if endpoint == "/sse" {
		transport = &mcp.SSEClientTransport{Endpoint: url + endpoint, HTTPClient: client}
	}
	var prompts atomic.Int32
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			prompts.Add(1)
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}, nil
		},
	}).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	must(t, err)
	defer session.Close()
	run := func(ctx context.Context, command string) any {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "execute_command", Arguments: map[string]string{"command": command, "host": "box"}})
		if err != nil {
			return err
		}
		return result.StructuredContent
	}
	run(t.Context(), "export NAME="+name)
	shows(t, run(t.Context(), "echo $NAME | tee "+name), "stdout:"+name)
	read, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "workspace:///read%20me.txt"})
	must(t, err)
	shows(t, read.Contents[0].Text, "the workspace")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go run(ctx, "echo started > "+name+"; sleep 600")
	targettest.Await(t, "the start", func() bool { return tm.onHost(name) == "started\n" })
	cancel()
	targettest.Await(t, "the cancellation", func() bool {
		return tm.gateways[1].call(callers[0], "read_terminal_output", "host", "box", "wait_seconds", 0).Status == receipt.Cancelled
	})
	if prompts.Load() != 2 {
		t.Errorf("%d prompts", prompts.Load())
	}
}

func TestAGatewayThatHangsIsReplaced(t *testing.T) {
	t.Parallel()
	tm, agent := newTeam(t, "4s"), callers[0]
	a, b := tm.add(teamConfig("trusted")).start(), tm.add(teamConfig("trusted")).start()
	const ping = `{"jsonrpc": "2.0", "id": 2, "method": "ping"}`
	hello, err := a.open(t.Context(), agent, "POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}`)
	must(t, err)
	hello.Body.Close()
	inSession := []string{"Mcp-Session-Id", hello.Header.Get("Mcp-Session-Id")}

	a.onBox(agent, "true")
	events, cutShort := b.watch(agent), make(chan gateway.Result)
	go func() {
		cutShort <- b.onBox(agent, "echo once >> count; until [ -e go ]; do sleep 0.1; done; seq 600000 | tail -c 3000000; echo finished", "wait_seconds", 100)
	}()
	targettest.Await(t, "the start", func() bool { return tm.onHost("count") != "" })
	running := b.call(agent, "list_targets")
	a.signal(syscall.SIGSTOP)
	adopted := b.call(agent, "read_terminal_output", "host", "box", "wait_seconds", 0)
	shows(t, running, adopted.ID)
	shows(t, adopted, "Status:running")
	shows(t, <-cutShort, "Status:lost", "not sent again")
	shows(t, b.onBox(agent, "echo twice >> count"), "session_busy")
	must(t, os.WriteFile(filepath.Join(tm.box.Home, "go"), nil, 0o600))
	shows(t, b.call(agent, "terminal_execute", "id", adopted.ID, "wait_seconds", 60), "Status:succeeded", "StdoutBytes:3000009")
	events.await(t, "event: gap")
	status, _ := b.ask(agent, "POST /mcp", ping, inSession...)
	shows(t, status, "200")

	a.signal(syscall.SIGCONT)
	targettest.Await(t, "a fresh start", func() bool { return strings.Count(a.log.String(), "is listening") > 1 })
	shows(t, a.onBox(agent, "echo twice >> count"), "session_reset", adopted.ID)
	ended, _ := a.ask(agent, "DELETE /mcp", "", inSession...)
	after, _ := a.ask(agent, "POST /mcp", ping, inSession...)
	shows(t, fmt.Sprint(ended, after), "200 404")
	if all := a.chain(); len(all) != 4 || tm.onHost("count") != "once\n" {
		t.Errorf("%d receipts; it ran %q", len(all), tm.onHost("count"))
	}
}

func TestWhileTheDatabaseIsAway(t *testing.T) {
	t.Parallel()
	tm, agent := newTeam(t, "1m"), callers[0]
	a, b := tm.add(teamConfig("trusted")).relayed().start(), tm.add(teamConfig("trusted")).relayed().start()
	run := a.onBox(agent, "echo once >> count; until [ -e go ]; do sleep 0.1; done", "wait_seconds", 0)
	unstored := b.onBox(callers[1], "echo once >> count; until [ -e go ]; do sleep 0.1; done", "wait_seconds", 0)
	targettest.Await(t, "the starts", func() bool { return tm.onHost("count") == "once\nonce\n" })
	b.onBox(agent, "true", "session", "other")
	a.database.Refuse()
	b.database.Refuse()
	shows(t, b.onBox(agent, "touch late", "session", "other"), "ledger_unavailable")
	status, _ := a.ask("", "GET /health", "")
	shows(t, status, "503")
	must(t, os.WriteFile(filepath.Join(tm.box.Home, "go"), nil, 0o600))
	shows(t, b.call(agent, "terminal_execute", "id", run.ID, "wait_seconds", 60), "Status:succeeded", "keeps trying")

	// The one that stops without its receipt leaves the outcome on the host.
	shows(t, b.call(callers[1], "terminal_execute", "id", unstored.ID, "wait_seconds", 60), "Status:succeeded", "keeps trying")
	b.signal(syscall.SIGTERM)
	shows(t, b.cmd.Wait(), "exit status 1")

	a.database.Resume()
	b.database.Resume()
	b.start()
	for _, id := range []string{run.ID, unstored.ID} {
		targettest.Await(t, "the receipt", func() bool {
			_, stored := b.ask(teamOperator, "GET /receipts/"+id, "")
			return strings.Contains(stored, `"status":"succeeded"`)
		})
	}
	// A gateway that is stopped in good order is replaced at once.
	a.signal(syscall.SIGTERM)
	must(t, a.cmd.Wait())
	shows(t, b.onBox(agent, "ls"), "Stdout:count\ngo\n")

	for args, want := range map[string]string{"--host 127.0.0.1 --behind-proxy": "peer_url is not set", "--peer-url http://gateway.invalid": "in the clear"} {
		out, code := a.cli(strings.Fields("serve --port 0 " + args)...)
		shows(t, fmt.Sprint(out, code), want, "\n2")
	}
}
