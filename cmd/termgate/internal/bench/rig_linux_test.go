package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/receipt"
	"termgate/targets/targettest"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// A machine is a user's home, with termgate built as it is shipped.
type machine struct {
	*testing.B
	user              *targettest.User
	binary, workspace string
	descriptors       int // if not zero, termgate runs under this `ulimit -n`
}

func newMachine(b *testing.B) *machine {
	m := &machine{B: b, user: targettest.NewUser(b), binary: filepath.Join(b.TempDir(), "termgate"), workspace: b.TempDir()}
	build := exec.Command("go", "build", "-o", m.binary, "termgate/cmd/termgate")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(b, build.Run())
	return m
}

func (m *machine) configure(format string, args ...any) {
	targettest.AppendFile(m, filepath.Join(m.user.Home, ".config/termgate/config.yaml"), fmt.Sprintf(format, args...))
}

func (m *machine) termgate(args ...string) *exec.Cmd {
	cmd := exec.Command(m.binary, args...)
	if m.descriptors > 0 {
		script := fmt.Sprintf(`ulimit -n %d && exec "$@"`, m.descriptors)
		cmd = exec.Command("sh", append([]string{"-c", script, "sh"}, cmd.Args...)...)
	}
	cmd.Dir, cmd.Env = m.workspace, []string{"HOME=" + m.user.Home, "PATH=/usr/bin:/bin", "APPROVAL_MODE=trusted"}
	return cmd
}

// ssh returns what runs a command with OpenSSH's client, into /dev/null.
func (m *machine) ssh(options ...string) func(command string) {
	argv := slices.Concat([]string{"-F", m.user.Path("config"), "-o", "IdentityAgent=none"}, options)
	return func(command string) { must(m.B, exec.Command("ssh", append(slices.Clip(argv), command)...).Run()) }
}

// warmSSH is ssh to the host box, over a ControlMaster connection that is open already.
func (m *machine) warmSSH() func(command string) {
	socket := m.user.Path("master")
	master := exec.Command("ssh", "-F", m.user.Path("config"), "-o", "IdentityAgent=none", "-S", socket, "-MN", "box")
	must(m.B, master.Start())
	m.Cleanup(func() {
		_ = master.Process.Kill()
		_ = master.Wait()
	})
	targettest.Await(m, "the master connection", func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	return m.ssh("-S", socket, "box")
}

// receipts verifies the ledger, and returns how many receipts it has.
func (m *machine) receipts() int {
	out, err := m.termgate("receipt", "verify", "--json").Output()
	must(m.B, err)
	var report struct{ Count int }
	must(m.B, json.Unmarshal(out, &report))
	return report.Count
}

// A client speaks MCP to a termgate process, with little cost of its own.
type client struct {
	*testing.B
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	lastID int
}

func (m *machine) client(env ...string) *client {
	c := &client{B: m.B, cmd: m.termgate()}
	c.cmd.Env = append(c.cmd.Env, env...)
	out, err := c.cmd.StdoutPipe()
	must(m.B, err)
	c.in, err = c.cmd.StdinPipe()
	must(m.B, err)
	c.out = bufio.NewReader(out)
	must(m.B, c.cmd.Start())
	m.Cleanup(c.close)
	c.send("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	c.line()
	return c
}

func (c *client) close() {
	c.in.Close()
	_ = c.cmd.Wait() // it may have been closed already
}

func (c *client) send(method, params string) {
	c.lastID++
	_, err := fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.lastID, method, params)
	must(c.B, err)
}

func (c *client) line() []byte {
	line, err := c.out.ReadBytes('\n')
	must(c.B, err)
	return line
}

func (c *client) callTool(name, arguments string) {
	c.send("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments))
}

// begin sends execute_command; more is further arguments, each after a comma.
func (c *client) begin(command, more string) {
	c.callTool("execute_command", fmt.Sprintf(`{"command":%q,"wait_seconds":300%s}`, command, more))
}

func (c *client) result() gateway.Result {
	var reply struct {
		Result struct{ StructuredContent gateway.Result }
	}
	must(c.B, json.Unmarshal(c.line(), &reply))
	return reply.Result.StructuredContent
}

func (c *client) succeeded() gateway.Result {
	c.Helper()
	r := c.result()
	if r.Status != receipt.Succeeded {
		c.Fatalf("%.2000s", fmt.Sprintf("%+v", r))
	}
	return r
}

func (c *client) run(command, more string) gateway.Result {
	c.Helper()
	c.begin(command, more)
	return c.succeeded()
}

const onBox = `,"host":"box"`

func (c *client) reportMemory() { reportPeak(c.B, c.cmd) }

// reportPeak reports the most memory that termgate has had resident, and fails if
// that is over what one caller's requests may take.
func reportPeak(b *testing.B, cmd *exec.Cmd) { reportPeakUpTo(b, cmd, 200) }

func reportPeakUpTo(b *testing.B, cmd *exec.Cmd, maxMiB int) {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	must(b, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(b, err)
	b.ReportMetric(float64(kib)/1024, "peak-MiB")
	if kib > maxMiB<<10 {
		b.Errorf("termgate took %d MiB, and may take %d", kib>>10, maxMiB)
	}
}

type timings []time.Duration

func (t *timings) add(action func()) {
	began := time.Now()
	action()
	*t = append(*t, time.Since(began))
}

// ms returns a quantile in milliseconds.
func (t timings) ms(quantile float64) float64 {
	slices.Sort(t)
	return t[int(quantile*float64(len(t)-1))].Seconds() * 1000
}

// compare runs ours and a baseline in turns, ours burst times in each, and reports
// their medians.
func compare(b *testing.B, burst int, ours, baseline func()) timings {
	var our, their timings
	for b.Loop() {
		for range burst {
			our.add(ours)
		}
		their.add(baseline)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(our.ms(0.5), "ms")
	b.ReportMetric(their.ms(0.5), "baseline-ms")
	b.ReportMetric(our.ms(0.5)/their.ms(0.5), "of-baseline")
	return our
}

func lines(path string) []string {
	data, _ := os.ReadFile(path) // a missing file has none
	return strings.Fields(string(data))
}
