package gateway_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/redact"
	"termgate/targets/targettest"
)

const sudoPassword = ` it's a "pass" $word\ é`

// A vault stands for a password manager, and notes for whom it is asked.
type vault string

func newVault(t *testing.T, password string) vault {
	v := vault(gatewaytest.Dir(t))
	v.set(t, password)
	return v
}

func (v vault) set(t *testing.T, password string) {
	must(t, os.WriteFile(string(v)+"/password", []byte(password+"\r\nurl: elsewhere\n"), 0o600))
}

func (v vault) command() string {
	return fmt.Sprintf(`echo "$TARGET_USER@$TARGET_HOST" >>%s/asked; cat %[1]s/password`, v)
}

func (v vault) asked() string {
	text, _ := os.ReadFile(string(v) + "/asked")
	return string(text)
}

// serving lists every alias as a host whose sudo has the vault's password.
func (v vault) serving(t *testing.T, mode policy.Mode, sudoReads bool, allowed ...string) func(*gateway.Options) {
	return func(o *gateway.Options) {
		o.Mode, o.Hosts = mode, []inventory.Host{{Name: "*", SudoPasswordCommand: v.command(), SudoReads: sudoReads}}
		for _, command := range allowed {
			rule, err := policy.ParseRule("allow", command)
			must(t, err)
			o.Rules = append(o.Rules, inventory.Rule{Rule: rule})
		}
	}
}

func (w *world) approved(a action.Action) gateway.Result {
	w.Helper()
	return w.approve(w.do(a), patient)
}

func (w *world) sudo(line string) gateway.Result {
	w.Helper()
	return w.approved(action.Command{Line: line})
}

func TestAccount_SudoWorksAnywhereInALine(t *testing.T) {
	v := newVault(t, sudoPassword)
	withEachToolset(t, targettest.Account{Password: sudoPassword}, v.serving(t, policy.Trusted, false), func(w *world) {
		path := w.run(`echo "$PATH"`).Stdout
		for line, want := range map[string]string{
			`(sudo id -u) && echo a | xargs sudo echo && sh -c 'sudo -n -u root id -u'`: "0\na\n0\n",
			`for i in 1 2 3 4 5 6 7 8; do sudo id -u & done; wait`:                      strings.Repeat("0\n", 8),
			`sudo -v && sudo -K && /usr/bin/sudo id -u`:                                 "0\n",
			`sudo true && export PATH=$PATH:/new`:                                       "",
		} {
			w.shows(w.sudo(line), want)
		}
		w.prints(`echo "$PATH${TERMGATE_SUDO-}"`, strings.TrimSpace(path)+":/new\n")
		w.shows(w.approved(action.Command{Line: "sudo cat", Stdin: "mine\n"}), "mine\n")
		w.shows(w.approved(action.Command{Line: "sudo id -u", TTY: true}), "0\n")
		w.shows(w.approved(action.Command{Line: "sudo id -u", Env: map[string]string{"PATH": "/usr/bin"}}), "0\n")

		w.write("note", "it is"+sudoPassword+"\n")
		w.prints("cat note", "it is "+redact.Mark+"\n")
		w.notStored(strings.TrimSpace(sudoPassword))
		if n := w.server.SudoFailures(); n != 0 {
			w.Errorf("sudo has counted %d failures", n)
		}
	})
}

