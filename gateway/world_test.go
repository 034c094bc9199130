package gateway_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/targets/demohost"
	"termgate/targets/targettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(settling{m}) }

// settling gives the last local shells time to end. A watchdog ends those of a
// change that was handed over, seconds after its test, and a goroutine reaps each.
type settling struct{ *testing.M }

func (s settling) Run() int {
	code := s.M.Run()
	for deadline := time.Now().Add(20 * time.Second); goleak.Find() != nil && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	return code
}

var (
	agent    = gateway.Caller{Name: "agent", Elicitation: true}
	operator = gateway.Caller{Name: "operator", Operator: true}
	patient  = gateway.Wait{For: time.Minute}
	hasty    = gateway.Wait{}
)

// A world is a gateway, and one session of it on one kind of target.
type world struct {
	*testing.T
	*gatewaytest.Fixture
	place  gateway.Place
	dir    string // where the session starts
	user   *targettest.User
	server *targettest.Server
}

func inMode(mode policy.Mode) func(*gateway.Options) {
	return func(o *gateway.Options) { o.Mode = mode }
}

// newWorld makes a world of a kind: local, openssh, dropbear (with busybox), or
// builtin, the SSH host that needs nothing installed.
func newWorld(t *testing.T, kind string, change func(*gateway.Options)) *world {
	t.Helper()
	w := &world{T: t, place: gateway.Place{Host: "box"}}
	switch kind {
	case "local":
		w.Fixture = gatewaytest.New(t, change)
		w.place.Host, w.dir = "", w.Workspace
		return w
	case "builtin":
		host, err := demohost.Start(gatewaytest.Dir(t))
		must(t, err)
		t.Cleanup(func() { host.Close() })
		home := gatewaytest.Dir(t)
		must(t, host.Enroll(home))
		w.dir, w.Fixture = host.Home, gatewaytest.NewAt(t, home, func(o *gateway.Options) {
			if o.Hosts = []inventory.Host{{Name: "box", Address: "127.0.0.1", Port: host.Port}}; change != nil {
				change(o)
			}
		})
		return w
	case "dropbear":
		w.user = targettest.NewUser(t)
		w.server = w.user.Dropbear(t, "box")
	default:
		w.user = targettest.NewUser(t)
		w.server = w.user.OpenSSH(t, "box")
	}
	w.dir, w.Fixture = w.server.Home, gatewaytest.NewAt(t, w.user.Home, change)
	return w
}

var (
	everyKind = []string{"local", "openssh", "dropbear", "builtin"}
	bothKinds = []string{"local", "openssh"}
)

// on runs a test in a world of each kind.
func on(t *testing.T, kinds []string, change func(*gateway.Options), test func(w *world)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, kind, change))
		})
	}
}

