package gateway_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

// sshWorld is a world on the server that start sets up under the alias "box".
func sshWorld(t *testing.T, start func(*targettest.User) *targettest.Server, change func(*world, *gateway.Options)) *world {
	t.Parallel()
	w := &world{T: t, user: targettest.NewUser(t), place: gateway.Place{Host: "box"}}
	w.server = start(w.user)
	w.dir, w.Fixture = w.server.Home, gatewaytest.NewAt(t, w.user.Home, func(o *gateway.Options) {
		if change != nil {
			change(w, o)
		}
	})
	return w
}

func TestLoginPathWithoutLoginNoise(t *testing.T) {
	for shell, profile := range map[string][2]string{
		"bash":                   {".profile", "printf welcome; read x; sleep 300 & export PATH=$HOME/bin:$PATH\n"},
		"bash that becomes zsh":  {".bash_profile", "export PATH=$HOME/bin:$PATH; exec zsh\n"},
		"bash without a profile": {".bashrc", "export PATH=$HOME/bin:$PATH\n"},
		"zsh":                    {".zprofile", "printf welcome; export PATH=$HOME/bin:$PATH\n"},
		"fish":                   {".config/fish/config.fish", "printf welcome; status is-login; and set -x PATH $HOME/bin $PATH\n"},
	} {
		t.Run(shell, func(t *testing.T) {
			words := strings.Fields(shell)
			if slices.Contains(words, "zsh") {
				targettest.Need(t, "zsh")
			}
			w := sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSHWithShell(t, "box", words[0]) }, nil)
			w.write(".bashrc", "echo noise; echo noise >&2\n")
			w.write(profile[0], profile[1])
			must(t, os.Chmod(w.write("bin/mytool", "#!/bin/sh\necho mine\n"), 0o755))
			w.prints("mytool", "mine\n")
			w.run("exit")
			w.prints("mytool", "mine\n")
			if r := w.do(action.Command{Line: "mytool", TTY: true}); r.Stdout != "mine\n" {
				t.Errorf("on a terminal: %+v", r)
			}
		})
	}
}

func TestAHostsOwnShellRC(t *testing.T) {
	w := sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSHWithShell(t, "box", "bash") }, func(_ *world, o *gateway.Options) {
		o.Hosts = []inventory.Host{{Name: "box", ShellRC: new(true)}}
	})
	w.write(".bashrc", "case $- in *i*) export FROM=rc ;; esac\n")
	w.prints("echo $FROM", "rc\n")
}

func TestARestartedServer(t *testing.T) {
	w := sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSH(t, "box") }, nil)
	r := w.start(action.Command{Line: "echo once >> count; echo ready; sleep 300"}, "ready")
	w.server.Restart()
	w.want(w.settle(r), receipt.Lost)
	w.contains(w.prints("echo back", "back\n").Notice, "lost")
}

func TestAReadEndsWithItsLink(t *testing.T) {
	for _, how := range []string{"cut", "silent"} {
		t.Run(how, func(t *testing.T) {
			var relay *targettest.Relay
			w := sshWorld(t, func(u *targettest.User) *targettest.Server {
				server := u.OpenSSH(t, "direct")
				relay = u.Relay(t, "box", server)
				return server
			}, func(w *world, o *gateway.Options) {
				o.Dialer = remote.NewDialer(remote.Options{Home: w.user.Home, DeadLinkTimeout: 4 * time.Second})
			})
			r := w.start(action.Command{Line: "echo ready; sleep 300"}, "ready")
			if how == "cut" {
				relay.Cut()
			} else {
				relay.Silence()
			}
			if w.want(w.settle(r), receipt.Lost); w.receipt(r.ID).Status != receipt.Lost {
				t.Error("the receipt does not say lost")
			}
			relay.Resume()
			w.contains(w.prints("echo back", "back\n").Notice, "lost")
		})
	}
}

func TestMoreSessionsThanTheServerAllows(t *testing.T) {
	w := sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSH(t, "box", "MaxSessions 2") }, nil)
	var calls sync.WaitGroup
	for i := range 5 {
		calls.Go(func() {
			each := *w
			each.place.Session = fmt.Sprint(i)
			// None ends until all five run.
			each.prints(fmt.Sprintf("touch in%d; until [ $(ls | grep -c ^in) = 5 ]; do sleep 0.05; done", i), "")
		})
	}
	calls.Wait()
}

