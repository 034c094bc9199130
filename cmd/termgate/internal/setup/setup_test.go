package setup

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

const awkward = `/home/ann/it's "a" \ <b>&é;*`

func instruct(t *testing.T, name string) string {
	t.Helper()
	client, _ := Find(name)
	instructions, err := client.Instruct(Server{
		Program: awkward + "/termgate", Env: map[string]string{"WORKSPACE_ROOT": awkward},
		Inherit: []string{"NPM_TOKEN", "SSH_AUTH_SOCK", "XDG_STATE_HOME"},
	})
	if err != nil {
		t.Fatal(err)
	}
	return instructions.Text
}

func TestCommandsSurviveTheShell(t *testing.T) {
	for name, want := range map[string][]string{
		"Claude Code": {"claude", "mcp", "add", "termgate", "--env", "WORKSPACE_ROOT=" + awkward, "--", awkward + "/termgate"},
		"gemini-cli": {
			"gemini", "mcp", "add", "--scope", "user", "termgate", awkward + "/termgate",
			"--env", "NPM_TOKEN=$NPM_TOKEN", "--env", "SSH_AUTH_SOCK=$SSH_AUTH_SOCK", "--env", "WORKSPACE_ROOT=" + awkward,
		},
	} {
		output, err := exec.Command("/bin/sh", "-c", `printf '%s\n' `+instruct(t, name)).Output()
		if got := strings.Split(strings.TrimSpace(string(output)), "\n"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestCodexIsToldWhatToPassOn(t *testing.T) {
	var config map[string]map[string]struct {
		Command string
		Env     map[string]string
		EnvVars []string `toml:"env_vars"`
	}
	if err := toml.Unmarshal([]byte(instruct(t, "codex")), &config); err != nil {
		t.Fatal(err)
	}
	got := config["mcp_servers"]["termgate"]
	if got.Command != awkward+"/termgate" || got.Env["WORKSPACE_ROOT"] != awkward || !slices.Equal(got.EnvVars, []string{"NPM_TOKEN", "SSH_AUTH_SOCK", "XDG_STATE_HOME"}) {
		t.Errorf("got %+v", got)
	}
}

func TestJSONConfigurations(t *testing.T) {
	t.Setenv("SSH_AUTH_SOCK", "/run/agent")
	t.Setenv("NPM_TOKEN", "not-to-be-printed")
	for _, test := range []struct{ client, section, socket string }{
		{"cursor", "mcpServers", "${env:SSH_AUTH_SOCK}"},
		{"VS Code", "servers", "${env:SSH_AUTH_SOCK}"},
		{"claude-desktop", "mcpServers", "/run/agent"},
	} {
		text := instruct(t, test.client)
		var config map[string]map[string]entry
		if err := json.Unmarshal([]byte(text), &config); err != nil {
			t.Fatal(err)
		}
		got := config[test.section]["termgate"]
		if got.Command != awkward+"/termgate" || got.Env["WORKSPACE_ROOT"] != awkward || got.Env["SSH_AUTH_SOCK"] != test.socket ||
			strings.Contains(text, "not-to-be-printed") {
			t.Errorf("%s: got %s", test.client, text)
		}
	}
}

func TestPathsThatWouldBeMisread(t *testing.T) {
	client, _ := Find("gemini")
	for _, path := range []string{"/src/$HOME", "/src/a\nb", "/src/\xff"} {
		if _, err := client.Instruct(Server{Program: "/bin/termgate", Env: map[string]string{"WORKSPACE_ROOT": path}}); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}
