package gateway_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

// job prints, waits for the file go, prints more than a link buffers, and fails.
const job = "echo once >> count; echo before; until [ -e go ]; do sleep 0.05; done; seq 1 %d; echo oops >&2; touch done; %s"

// A farWorld reaches its host through a relay, and has a TMPDIR of its own there.
type farWorld struct {
	*world
	relay *targettest.Relay
	tmp   string
}

func newFarWorld(t *testing.T, kind string, change func(*gateway.Options)) *farWorld {
	w := &farWorld{}
	w.world = sshWorld(t, func(u *targettest.User) *targettest.Server {
		w.tmp = t.TempDir()
		env := "SetEnv TMPDIR=" + w.tmp
		var server *targettest.Server
		switch kind {
		case "busybox":
			server = u.Dropbear(t, "direct")
		case "dash":
			server = u.OpenSSH(t, "direct", env+" PATH="+targettest.PathWithoutBash(t))
		default:
			server = u.OpenSSH(t, "direct", env)
		}
		if kind != "jump" {
			w.relay = u.Relay(t, "box", server)
			return server
		}
		w.relay = u.Relay(t, "gate", u.OpenSSH(t, "bastion"))
		u.Alias(t, "box", server.Port, "ProxyJump gate")
		return server
	}, func(w *world, o *gateway.Options) {
		o.Dialer = remote.NewDialer(remote.Options{Home: w.user.Home, DeadLinkTimeout: 6 * time.Second})
		if change != nil {
			change(o)
		}
	})
	return w
}

func (w *farWorld) journals() []string {
	found, _ := filepath.Glob(filepath.Join(w.tmp, ".termgate-run.*"))
	return found
}

func (w *farWorld) breakLink(r gateway.Result) {
	w.relay.Refuse()
	w.awaitNotice(r, "link is down")
}

func (w *world) awaitNotice(r gateway.Result, text string) {
	w.Helper()
	targettest.Await(w, "a notice that says "+text, func() bool {
		return strings.Contains(w.Gateway.Read(w.Context(), operator, gateway.Read{ID: r.ID}, hasty).Notice, text)
	})
}

func (w *world) letFinish() {
	w.Helper()
	w.write("go", "")
	targettest.Await(w, "the change to finish", func() bool {
		_, err := os.Stat(w.path("done"))
		return err == nil
	})
}

// ranOnce checks the end of a job that printed so many lines.
func (w *world) ranOnce(r gateway.Result, lines int) {
	w.Helper()
	w.want(w.execute(r.ID, patient), receipt.Failed)
	got := w.receipt(r.ID)
	if *got.ExitCode != 3 || got.StdoutSHA256 != receipt.Hash([]byte("before\n"+sequence(lines))) || got.Stderr != "oops\n" || w.content("count") != "once\n" {
		w.Errorf("it ran %q, and has the receipt %.1500s", w.content("count"), got.JSON)
	}
}

func TestAChangeOutlivesACutLink(t *testing.T) {
	t.Parallel()
	for kind, end := range map[string]string{"bash": "(exit 3)", "dash": "exit 3", "busybox": "(exit 3)", "jump": "exit 3"} {
		t.Run(kind, func(t *testing.T) {
			w := newFarWorld(t, kind, nil)
			links := make(chan string, 16)
			defer w.Gateway.Subscribe(agent, func(e gateway.Event) {
				if e.Type == gateway.EventLink {
					links <- e.Link
				}
			})()
			w.prints("mkdir d; cd d; export KEPT=yes; umask 027; echo earlier", "earlier\n")
			w.dir = w.path("d")
			r := w.start(action.Command{Line: fmt.Sprintf(job, 100_000, end)}, "before")
			w.breakLink(r)
			if open := w.Gateway.Sessions(agent); len(open) != 1 || !open[0].LinkDown {
				t.Errorf("the sessions are %+v", open)
			}
			w.letFinish()
			w.relay.Resume()
			w.ranOnce(r, 100_000)
			if down, up := <-links, <-links; down != "down" || up != "up" {
				t.Errorf("the events said %s, then %s", down, up)
			}
			if left := w.journals(); len(left) > 0 {
				t.Errorf("%v is left", left)
			}
			w.contains(w.prints(`touch next; echo "$PWD $KEPT $(umask)"`, w.dir+" yes 0027\n").Notice, "lost")
		})
	}
}

func TestAChangeOutlivesASilentLink(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	const lines = 1_000_000 // the old sshd stops reading long before that
	r := w.start(action.Command{Line: fmt.Sprintf(job, lines, "(exit 3)")}, "before")
	w.relay.Silence()
	w.relay.Resume()
	w.write("go", "")
	w.ranOnce(r, lines)
}

