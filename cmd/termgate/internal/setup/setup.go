// Package setup words the command or configuration that adds termgate to an MCP
// client. Clients differ in which variables they pass on to a server, and a
// termgate that lacks one may read other rules, or write another ledger.
package setup

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// A Server is how a client should start termgate.
type Server struct {
	Program string
	// Env has the variables whose values are written down.
	Env map[string]string
	// Inherit names those that should come from the client's own environment,
	// since they change with each login, or are secret.
	Inherit []string
}

// Instructions add a server to one client.
type Instructions struct {
	Where   string // what to do with Text
	Text    string
	Remarks []string
}

// A Client is a program that termgate can be added to.
type Client struct {
	Name string
	// expands means that the client reads a $ in a value as the start of a variable.
	expands  bool
	instruct func(Server) Instructions
}

// Clients lists the known clients.
var Clients = []Client{
	{"claude-code", true, claudeCode},
	{"claude-desktop", false, claudeDesktop},
	{"codex", false, codex},
	{"cursor", true, cursor},
	{"gemini", true, gemini},
	{"vscode", true, vsCode},
}

// Find returns the client with a name, however that is spaced or capitalised.
func Find(name string) (Client, bool) {
	simplify := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	wanted := strings.TrimSuffix(simplify(strings.ToLower(name)), "cli")
	i := slices.IndexFunc(Clients, func(c Client) bool { return simplify(c.Name) == wanted })
	if i < 0 {
		return Client{}, false
	}
	return Clients[i], true
}

// Instruct returns the instructions for adding s.
func (c Client) Instruct(s Server) (Instructions, error) {
	for _, value := range append(slices.Collect(maps.Values(s.Env)), s.Program) {
		if !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			return Instructions{}, fmt.Errorf("%q holds a character that cannot be pasted; use another path, or a link", value)
		}
		if c.expands && strings.Contains(value, "$") {
			return Instructions{}, fmt.Errorf("%s would take the $ in %q for a variable; use another path", c.Name, value)
		}
	}
	return c.instruct(s), nil
}

// claudeCode names no inherited variable, since it passes them all on.
func claudeCode(s Server) Instructions {
	// The name comes first, or --env would take it for a variable.
	words := slices.Concat([]string{"claude", "mcp", "add", "termgate"}, envFlags(s.Env), []string{"--", s.Program})
	return Instructions{Where: "Run this in the project's directory:", Text: commandLine(words)}
}

// gemini adds to the user's settings. The project's lie where an agent may write.
func gemini(s Server) Instructions {
	words := slices.Concat([]string{"gemini", "mcp", "add", "--scope", "user", "termgate", s.Program}, envFlags(s.withReferences("$%s")))
	return Instructions{Where: "Run this:", Text: commandLine(words)}
}

// codex prints TOML, since `codex mcp add` cannot set env_vars.
func codex(s Server) Instructions {
	var b strings.Builder
	fmt.Fprintf(&b, "[mcp_servers.termgate]\ncommand = %s\n", encode(s.Program, ""))
	fmt.Fprintf(&b, "env_vars = %s\n\n[mcp_servers.termgate.env]\n", strings.ReplaceAll(encode(s.Inherit, ""), `","`, `", "`))
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		fmt.Fprintf(&b, "%s = %s\n", name, encode(s.Env[name], ""))
	}
	return Instructions{Where: "Add this to ~/.codex/config.toml, in place of any entry for termgate:", Text: strings.TrimSpace(b.String())}
}

func cursor(s Server) Instructions {
	return Instructions{Where: "Merge this into ~/.cursor/mcp.json:", Text: jsonConfig("mcpServers", entry{"stdio", s.Program, s.withReferences("${env:%s}")})}
}

func vsCode(s Server) Instructions {
	return Instructions{
		Where:   "Merge this into the file that the command \"MCP: Open User Configuration\" opens:",
		Text:    jsonConfig("servers", entry{"stdio", s.Program, s.withReferences("${env:%s}")}),
		Remarks: []string{"It also works in the project's .vscode/mcp.json, but an agent that may write there could change its own mode."},
	}
}

// claudeDesktop has no way to refer to a variable, and does not see the shell's.
func claudeDesktop(s Server) Instructions {
	env := maps.Clone(s.Env)
	env["PATH"] = os.Getenv("PATH")
	var remarks []string
	for _, name := range s.Inherit {
		switch value := os.Getenv(name); {
		case value == "":
		case name == "SSH_AUTH_SOCK":
			env[name] = value
			remarks = append(remarks, "If SSH_AUTH_SOCK changes with each login, give the agent a fixed socket, and name it with IdentityAgent in your ssh config.")
		case strings.HasPrefix(name, "XDG_"):
			env[name] = value
		default:
			remarks = append(remarks, name+" may be a secret, so it is left out. Add it to env yourself if termgate needs it.")
		}
	}
	return Instructions{
		Where:   "Merge this into claude_desktop_config.json (Settings, Developer, Edit Config), and restart Claude:",
		Text:    jsonConfig("mcpServers", entry{Command: s.Program, Env: env}),
		Remarks: remarks,
	}
}

// withReferences returns Env with a reference, in the given format, to each
// inherited variable.
func (s Server) withReferences(format string) map[string]string {
	env := maps.Clone(s.Env)
	for _, name := range s.Inherit {
		// These clients pass them on anyway, and an unset one would arrive empty.
		if !strings.HasPrefix(name, "XDG_") {
			env[name] = fmt.Sprintf(format, name)
		}
	}
	return env
}

func envFlags(env map[string]string) []string {
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		flags = append(flags, "--env", name+"="+env[name])
	}
	return flags
}

func commandLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		// A NAME=value needs no quotes for its = here, since it is not the first word.
		name, value, isVariable := strings.Cut(word, "=")
		if isVariable && syntax.ValidName(name) {
			quoted[i] = name + "=" + quote(value)
		} else {
			quoted[i] = quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-,:@"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// An entry is a server in a client's JSON configuration.
type entry struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command"`
	Env     map[string]string `json:"env"`
}

func jsonConfig(section string, e entry) string {
	return encode(map[string]map[string]entry{section: {"termgate": e}}, "  ")
}

// encode writes JSON. Its strings, and lists of them, are valid TOML too.
func encode(value any, indent string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // strings always encode
	return strings.TrimSpace(b.String())
}
