package bench

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"termgate/receipt"
)

const (
	largeCalls = 32
	largeBytes = 8 << 20
)

// largeText returns largeBytes of lines that all start with word, as a JSON string.
func largeText(word string) string {
	var text strings.Builder
	for i := 0; text.Len() < largeBytes; i++ {
		fmt.Fprintf(&text, "%s line %d of a file that is as large as one may be\n", word, i)
	}
	quoted, _ := json.Marshal(text.String()[:largeBytes]) // a string always encodes
	return string(quoted)
}

// countInput returns the parameters of a call that counts its stdin.
func countInput(call int, stdin string) string {
	return fmt.Sprintf(`{"name":"execute_command","arguments":{"command":"wc -c","session":"s%d","wait_seconds":300,"stdin":%s}}`, call, stdin)
}

func rpc(id int, params string) *strings.Reader {
	return strings.NewReader(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}`, id, params))
}

func checkCounted(reply string) error {
	if !strings.Contains(reply, fmt.Sprintf(`"stdout":"%d\n"`, largeBytes)) {
		return fmt.Errorf("the input was not counted: %.500s", reply)
	}
	return nil
}

// atOnce makes all the large calls together.
func atOnce(b *testing.B, send func(call int, params string) error) {
	stdin := largeText("a")
	var group errgroup.Group
	for call := range largeCalls {
		group.Go(func() error { return send(call, countInput(call, stdin)) })
	}
	must(b, group.Wait())
}

func BenchmarkMemoryLargeInputs(b *testing.B) {
	for name, post := range map[string]func(s *server, session string, call int, params string) (string, string, error){
		"call_tool": func(s *server, _ string, _ int, params string) (string, string, error) {
			return s.post("/mcp/call_tool", strings.NewReader(params))
		},
		"chunked": func(s *server, _ string, _ int, params string) (string, string, error) {
			return s.post("/mcp/call_tool", io.MultiReader(strings.NewReader(params)))
		},
		"streamable": func(s *server, session string, call int, params string) (string, string, error) {
			return s.post("/mcp", rpc(call, params), "Mcp-Session-Id", session)
		},
	} {
		b.Run(name, func(b *testing.B) {
			s := newMachine(b).serve()
			_, session, err := s.post("/mcp", strings.NewReader(initialize))
			must(b, err)
			for b.Loop() {
				atOnce(b, func(call int, params string) error {
					reply, _, err := post(s, session, call, params)
					return cmp.Or(err, checkCounted(reply))
				})
			}
			reportPeak(b, s.cmd)
		})
	}
	b.Run("many callers", func(b *testing.B) {
		m := newMachine(b)
		m.configure("clients:\n")
		for call := range largeCalls {
			m.configure("- {name: c%d, token_sha256: '%x'}\n", call, sha256.Sum256(fmt.Append(nil, "token-", call)))
		}
		s := m.serve()
		for b.Loop() {
			atOnce(b, func(call int, params string) error {
				reply, _, err := s.post("/mcp/call_tool", strings.NewReader(params), "Authorization", fmt.Sprint("Bearer token-", call))
				return cmp.Or(err, checkCounted(reply))
			})
		}
		reportPeak(b, s.cmd)
	})
	b.Run("sse", func(b *testing.B) {
		s := newMachine(b).serve()
		next := s.events("/sse")
		endpoint := next()
		for b.Loop() {
			atOnce(b, func(call int, params string) error {
				_, _, err := s.post(endpoint, rpc(call, params))
				return err
			})
			for range largeCalls {
				must(b, checkCounted(next()))
			}
		}
		reportPeak(b, s.cmd)
	})
	b.Run("stdio", func(b *testing.B) {
		c, stdin := newMachine(b).client(), largeText("a")
		for b.Loop() {
			for call := range largeCalls {
				c.send("tools/call", countInput(call, stdin))
			}
			for range largeCalls {
				must(b, checkCounted(string(c.line())))
			}
		}
		c.reportMemory()
	})
}

func BenchmarkMemoryUnclosedMCPSessions(b *testing.B) {
	m := newMachine(b)
	m.configure("limits: {requests_per_second: 1000000}\n")
	s := m.serve()
	for b.Loop() {
		for range 30_000 {
			_, _, err := s.post("/mcp", strings.NewReader(initialize))
			must(b, err)
		}
	}
	reportPeak(b, s.cmd)
}

func BenchmarkMemoryLargeDirectory(b *testing.B) {
	m := newMachine(b)
	for i := range 200_000 {
		must(b, os.WriteFile(filepath.Join(m.workspace, fmt.Sprintf("file-%06d.txt", i)), nil, 0o600))
	}
	c := m.client()
	for b.Loop() {
		c.callTool("list_directory", "{}")
		if listing := c.succeeded().Stdout; !strings.Contains(listing, "file-") {
			b.Fatalf("the listing is %.200q", listing)
		}
	}
	c.reportMemory()
}

// BenchmarkMemoryLargeDiff replaces every line of a file, in the mode in which a
// person is shown the difference.
func BenchmarkMemoryLargeDiff(b *testing.B) {
	m := newMachine(b)
	var old string
	must(b, json.Unmarshal([]byte(largeText("old")), &old))
	c := m.client("APPROVAL_MODE=confirm")
	for b.Loop() {
		must(b, os.WriteFile(filepath.Join(m.workspace, "large"), []byte(old), 0o600))
		c.callTool("write_file", `{"path":"large","content":`+largeText("new")+`}`)
		r := c.result()
		if r.Status != receipt.AwaitingApproval {
			b.Fatalf("%s: %s", r.Status, r.Reason)
		}
		must(b, m.termgate("approve", "--yes", r.ID).Run())
		c.callTool("terminal_execute", fmt.Sprintf(`{"id":%q,"wait_seconds":60}`, r.ID))
		c.succeeded()
	}
	c.reportMemory()
}

func BenchmarkMemoryKeptOutputWithFewDescriptors(b *testing.B) {
	const runs, size = 520, 1 << 20
	m := newMachine(b)
	m.descriptors = 1024
	c := m.client()
	for b.Loop() {
		for run := range runs {
			r := c.run(fmt.Sprintf("yes out | head -c %d; yes err | head -c %[1]d >&2", size), "")
			c.callTool("read_terminal_output", fmt.Sprintf(`{"id":%q,"offset":%d}`, r.ID, size/2))
			if page := c.result(); !strings.HasPrefix(page.Stdout, "out\n") {
				b.Fatalf("run %d: the middle of its output is %.100q: %s %s", run, page.Stdout, page.Reason, page.Notice)
			}
		}
	}
	c.run("true", `,"session":"new"`)
	c.reportMemory()
}

// BenchmarkMemoryFlood holds more connections than termgate has descriptors, and
// reports how long the operator then takes to connect and run a command.
func BenchmarkMemoryFlood(b *testing.B) {
	head := func(route, token string) string {
		return route + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + token + "\r\n"
	}
	for name, text := range map[string]string{
		"stream": head("GET /stream", agentToken) + "\r\n",
		"sse":    head("GET /sse", agentToken) + "\r\n",
		"mcp":    head("GET /mcp", agentToken) + "\r\n",
		"upload": head("POST /mcp", agentToken) + "Content-Length: 9000000\r\n\r\n" + strings.Repeat(" ", 40_000),
		"silent": "",
	} {
		b.Run(name, func(b *testing.B) {
			m := newMachine(b)
			m.descriptors = 1024
			s := m.serve()
			var waits timings
			for b.Loop() {
				for range 1040 {
					s.dial(text)
				}
				waits.add(func() {
					const call = `{"name":"execute_command","arguments":{"command":"echo ok"}}`
					conn := s.dial(head("POST /mcp/call_tool", operatorToken) + fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(call), call))
					must(b, conn.SetDeadline(time.Now().Add(10*time.Second)))
					response, err := http.ReadResponse(bufio.NewReader(conn), nil)
					must(b, err)
					defer response.Body.Close()
					if reply, _ := io.ReadAll(response.Body); !strings.Contains(string(reply), `"stdout":"ok\n"`) {
						b.Fatalf("the operator got %s", reply)
					}
				})
			}
			b.ReportMetric(waits.ms(0.5), "operator-ms")
			reportPeak(b, s.cmd)
		})
	}
}