func TestAChangeThatNeverArrivedNeverRuns(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	w.prints("export FIRST=1; : > first", "")
	w.relay.Hold()
	r := w.send(action.Command{Line: "python3 -c 'open(\"late\", \"w\")'"}, patient)
	w.refused(r, reason.Unreachable, "nothing was run")
	w.relay.Deliver()
	w.prints("touch next", "")
	w.absent("late")
}

func TestAChangeIsAdoptedAfterARestart(t *testing.T) {
	on(t, []string{"local", "openssh", "dropbear"}, nil, func(w *world) {
		w.prints("sh -c 'echo $$ > job; exec sleep 300' >/dev/null 2>&1 &", "")
		background := w.pid("job")
		r := w.start(action.Command{Line: fmt.Sprintf(job, 1000, "exit 3")}, "before")
		must(w, w.Restart(w))
		if open := w.Gateway.Sessions(agent); len(open) != 1 || open[0].Run == nil || open[0].Run.ID != r.ID {
			w.Errorf("the sessions are %+v", open)
		}
		w.refused(w.run("true"), reason.SessionBusy, r.ID)
		w.refused(w.Gateway.Read(w.Context(), gateway.Caller{Name: "other"}, gateway.Read{ID: r.ID}, hasty), reason.NotFound)
		w.readUntil(w.read(r.ID), "before")
		if state(background) == "" {
			w.Error("the session's job ended before its change")
		}
		w.letFinish()
		w.ranOnce(r, 1000)
		w.awaitEnd(background)
		w.prints("true", "")
		w.refused(w.run("touch again"), reason.SessionReset, r.ID)
		w.prints("touch again", "")
	})
}

// beside is w in a second gateway on its ledger.
func (w *world) beside(change func(*gateway.Options)) *world {
	other := *w
	other.Fixture = w.Beside(w, change)
	return &other
}

func TestAChangeIsAdoptedFromALedgerThatWasReplacedUnderIt(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		r := w.start(action.Command{Line: fmt.Sprintf(job, 10, "exit 3")}, "before")
		must(w, os.Remove(filepath.Join(w.State, ledger.File)))
		must(w, w.Restart(w))
		w.letFinish()
		w.ranOnce(r, 10)
	})
}

func TestAChangeIsNotRepeatedWhicheverServerAdoptsIt(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		first, second := w.beside(nil), w.beside(nil)
		r := w.start(action.Command{Line: fmt.Sprintf(job, 1, "(exit 3)")}, "before")
		first.refused(first.control(r, gateway.Cancel), reason.ActionFailed, "another termgate")
		must(w, errors.Join(w.Gateway.Close(), w.Ledger.Close()))
		first.want(first.execute(r.ID, hasty), receipt.Running)
		if again := second.run("echo again >> count"); !strings.Contains(again.Reason, r.ID) {
			w.Errorf("got %+v", again)
		}
		w.write("go", "")
		second.ranOnce(r, 1)
		first.ranOnce(r, 1)
	})
}

func TestAnIdleSessionLeavesNoJournalBehindACut(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	w.prints("touch a", "")
	w.relay.Cut()
	targettest.Await(t, "the cut to be noticed", func() bool { return w.Gateway.Sessions(agent)[0].LinkDown })
	w.relay.Resume()
	w.prints("ls a", "a\n")
	if left := w.journals(); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

// sleeper ignores SIGHUP, as under nohup, which does not save it from its run's end.
const sleeper = `sh -c 'trap "" HUP; echo $$ > pid; echo ready; exec sleep 300'; touch after`

func TestAnAdoptedChangeIsControlled(t *testing.T) {
	on(t, []string{"local", "dropbear"}, nil, func(w *world) {
		r := w.start(action.Command{Line: sleeper}, "ready")
		pid := w.pid("pid")
		w.want(w.control(r, gateway.Pause), receipt.Paused)
		must(w, w.Restart(w))
		targettest.Await(w, "it to resume", func() bool { return w.control(r, gateway.Resume).Status == receipt.Running })
		targettest.Await(w, "it to sleep again", func() bool { return state(pid) == "S" })
		w.refused(w.control(r, gateway.Cancel), reason.Cancelled)
		w.awaitEnd(pid)
		w.absent("after")
		if got := w.receipt(r.ID); got.StdoutSHA256 != receipt.Hash([]byte("ready\n")) {
			w.Errorf("got %s", got.JSON)
		}
	})
}

func TestACancelWaitsForTheLink(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart ", restart), func(t *testing.T) {
			w := newFarWorld(t, "bash", nil)
			r := w.start(action.Command{Line: sleeper}, "ready")
			w.breakLink(r)
			w.contains(w.want(w.control(r, gateway.Cancel), receipt.Running).Notice, "will be ended")
			if restart {
				must(t, w.Restart(t))
				w.awaitNotice(r, "link is down")
			}
			w.relay.Resume()
			w.refused(w.execute(r.ID, patient), reason.Cancelled)
			w.awaitEnd(w.pid("pid"))
			w.absent("after")
		})
	}
}

