package gateway_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/targettest"
)

// newAccountWorld makes a world whose account is not root. It takes root, so
// .ci/run knows the tests that use it by their prefix.
func newAccountWorld(t *testing.T, account targettest.Account, change func(*gateway.Options)) *world {
	t.Helper()
	w := &world{T: t, place: gateway.Place{Host: "box"}, user: targettest.NewUser(t)}
	w.server = w.user.OpenSSHWithAccount(t, "box", account)
	w.dir, w.Fixture = w.server.Home, gatewaytest.NewAt(t, w.user.Home, change)
	return w
}

// withEachToolset runs a test with GNU's utilities, and with busybox's.
func withEachToolset(t *testing.T, account targettest.Account, change func(*gateway.Options), test func(w *world)) {
	t.Parallel()
	for name, busybox := range map[string]bool{"gnu": false, "busybox": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own := account
			own.Busybox = busybox
			test(newAccountWorld(t, own, change))
		})
	}
}

func (w *world) stat(name string) *syscall.Stat_t {
	w.Helper()
	info, err := os.Stat(w.path(name))
	must(w, err)
	return info.Sys().(*syscall.Stat_t)
}

func TestAccount_FileToolsWithBusybox(t *testing.T) {
	t.Parallel()
	inspect(newAccountWorld(t, targettest.Account{Busybox: true}, inMode(policy.Inspect)))
}

func TestAWriteChangesOnlyTheContent(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		label := func(name string) string {
			value := make([]byte, 16)
			n, _ := syscall.Getxattr(w.path(name), "user.label", value)
			return string(value[:max(n, 0)])
		}
		must(w, os.Link(w.write("conf", "a long first text\n"), w.path("twin")))
		program, err := os.ReadFile(targettest.Need(w, "sleep"))
		must(w, err)
		must(w, os.Chmod(w.write("sleep", string(program)), 0o750|os.ModeSetgid))
		for _, name := range []string{"conf", "sleep"} {
			must(w, syscall.Setxattr(w.path(name), "user.label", []byte("kept"), 0))
		}
		before := *w.stat("sleep")
		running := w.start(action.Command{Line: "./sleep 600 & until [ /proc/$!/exe -ef sleep ]; do sleep 0.01; done; echo ready; wait"}, "ready")

		w.want(w.edit("conf", "two\n", nil), receipt.Succeeded)
		w.want(w.edit("sleep", "#!/bin/sh\n", nil), receipt.Succeeded)
		after := w.stat("sleep")
		if w.content("twin") != "two\n" || label("conf") != "kept" {
			w.Errorf("the twin holds %q, and the label is %q", w.content("twin"), label("conf"))
		}
		if w.content("sleep") != "#!/bin/sh\n" || after.Ino == before.Ino || after.Mode != before.Mode || label("sleep") != "kept" {
			w.Errorf("the program was %+v, and is %+v with the label %q", before, after, label("sleep"))
		}
		w.control(running, gateway.Cancel)
		w.want(w.edit("conf", "", nil), receipt.Succeeded)
		w.prints("wc -c <twin; find . -name '.termgate*'", "0\n")
	})
}

func TestAccount_WritesWithoutRoot(t *testing.T) {
	setup := `echo old | tee source mounted frozen roots >/dev/null; mkdir closed small; echo old >closed/open; echo old >script
mount --bind source mounted; mount -t tmpfs -o size=256k,mode=777 none small; echo old >small/file
chown deploy source frozen closed/open small/file; chmod 444 frozen; chmod 777 script`
	withEachToolset(t, targettest.Account{Setup: setup}, inMode(policy.Confirm), func(w *world) {
		write := func(name, content string) gateway.Result { return w.approve(w.edit(name, content, nil), patient) }
		for _, name := range []string{"frozen", "roots", "closed/new", "closed/deep/new"} {
			w.refused(w.edit(name, "new\n", nil), reason.ActionFailed, "sudo: true")
			w.refused(w.do(action.Copy{FromHost: "box", From: "source", To: name}), reason.ActionFailed, "sudo: true")
		}
		w.refused(w.edit("frozen/below", "new\n", nil), reason.ActionFailed, "not a directory")

		w.want(write("source", "one\n"), receipt.Succeeded)
		w.prints("cat mounted", "one\n")
		for _, name := range []string{"mounted", "closed/open", "script"} {
			w.want(write(name, "two\n"), receipt.Succeeded)
		}
		w.prints("cat source closed/open script", "two\ntwo\ntwo\n")
		if w.stat("script").Uid != 0 {
			w.Error("the script has another owner")
		}

		// The first has no room to be staged, and the second none to be written.
		for _, size := range []int{300 << 10, 150 << 10} {
			w.refused(write("small/file", strings.Repeat("x", size)), reason.ActionFailed, "was not changed", "No space left")
			w.prints("cat small/file; ls -A small", "old\nfile\n")
		}
	})
}

func TestEncodings(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		for name, texts := range map[string][2]string{
			"little": {"\xff\xfea\x00=\x001\x00\r\x00\n\x00", "\xff\xfea\x00=\x00\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"},
			"big":    {"\xfe\xff\x00a\x00=\x001\x00\n", "\xfe\xff\x00a\x00=\x00\xe9\x00\n\x00b\x00\n"},
		} {
			w.write(name+"/file", texts[0])
			w.contains(w.readFile(name+"/file", 0, 0).Stdout, "a=1")
			w.contains(w.do(action.Search{Path: name, Pattern: "a=1$"}).Stdout, "file:1:")
			r := w.want(w.edit(name+"/file", "é\nb", new("1")), receipt.Succeeded)
			w.contains(w.receipt(r.ID).Diff, "a=é", "+b")
			w.want(w.edit(name+"/file", "a=é\nb\n", nil), receipt.Succeeded)
			if got := w.content(name + "/file"); got != texts[1] {
				w.Errorf("%s: got %q", name, got)
			}
		}
		w.write("latin", "vers\xe3o x\n")
		w.refused(w.edit("latin", "ação", new("x")), reason.ActionFailed, "encoding")
		w.refused(w.edit("latin", "ação", nil), reason.ActionFailed, "encoding")
	})
}