func TestAccount_ThePasswordServesOnlyItsLine(t *testing.T) {
	t.Parallel()
	v := newVault(t, sudoPassword)
	account := targettest.Account{Password: sudoPassword, Sudoers: "Defaults timestamp_type=global\ndeploy ALL=(ALL) ALL, NOPASSWD: /usr/bin/whoami"}
	w := newAccountWorld(t, account, v.serving(t, policy.Trusted, false, "sudo id -u", "sudo whoami"))
	must(t, os.Chmod(w.write("script", "#!/bin/sh\nsudo id -u\n"), 0o755))

	if w.prints("sudo whoami", "root\n"); v.asked() != "" {
		t.Error("a password was fetched that no one wanted")
	}
	if w.prints("sudo id -u | wc -l", "1\n"); v.asked() != "deploy@box\n" {
		t.Errorf("the vault was asked for %q", v.asked())
	}
	w.refused(w.run("./script"), reason.NonzeroExit, "names sudo")
	w.shows(w.sudo("sudo id -u; ./script"), "0\n0\n")
	w.shows(w.sudo("/usr/bin/sudo id -g"), "0\n")
	w.refused(w.run("./script"), reason.NonzeroExit, "names sudo")

	w.shows(w.sudo("sudo true; (until [ -e go ]; do sleep 0.02; done; sudo touch late; echo $? >status) >/dev/null 2>&1 &"), "")
	w.write("go", "")
	w.pid("status") // which is not zero
	w.absent("late")

	holder := strings.TrimSpace(w.sudo(`sudo true; dirname "$(command -v sudo)"`).Stdout)
	pid := strings.TrimSpace(w.run("echo $PPID").Stdout)
	w.refused(w.run("cat "+holder+"/requests"), reason.PolicyDenied)
	w.want(w.run("head -c 1 /proc/"+pid+"/fd/0"), receipt.AwaitingApproval)
	must(t, w.Gateway.Close())
	targettest.Await(t, "the holder to clear up", func() bool { return !exists(holder) })
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestAccount_AWrongSudoPasswordIsTriedOnce(t *testing.T) {
	t.Parallel()
	v := newVault(t, "wrong horse")
	w := newAccountWorld(t, targettest.Account{Password: sudoPassword}, v.serving(t, policy.Trusted, false, "sudo *"))
	other := w.user.OpenSSHWithAccount(t, "other", targettest.Account{Password: sudoPassword})
	wantAttempts := func(want int) {
		t.Helper()
		log := w.server.SudoLog() + other.SudoLog()
		// The end of a trial's input counts too, and that must stay below a lock-out's three.
		if got, counted := strings.Count(log, "1 incorrect password attempt"), w.server.SudoFailures()+other.SudoFailures(); got != want || counted > 2*want {
			t.Fatalf("%d attempts and %d failures, want %d:\n%s", got, counted, want, log)
		}
	}
	for _, r := range w.submit(across("sudo true & sudo true; sudo true", "box", "other"), patient).Results {
		w.refused(r, reason.NonzeroExit, "sudo_password_command", "rejected")
	}
	w.contains(w.run("sudo true | cat").Notice, "rejected")
	w.refused(w.do(action.Read{Path: "/etc/passwd", Sudo: true}), reason.ActionFailed, "rejected")
	wantAttempts(1)

	w.Gateway.Reload(*w.Gateway.Inventory(), nil)
	w.refused(w.run("sudo true"), reason.NonzeroExit, "rejected")
	wantAttempts(2)
	v.set(t, sudoPassword)
	w.want(w.submit(across("sudo true", "box", "other"), patient), receipt.Succeeded)

	// The account gets another password, and the vault is not told.
	w.want(w.run(`sudo sh -c 'printf "root:*:20000::::::\ndeploy:*:20000::::::\n" >/etc/shadow'`), receipt.Succeeded)
	before := w.server.SudoFailures()
	w.refused(w.run("sudo true; sudo true"), reason.NonzeroExit, "rejected")
	if w.refused(w.run("sudo true"), reason.NonzeroExit, "rejected"); w.server.SudoFailures() != before+1 {
		t.Errorf("the old password failed %d times", w.server.SudoFailures()-before)
	}
}

func TestAccount_SudoWithoutAPassword(t *testing.T) {
	t.Parallel()
	w := newAccountWorld(t, targettest.Account{Password: sudoPassword}, func(o *gateway.Options) {
		o.Hosts = []inventory.Host{{Name: "box"}, {Name: "broken", SudoPasswordCommand: "echo hidden-text; echo hidden-text >&2; exit 3"}}
	})
	w.refused(w.sudo("sudo true"), reason.NonzeroExit, "sudo_password_command")
	w.refused(w.do(action.List{Sudo: true}), reason.ActionFailed, "sudo_password_command")

	w.user.Alias(t, "broken", w.server.Port, "User deploy")
	w.place.Host = "broken"
	r := w.sudo("sudo true")
	if w.refused(r, reason.NonzeroExit, "sudo_password_command of broken", "status 3"); strings.Contains(fmt.Sprintf("%+v", r), "hidden-text") {
		t.Errorf("got %+v", r)
	}
	if err := w.Gateway.CheckPasswords(t.Context(), agent, "broken"); err == nil || !strings.Contains(err.Error(), "status 3") {
		t.Errorf("the check gave %v", err)
	}
}

func TestAccount_RootsChildrenAreEnded(t *testing.T) {
	v := newVault(t, sudoPassword)
	withEachToolset(t, targettest.Account{Password: sudoPassword}, v.serving(t, policy.Trusted, false), func(w *world) {
		const line = `sudo sh -c 'trap "" TERM HUP; sleep 600 & echo $! >%s; wait'`
		r := w.approve(w.do(action.Command{Line: fmt.Sprintf(line, "first")}), hasty)
		pid := w.pid("first")
		if w.want(w.control(r, gateway.Pause), receipt.Paused); state(pid) != "T" {
			w.Errorf("root's child is in the state %q", state(pid))
		}
		w.want(w.control(r, gateway.Cancel), receipt.Cancelled)
		w.awaitEnd(pid)
		w.want(w.approved(action.Command{Line: fmt.Sprintf(line, "second"), Timeout: 2 * time.Second}), receipt.TimedOut)
		w.awaitEnd(w.pid("second"))
	})
}

func TestAccount_SudoOutlivesTheLinkAndTheGateway(t *testing.T) {
	t.Parallel()
	w := &world{T: t, place: gateway.Place{Host: "far"}, user: targettest.NewUser(t)}
	w.server = w.user.OpenSSHWithAccount(t, "box", targettest.Account{Password: sudoPassword})
	targettest.AppendFile(t, w.user.Path("config"), "Host far\nUser deploy\n")
	relay := w.user.Relay(t, "far", w.server)
	w.dir, w.Fixture = w.server.Home, gatewaytest.NewAt(t, w.user.Home, newVault(t, sudoPassword).serving(t, policy.Trusted, false))

	for name, interrupt := range map[string]func(){"cut": relay.Cut, "restart": func() { must(t, w.Restart(t)) }} {
		w.place.Session = name
		line := fmt.Sprintf(`sudo sh -c 'echo $$ >%s.first'; until [ -e %[1]s.go ]; do sleep 0.02; done; `+
			`sudo sh -c 'trap "" TERM HUP; sleep 600 & echo $! >%[1]s.second; wait'`, name)
		r := w.approve(w.run(line), hasty)
		w.pid(name + ".first")
		interrupt()
		w.write(name+".go", "")
		pid := w.pid(name + ".second")
		targettest.Await(t, "the run to be cancelled", func() bool { return w.control(r, gateway.Cancel).Status == receipt.Cancelled })
		w.awaitEnd(pid)
	}

	w.place.Session = "masks"
	w.write("note", sudoPassword+"\n")
	r := w.approve(w.run(`sudo sh -c 'echo $$ >began'; until [ -e go ]; do sleep 0.02; done; cat note`), hasty)
	w.pid("began")
	must(t, w.Restart(t))
	w.write("go", "")
	w.shows(w.settle(r), " "+redact.Mark+"\n")
}

const rootsFiles = `mkdir -m 700 closed; echo "root's line" >closed/log; echo 'listen 80;' >closed/conf; chmod 600 closed/*
ln -s /etc/shadow closed/notes; ln -s closed/notes through; echo open >open`

func TestAccount_SudoReads(t *testing.T) {
	v := newVault(t, sudoPassword)
	withEachToolset(t, targettest.Account{Password: sudoPassword, Setup: rootsFiles}, v.serving(t, policy.Inspect, true), func(w *world) {
		w.prints("sudo tail -n 1 closed/log | wc -w", "2\n")
		w.shows(w.do(action.Read{Path: "closed/log", Sudo: true}), "root's line\n")
		w.shows(w.do(action.List{Path: "closed", Sudo: true}), "conf\t11\nlog\t12\nnotes -> /etc/shadow\n")
		w.shows(w.do(action.Search{Path: "closed", Pattern: "root", Sudo: true}), "log:1:root's line\n")
		w.refused(w.readFile("closed/log", 0, 0), reason.ActionFailed, "sudo: true")
		for _, path := range []string{"closed/notes", "through", "/etc/shadow"} {
			w.refused(w.run("sudo cat "+path), reason.PolicyDenied, "secret")
			w.refused(w.do(action.Read{Path: path, Sudo: true}), reason.PolicyDenied, "secret")
		}
		w.refused(w.do(action.Write{Path: "closed/log", Sudo: true}), reason.PolicyDenied)
	})
}

// To dash, and so to many a /bin/sh, a ? is one byte.
func TestAccount_RootMatchesAPatternAsTheSessionDoes(t *testing.T) {
	t.Parallel()
	account := targettest.Account{Password: sudoPassword, Setup: rootsFiles + "; ln -s /etc/shadow é"}
	w := newAccountWorld(t, account, newVault(t, sudoPassword).serving(t, policy.Trusted, true))
	w.want(w.run("export LC_ALL=C.UTF-8"), receipt.Succeeded)
	if plan := w.plan(w.here("sudo cat ?")); !slices.Contains(plan.Effects, policy.Secret) {
		t.Errorf("got %+v", plan)
	}
}

func TestAccount_SudoReadsWhereSudoAllowsNoShell(t *testing.T) {
	t.Parallel()
	account := targettest.Account{Password: sudoPassword, Setup: rootsFiles, Sudoers: "deploy ALL=(ALL) /usr/bin/cat"}
	w := newAccountWorld(t, account, newVault(t, sudoPassword).serving(t, policy.Inspect, true))
	w.prints("sudo cat open", "open\n")
	w.refused(w.run("sudo cat through"), reason.PolicyDenied)
	w.refused(w.run("sudo cat closed/notes"), reason.PolicyDenied)
	w.refused(w.do(action.Read{Path: "open", Sudo: true}), reason.ActionFailed, "/bin/sh")
}

func TestAccount_FileToolsAsRoot(t *testing.T) {
	v := newVault(t, sudoPassword)
	withEachToolset(t, targettest.Account{Password: sudoPassword, Setup: rootsFiles}, v.serving(t, policy.Trusted, false), func(w *world) {
		// An error would answer the guess.
		w.want(w.do(action.Write{Path: "closed/conf", OldText: new("guess"), Sudo: true}), receipt.AwaitingApproval)
		w.want(w.do(action.Write{Path: "closed/conf/below", Sudo: true}), receipt.AwaitingApproval)
		r := w.do(action.Write{Path: "closed/conf", OldText: new("80"), Content: "81", Sudo: true})
		if w.contains(w.request(r).Describe(), "sudo write_file", "privileged", "+listen 81;"); strings.Contains(fmt.Sprintf("%+v", r), "listen") {
			w.Errorf("the agent is told %+v", r)
		}
		w.want(w.approve(r, patient), receipt.Succeeded)
		w.shows(w.approved(action.Read{Path: "closed/conf", Sudo: true}), "listen 81;\n")
		if info := w.stat("closed/conf"); info.Uid != 0 || info.Mode&0o777 != 0o600 {
			w.Errorf("the file is %+v", info)
		}

		fetch := gateway.Request{Action: action.Copy{FromHost: "box", From: "closed/log", To: "log", Sudo: true}}
		w.want(w.approve(w.submit(fetch, patient), patient), receipt.Succeeded)
		w.want(w.approved(action.Copy{From: "log", To: "closed/new/copy", Sudo: true}), receipt.Succeeded)
		left, _ := filepath.Glob(w.path("closed/.termgate*"))
		if w.content("closed/new/copy") != "root's line\n" || len(left) > 0 {
			w.Errorf("the copy holds %q, beside %q", w.content("closed/new/copy"), left)
		}
	})
}

func TestAccount_ALoginPassword(t *testing.T) {
	t.Parallel()
	v := newVault(t, sudoPassword)
	account := targettest.Account{Password: sudoPassword, SSHDOptions: []string{"PubkeyAuthentication no", "PasswordAuthentication yes"}}
	w := newAccountWorld(t, account, func(o *gateway.Options) {
		o.Hosts = []inventory.Host{{Name: "b*", PasswordCommand: v.command()}, {Name: "other"}}
	})
	w.write("note", sudoPassword)
	if w.prints("cat note", " "+redact.Mark); v.asked() != "deploy@box\n" {
		t.Errorf("the vault was asked for %q", v.asked())
	}
	w.user.Alias(t, "other", w.server.Port, "User deploy")
	w.place.Host = "other"
	w.refused(w.run("true"), reason.Unreachable, "password_command")
}