func TestTheTargetEnforcesTheTimeout(t *testing.T) {
	on(t, []string{"local", "dropbear"}, nil, func(w *world) {
		r := w.start(action.Command{Line: sleeper, Timeout: 4 * time.Second}, "ready")
		must(w, w.Gateway.Close())
		w.awaitEnd(w.pid("pid"))
		must(w, w.Restart(w))
		w.refused(w.execute(r.ID, patient), reason.TimedOut)
		w.absent("after")
	})
}

func TestAnAdopterKeepsToTheTimeout(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		r := w.start(action.Command{Line: sleeper, Timeout: 3 * time.Second}, "ready")
		must(w, w.Restart(w))
		w.refused(w.execute(r.ID, patient), reason.TimedOut, "past its timeout") // which the target would not say
	})
}

func TestClosingAnAdoptedSessionSurprisesNoOne(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		r := w.start(action.Command{Line: sleeper}, "ready")
		must(w, w.Restart(w))
		must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
		w.refused(w.execute(r.ID, patient), reason.SessionClosed)
		w.prints("touch next", "")
	})
}

func TestAChangeIsAdoptedWhereItsJournalHasMoved(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	w.prints("touch a", "")
	w.prints("true", "") // by now the shell has emptied the logs, which would make them anew
	taken := w.journals()[0]
	must(t, errors.Join(os.RemoveAll(taken), os.WriteFile(taken, nil, 0o600)))
	r := w.start(action.Command{Line: fmt.Sprintf(job, 1, "(exit 3)")}, "before")
	must(t, w.Restart(t))
	w.letFinish()
	w.ranOnce(r, 1)
}

func TestAHostThatStaysAwayLosesItsChange(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	r := w.start(action.Command{Line: sleeper, Timeout: 3 * time.Second}, "ready")
	w.relay.Refuse()
	w.refused(w.execute(r.ID, patient), reason.LinkLost)
	w.awaitEnd(w.pid("pid"))
}

func TestARecordThatIsNotWholeGivesLost(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(w *farWorld, journal string){
		"gone":    func(w *farWorld, journal string) { must(w, os.RemoveAll(journal)) },
		"damaged": func(w *farWorld, journal string) { must(w, os.WriteFile(journal+"/record", nil, 0o600)) },
		"reboot": func(w *farWorld, _ string) {
			group, err := syscall.Getpgid(w.pid("pid"))
			must(w, err)
			must(w, syscall.Kill(-group, syscall.SIGKILL))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			w := newFarWorld(t, "bash", nil)
			r := w.start(action.Command{Line: sleeper}, "ready")
			defer func(pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) }(w.pid("pid"))
			w.breakLink(r)
			spoil(w, w.journals()[0])
			w.relay.Resume()
			w.refused(w.execute(r.ID, patient), reason.LinkLost, cause)
			if got := w.receipt(r.ID); got.StdoutSHA256 != "" || got.ExitCode != nil {
				t.Errorf("got %s", got.JSON)
			}
			if left := w.journals(); cause == "reboot" && len(left) > 0 {
				t.Errorf("%v is left", left)
			}
		})
	}
}

func TestOutputBeyondWhatIsKeptIsReportedMissing(t *testing.T) {
	const kept = 64 << 10
	w := newFarWorld(t, "bash", func(o *gateway.Options) { o.Limits.KeptBytes = kept })
	w.want(w.run("seq 100000; touch first"), receipt.Succeeded) // which fills a log for good
	r := w.start(action.Command{Line: fmt.Sprintf(job, 100_000, "(exit 3)")}, "before")
	w.breakLink(r)
	w.letFinish()
	for path, mode := range map[string]os.FileMode{"": 0o700, "1.log": 0o600, "record": 0o600} {
		info, err := os.Stat(filepath.Join(w.journals()[0], path))
		if must(t, err); info.Mode().Perm() != mode || info.Size() > 2*kept+2048 {
			t.Errorf("%s is %v, with %d bytes", path, info.Mode(), info.Size())
		}
	}
	w.relay.Resume()
	w.contains(w.want(w.execute(r.ID, patient), receipt.Failed).Notice, "missing")
	if got := w.receipt(r.ID); *got.ExitCode != 3 || got.StdoutSHA256 != "" || got.StdoutBytes < kept || !strings.Contains(got.Reason, "missing") {
		t.Errorf("got %.1000s", got.JSON)
	}
}

func (w *farWorld) logsHold(text string) bool {
	files, _ := filepath.Glob(filepath.Join(w.tmp, ".termgate-run.*", "*"))
	return slices.ContainsFunc(files, func(path string) bool {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return false
		}
		data, _ := os.ReadFile(path)
		return strings.Contains(string(data), text)
	})
}

