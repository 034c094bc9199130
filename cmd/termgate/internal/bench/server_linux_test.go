package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	agentToken    = "the-token-of-the-agent"
	operatorToken = "the-token-of-the-operator"
	initialize    = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`
)

// A server is a running `termgate serve`.
type server struct {
	*machine
	cmd *exec.Cmd
	url string
}

func (m *machine) serve() *server {
	s := &server{machine: m, cmd: m.termgate("serve", "--port", "0")}
	s.cmd.Env = append(s.cmd.Env, "AUTH_TOKEN="+agentToken, "TERMGATE_OPERATOR_TOKEN="+operatorToken)
	stderr, err := s.cmd.StderrPipe()
	must(m.B, err)
	must(m.B, s.cmd.Start())
	m.Cleanup(func() {
		_ = s.cmd.Process.Signal(syscall.SIGTERM) // it may have crashed
		_ = s.cmd.Wait()
	})
	lines := bufio.NewScanner(stderr)
	for lines.Scan() {
		if words := strings.Fields(lines.Text()); len(words) == 2 && words[0] == "Console" {
			s.url = strings.TrimSuffix(words[1], "/")
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return s
		}
	}
	m.Fatal("the server printed no address")
	return nil
}

// open sends the agent's request. headers are names and values in turn.
func (s *server) open(method, path string, body io.Reader, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+agentToken)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultClient.Do(request)
}

// post returns the reply and the MCP session that it names, if any.
func (s *server) post(path string, body io.Reader, headers ...string) (reply, session string, err error) {
	response, err := s.open(http.MethodPost, path, body, headers...)
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("status %d: %.500s", response.StatusCode, data)
	}
	return string(data), response.Header.Get("Mcp-Session-Id"), err
}

// events opens an SSE stream, and returns what reads the data of its next event.
func (s *server) events(path string) func() string {
	response, err := s.open(http.MethodGet, path, nil)
	must(s.B, err)
	s.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func() string {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return data
			}
		}
		s.Fatalf("the stream ended: %v", lines.Err())
		return ""
	}
}

// dial opens a connection that stays open, and sends text on it.
func (s *server) dial(text string) net.Conn {
	conn, err := net.DialTimeout("tcp", strings.TrimPrefix(s.url, "http://"), time.Minute)
	must(s.B, err)
	s.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	must(s.B, err)
	return conn
}