func TestOddTrees(t *testing.T) {
	on(t, []string{"local", "dropbear"}, nil, func(w *world) {
		for _, name := range []string{"*", "-", "..a", "a\nb", "sub dir/-n", "\xff"} {
			w.write("odd/"+name, "needle\n==> /dev/null <==\n")
		}
		w.write("odd/large", strings.Repeat("hay\n", 100_000)+"needle")
		must(w, os.Symlink("sub dir", w.path("odd/link")))
		must(w, syscall.Mkfifo(w.path("odd/pipe"), 0o600))
		w.shows(w.do(action.List{Path: "odd", Depth: 9}),
			"*\t25\n-\t25\n..a\t25\n\"a\\nb\"\t25\nlarge\t400006\nlink -> sub dir\npipe\t0\nsub dir/\nsub dir/-n\t25\n\ufffd\t25\n")
		w.shows(w.do(action.Search{Path: "odd", Pattern: "needle"}),
			"*:1:needle\n-:1:needle\n..a:1:needle\n\"a\\nb\":1:needle\nlarge:100001:needle\nsub dir/-n:1:needle\n\ufffd:1:needle\n")

		var want strings.Builder
		for i := range 100 {
			name := fmt.Sprintf("%02d/deep/file", i)
			w.write("wide/"+name, "x")
			want.WriteString(name + ":1:x\n")
		}
		w.shows(w.do(action.Search{Path: "wide", Pattern: "x"}), want.String())
	})
}

func TestFilesWithoutASize(t *testing.T) {
	on(t, []string{"openssh"}, nil, func(w *world) {
		version, err := os.ReadFile("/proc/version")
		must(w, err)
		w.want(w.do(action.Copy{FromHost: "box", From: "/proc/version", To: "version"}), receipt.Succeeded)
		w.contains(w.readFile("/proc/mounts", 0, 0).Stdout, " /proc ")
		if w.content("version") != string(version) {
			w.Errorf("the copy holds %q", w.content("version"))
		}
	})
}

func TestEachDistinctDiffIsShownOnce(t *testing.T) {
	t.Parallel()
	dirs := map[string]string{"a": gatewaytest.Dir(t), "b": gatewaytest.Dir(t), "c": gatewaytest.Dir(t)}
	user := targettest.NewUser(t)
	server := user.OpenSSH(t, "box")
	w := &world{T: t, Fixture: gatewaytest.NewAt(t, user.Home, func(o *gateway.Options) {
		o.Mode = policy.Confirm
		for name, dir := range dirs {
			o.Hosts = append(o.Hosts, inventory.Host{Name: name, Address: "127.0.0.1", Port: server.Port, Workspace: dir})
		}
	})}
	w.write(dirs["a"]+"/conf", "workers 2\n")
	w.write(dirs["b"]+"/conf", "odd\nworkers 2\n")
	w.write(dirs["c"]+"/conf", "workers 2\n")
	r := w.submit(gateway.Request{Hosts: []string{"a", "b", "c"}, Action: action.Write{Path: "conf", Content: "4", OldText: new("2")}}, patient)
	diff := w.request(r).Diff
	if w.contains(diff, "On a, c:\n", "On b:\n", dirs["c"], " odd\n"); strings.Count(diff, "+workers 4") != 2 {
		t.Errorf("the approver sees:\n%s", diff)
	}
	w.want(w.approve(r, patient), receipt.Succeeded)
	if got := w.content(dirs["a"]+"/conf") + w.content(dirs["b"]+"/conf"); got != "workers 4\nodd\nworkers 4\n" {
		t.Errorf("got %q", got)
	}
}

func TestAccount_FileToolsOnAHungMount(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/fuse"); err != nil {
		t.Skip(err)
	}
	// No one ever answers the kernel's first request for this file system.
	setup := `mkdir -p top/hung; exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0,allow_other none top/hung; sleep 600 &`
	w := newAccountWorld(t, targettest.Account{Setup: setup}, func(o *gateway.Options) { o.Limits.Timeout = 2 * time.Second })
	w.write("fine", "text")
	list, search, read := action.List{Path: "top"}, action.Search{Path: "top", Pattern: "x"}, action.Read{Path: "top/hung/file"}
	w.shows(w.readFile("fine", 0, 0), "text")
	timed := w.send(list, hasty)
	for _, a := range []action.Action{list, search, read} {
		r := w.want(w.send(a, gateway.Wait{For: 200 * time.Millisecond}), receipt.Running)
		w.shows(w.readFile("fine", 0, 0), "text")
		if got := w.control(r, gateway.Cancel); got.Status != receipt.Cancelled && got.Status != receipt.TimedOut {
			t.Errorf("got %+v", got)
		}
	}
	w.refused(w.settle(timed), reason.TimedOut)
	last := w.send(search, gateway.Wait{For: 200 * time.Millisecond})
	must(t, w.Gateway.Close())
	if status := w.receipt(last.ID).Status; status != receipt.Cancelled && status != receipt.TimedOut {
		t.Errorf("after a shutdown it is %s", status)
	}
}