func TestWhatATargetKeeps(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	old, young := filepath.Join(w.tmp, ".termgate-run.OLD"), filepath.Join(w.tmp, ".termgate-run.YOUNG")
	w.prints("echo read", "read\n")
	if found := w.journals(); len(found) > 0 {
		t.Errorf("a read made %v", found)
	}
	for dir, age := range map[string]time.Duration{old: 8 * 24 * time.Hour, young: 6 * 24 * time.Hour} {
		targettest.AppendFile(t, dir+"/1.log", "left")
		must(t, os.Chtimes(dir+"/1.log", time.Time{}, time.Now().Add(-age)))
		must(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-9*24*time.Hour)))
	}

	r := w.start(action.Command{Line: "touch made; echo plain-$((6*7)); until [ -e go ]; do sleep 0.05; done"}, "plain-42")
	targettest.Await(t, "the output to be logged", func() bool { return w.logsHold("plain-42") })
	w.write("go", "")
	w.want(w.execute(r.ID, patient), receipt.Succeeded)
	targettest.Await(t, "the output to go", func() bool { return !w.logsHold("plain-42") })

	w.write(".env", "words of a secret file\n")
	r = w.send(action.Command{Line: "cat .env; touch made; sleep 300"}, gateway.Wait{Prompt: answering(true, nil).Prompt})
	targettest.Await(t, "it to start", func() bool { return w.execute(r.ID, hasty).Stdout != "" })
	if w.logsHold("secret file") {
		t.Error("a secret run's output is on the target")
	}
	must(t, w.Gateway.CloseSession(t.Context(), agent, w.place))
	targettest.Await(t, "only the young journal to stay", func() bool { return slices.Equal(w.journals(), []string{young}) })
}

func TestABrokenJournalIsReplaced(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	w.write("tidy", `rm -rf "$TMPDIR"/.termgate-*; seq 20000`)
	if r := w.want(w.run("export KEPT=yes; sh tidy"), receipt.Succeeded); w.receipt(r.ID).StdoutSHA256 != receipt.Hash([]byte(sequence(20000))) {
		t.Errorf("got %+v", r)
	}
	w.prints("touch a", "")
	must(t, os.Rename(w.journals()[0], w.tmp+"/gone"))
	if r := w.prints("cat > b; cat b; echo $KEPT", "yes\n"); r.Notice != "" || len(w.journals()) != 1 {
		t.Errorf("got %+v, and the journals %v", r, w.journals())
	}
	w.prints("ulimit -f 0; rm a", "")
	w.contains(w.prints("rm b; echo $KEPT", "yes\n").Notice, "unprotected")
}

func TestAdoptedOutputThatNeededAMaskIsWithheld(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		const value = "plum-pudding-77"
		r := w.start(action.Command{Line: `echo ready; until [ -e go ]; do sleep 0.05; done; echo "$API_TOKEN"; touch done`, Env: map[string]string{"API_TOKEN": value}}, "ready")
		must(w, w.Restart(w))
		w.letFinish()
		r = w.want(w.execute(r.ID, patient), receipt.Succeeded)
		if w.contains(r.Notice, "withheld"); strings.Contains(r.Stdout, value) {
			w.Errorf("got %+v", r)
		}
		w.notStored(value)
	})
}

func TestASecretThatWasSetWithoutALinkIsNotStored(t *testing.T) {
	w := newFarWorld(t, "bash", nil)
	const value = "plum-pudding-77"
	w.write("value", value)
	r := w.start(action.Command{Line: `echo ready; until [ -e go ]; do sleep 0.05; done; export API_TOKEN=$(cat value); echo "$API_TOKEN"; touch done`}, "ready")
	w.breakLink(r)
	w.letFinish()
	w.relay.Resume()
	w.contains(w.want(w.execute(r.ID, patient), receipt.Succeeded).Notice, "withheld")
	w.notStored(value)
}

func TestEachHostOfACallIsAdopted(t *testing.T) {
	w := sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSH(t, "box") }, func(w *world, o *gateway.Options) {
		o.Hosts = []inventory.Host{{Name: "a", Address: "127.0.0.1", Port: w.server.Port}, {Name: "b", Address: "127.0.0.1", Port: w.server.Port}}
	})
	r := w.want(w.submit(across("echo once >> count; until [ -e go ]; do sleep 0.05; done; echo end", "a", "b"), hasty), receipt.Running)
	targettest.Await(t, "both to start", func() bool { return w.content("count") == "once\nonce\n" })
	must(t, w.Restart(t))
	w.write("go", "")
	if r = w.want(w.execute(r.ID, patient), receipt.Succeeded); len(r.Results) != 2 || len(r.Groups()) != 1 || r.Results[0].Stdout != "end\n" {
		t.Errorf("got %+v", r)
	}
}