// sub runs a subtest in a session and a directory of its own.
func (w *world) sub(name string, test func(w *world)) {
	w.Run(name, func(t *testing.T) {
		sub := *w
		sub.T, sub.place.Session = t, name
		var err error
		sub.dir, err = os.MkdirTemp(w.dir, "case")
		must(t, err)
		sub.want(sub.do(action.Command{Line: "true", Dir: sub.dir}), receipt.Succeeded)
		test(&sub)
		_ = w.Gateway.CloseSession(t.Context(), agent, sub.place) // the test may have closed it
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// here is a request to run a line in the world's session, and across one for many hosts.
func (w *world) here(line string) gateway.Request {
	return gateway.Request{Place: w.place, Action: action.Command{Line: line}}
}

func across(line string, hosts ...string) gateway.Request {
	return gateway.Request{Hosts: hosts, Action: action.Command{Line: line}}
}

func (w *world) submit(request gateway.Request, wait gateway.Wait) gateway.Result {
	return w.Gateway.Run(w.Context(), agent, request, wait)
}

func (w *world) plan(request gateway.Request) gateway.Plan {
	w.Helper()
	plan, err := w.Gateway.Plan(w.Context(), agent, request)
	must(w, err)
	return plan
}

func (w *world) execute(id string, wait gateway.Wait) gateway.Result {
	return w.Gateway.Execute(w.Context(), agent, id, wait)
}

func (w *world) send(c action.Action, wait gateway.Wait) gateway.Result {
	return w.submit(gateway.Request{Place: w.place, Action: c}, wait)
}

func (w *world) do(c action.Action) gateway.Result { return w.send(c, patient) }
func (w *world) run(line string) gateway.Result    { return w.do(action.Command{Line: line}) }

// start begins a command, and follows it until it has printed ready.
func (w *world) start(c action.Command, ready string) gateway.Result {
	w.Helper()
	r := w.want(w.send(c, hasty), receipt.Running)
	r.Stdout = w.readUntil(r, ready)
	return r
}

func (w *world) read(id string) gateway.Result {
	return w.Gateway.Read(w.Context(), agent, gateway.Read{ID: id}, patient)
}

func (w *world) readUntil(r gateway.Result, wanted string) string {
	w.Helper()
	seen := r.Stdout
	for deadline := time.Now().Add(time.Minute); !strings.Contains(seen, wanted); seen += r.Stdout {
		if r.Over() || time.Now().After(deadline) {
			w.Fatalf("%q never appeared in %q; the last result: %+v", wanted, seen, r)
		}
		r = w.read(r.ID)
	}
	return seen
}

// settle follows a run to its end, and returns that with all further output.
func (w *world) settle(r gateway.Result) gateway.Result {
	var seen strings.Builder
	for r = w.read(r.ID); r.Status == receipt.Running; r = w.read(r.ID) {
		seen.WriteString(r.Stdout)
	}
	r.Stdout = seen.String() + r.Stdout
	return r
}

func (w *world) control(r gateway.Result, control gateway.Control) gateway.Result {
	return w.Gateway.Control(w.Context(), agent, r.ID, control)
}

func (w *world) want(r gateway.Result, status receipt.Status) gateway.Result {
	w.Helper()
	if r.Status != status {
		w.Fatalf("want %s, got %.2000s", status, fmt.Sprintf("%+v", r))
	}
	return r
}

// refused checks a reason code and its status, and that the reason has each of the names.
func (w *world) refused(r gateway.Result, code reason.Code, names ...string) {
	w.Helper()
	if r.ReasonCode != code {
		w.Fatalf("want %s, got %.2000s", code, fmt.Sprintf("%+v", r))
	}
	w.contains(w.want(r, code.Status()).Reason, names...)
}

func (w *world) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("want %q in %.1000q", part, text)
		}
	}
}

// prints checks that a command succeeds with exactly this output.
func (w *world) prints(line, stdout string) gateway.Result {
	w.Helper()
	r := w.want(w.run(line), receipt.Succeeded)
	if r.Stdout != stdout || r.Stderr != "" {
		w.Errorf("%.200s: want %.200q, got %.200q and on stderr %.200q", line, stdout, r.Stdout, r.Stderr)
	}
	return r
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, content string) string {
	w.Helper()
	must(w, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w, os.WriteFile(w.path(name), []byte(content), 0o644))
	return w.path(name)
}

func (w *world) content(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *world) absent(names ...string) {
	w.Helper()
	for _, name := range names {
		if _, err := os.Lstat(w.path(name)); err == nil {
			w.Errorf("%s exists", name)
		}
	}
}

// pid waits for a process id in a file. The process is ended with the test.
func (w *world) pid(name string) int {
	w.Helper()
	var pid int
	targettest.Await(w, name+" to be written", func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(w.content(name)))
		return pid > 0
	})
	return pid
}

// state returns the first letter of a process's state, or "" if it has ended.
func state(pid int) string {
	var out []byte
	if runtime.GOOS == "linux" { // which may have no ps
		out, _ = os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		out = out[bytes.LastIndexByte(out, ')')+1:]
	} else {
		out, _ = exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	}
	if text := strings.TrimSpace(string(out)); text != "" && text[0] != 'Z' {
		return text[:1]
	}
	return ""
}

func (w *world) awaitEnd(pid int) {
	w.Helper()
	targettest.Await(w, fmt.Sprint("process ", pid, " to end"), func() bool { return state(pid) == "" })
}

func (w *world) receipt(id string) receipt.Signed {
	w.Helper()
	signed, err := w.Gateway.Receipt(agent, id)
	must(w, err)
	return signed
}

func (w *world) receipts() []receipt.Signed {
	w.Helper()
	all, err := w.Ledger.Search(ledger.Filter{Limit: 1000})
	must(w, err)
	return all.Receipts
}

// notStored checks every byte of the ledger's files.
func (w *world) notStored(secrets ...string) {
	w.Helper()
	paths, _ := filepath.Glob(filepath.Join(w.State, "ledger*"))
	if len(paths) == 0 {
		w.Fatal("no ledger files")
	}
	for _, path := range paths {
		data, _ := exec.Command("cat", path).Output() // closing them here would drop SQLite's locks
		for _, secret := range secrets {
			if strings.Contains(string(data), secret) {
				w.Errorf("%s holds %q", filepath.Base(path), secret)
			}
		}
	}
}