func TestListedHostsAreTheOnlyOnes(t *testing.T) {
	w := sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSH(t, "box") }, func(w *world, o *gateway.Options) {
		w.user.Alias(t, "web-1", w.server.Port)
		o.Hosts = []inventory.Host{
			{Name: "Prod", Address: "127.0.0.1", Port: w.server.Port, User: w.user.Name, Mode: policy.Inspect},
			{Name: "web-*", Groups: []string{"web"}, Workspace: "~/site"},
		}
	})
	w.write("site/index", "")
	for _, place := range []gateway.Place{{Host: "box"}, {Host: "prod"}, {Host: "Prod", User: "nobody"}, {Host: "nobody@Prod"}, {Host: "web-1:22"}} {
		w.place = place
		w.want(w.run("touch made"), receipt.Denied)
	}
	w.absent("made")
	w.place = gateway.Place{Host: "web-1"}
	w.prints("pwd", w.path("site")+"\n")
	w.want(w.run("ls .."), receipt.AwaitingApproval)
	var names []string
	for _, target := range w.Gateway.Targets(agent) {
		names = append(names, target.Name)
	}
	if got := strings.Join(names, " "); got != "local Prod web-1" {
		t.Errorf("the targets are %s", got)
	}
}

// fleet lists hosts that are all the world's server, in the group "all".
func fleet(w *world, o *gateway.Options, size int) {
	for i := range size {
		o.Hosts = append(o.Hosts, inventory.Host{Name: fmt.Sprint("h", i), Address: "127.0.0.1", Port: w.server.Port, Groups: []string{"all"}})
	}
}

func TestManyHostsInOneCall(t *testing.T) {
	w := sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSH(t, "box") }, func(w *world, o *gateway.Options) {
		fleet(w, o, 6)
		silent := w.user.Relay(t, "silent", w.server)
		silent.Silence()
		o.Hosts[1].Mode, o.Hosts[2].Mode, o.Hosts[3].Mode = policy.Inspect, policy.Confirm, policy.Confirm
		o.Hosts[4].Port = targettest.FreePort(t)
		o.Hosts = append(o.Hosts, inventory.Host{Name: "silent"})
	})
	statuses := func(r gateway.Result) (list string) {
		for _, each := range r.Results {
			list += string(each.Status) + " "
		}
		return list
	}

	r := w.want(w.submit(across("echo x >> log; echo same", "@all", "H0"), patient), receipt.AwaitingApproval)
	if got := statuses(r); got != "awaiting_approval denied awaiting_approval awaiting_approval error awaiting_approval " || w.content("log") != "" {
		t.Fatal(got)
	}
	waiting, err := w.Ledger.Waiting()
	if must(t, err); len(waiting) != 1 || len(waiting[0].Targets) != 4 {
		t.Fatalf("want one request for four hosts, got %+v", waiting)
	}
	must(t, w.decide(r.ID, true))
	r = w.want(w.execute(r.ID, patient), receipt.Failed)
	if groups := r.Groups(); len(groups) != 3 || strings.Join(groups[0].Hosts, " ") != "h0 h2 h3 h5" || w.content("log") != "x\nx\nx\nx\n" {
		t.Errorf("got %+v and the log %q", groups, w.content("log"))
	}
	for _, each := range r.Results {
		if got := w.receipt(each.ID); got.Host != each.Host || (got.Approval != nil) != (got.Status == receipt.Succeeded) {
			t.Errorf("the receipt of %s is %+v", each.Host, got.Receipt)
		}
	}

	r = w.submit(across("echo x >> once", "h0", w.user.Name+"@h0"), patient)
	if w.content("once") != "x\n" {
		t.Errorf("a host that is named twice: %+v", r)
	}

	plan := w.plan(across("touch made", "h0", "h5"))
	part := w.Gateway.Control(t.Context(), agent, plan.Plans[0].ID, gateway.Cancel)
	w.want(w.execute(part.ID, patient), receipt.Cancelled)
	w.want(w.read(plan.Plans[1].ID), receipt.Planned)

	r = w.submit(across("touch made", "h2", "silent"), patient)
	w.refused(w.want(r, receipt.AwaitingApproval).Results[1], reason.Unreachable)

	total := 0
	for _, each := range w.submit(across("seq 100000", "h0", "h1", "h2"), patient).Results {
		total += len(each.Stdout)
		w.contains(each.Stdout, "1\n2\n", "100000\n")
	}
	if total > 16<<10 {
		t.Errorf("the outputs together have %d bytes", total)
	}

	r = w.want(w.submit(across("echo quick", "silent", "h0"), hasty), receipt.Running)
	w.want(w.settle(r.Results[1]), receipt.Succeeded)
	if got := statuses(w.control(r, gateway.Cancel)); got != "cancelled succeeded " {
		t.Error(got)
	}
}
