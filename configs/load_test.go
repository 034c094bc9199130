package configs

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
)

// scratch gives the test an empty home and no settings, and starts it in a
// project directory. It returns the default paths.
func scratch(t testing.TB) Paths {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", fileVariable} {
		t.Setenv(name, "")
	}
	for _, s := range settings() {
		for _, name := range s.variables {
			t.Setenv(name, "")
		}
	}
	must(t, os.Mkdir(filepath.Join(home, "project"), 0o700))
	t.Chdir(filepath.Join(home, "project"))
	paths, err := Locate("")
	must(t, err)
	return paths
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func load(t testing.TB, paths Paths) *Config {
	t.Helper()
	config, err := Load(paths, nil)
	must(t, err)
	return config
}

func example(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("config.example.yaml")
	must(t, err)
	return string(data)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestDefaultsIgnoreTheWorkspace(t *testing.T) {
	paths := scratch(t)
	t.Setenv("XDG_CONFIG_HOME", ".")
	write(t, "config.yaml", "mode: trusted")
	write(t, "termgate/config.yaml", "mode: trusted")
	write(t, ".env", "APPROVAL_MODE=trusted")
	located, err := Locate("")
	must(t, err)
	want := &Config{Mode: "inspect", Workspace: Path(paths.Home + "/project"), SessionIdle: 20 * time.Minute, KeepOutput: Retention(7 * 24 * time.Hour), Elicitation: true, Paths: paths}
	if got := load(t, located); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestTheExampleAsPeopleSaveIt(t *testing.T) {
	text := example(t)
	paths := scratch(t)
	write(t, paths.File, text)
	want := load(t, paths)
	host := Host{
		Name: "web-1", Address: "web-1.example.com", Port: 22, User: "deploy", IdentityFile: Path(paths.Home + "/.ssh/deploy"),
		Mode: "confirm", SudoReads: true, AllowNetwork: new(true), Workspace: "/srv/shop", Groups: []string{"web"},
		SudoPasswordCommand: "pass show ops/sudo",
	}
	if !reflect.DeepEqual(want.Hosts[0], host) || want.Hosts[1].AllowNetwork != nil || want.Limits.KeptBytes != 64<<20 || want.Rules[1].Action != "deny" {
		t.Fatalf("got %+v", want)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	for name, variant := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":       wide,
		"markers":      "---\n" + text + "---\n",
		"letter case":  strings.NewReplacer("mode: inspect", "Mode: INSPECT", "false", "No", "deny,", "Deny,").Replace(text),
		"bare lists":   strings.NewReplacer("[web]", "web", "[NPM_TOKEN]", "NPM_TOKEN").Replace(text),
		"empty keys":   text + "ssh:\nworkspace:\nhttp: {}\n",
	} {
		write(t, paths.File, variant)
		if got, err := Load(paths, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestNamesStayTextAndEntriesCanBeMerged(t *testing.T) {
	paths := scratch(t)
	write(t, paths.File, "hosts:\n- &base {name: 010, user: 1.10, identity_file: keys/a}\n- {<<: *base, name: Web.One}\n")
	key := Path(filepath.Join(filepath.Dir(paths.File), "keys/a"))
	want := []Host{{Name: "010", User: "1.10", IdentityFile: key}, {Name: "Web.One", User: "1.10", IdentityFile: key}}
	if got := load(t, paths).Hosts; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEachSourceBeatsTheLast(t *testing.T) {
	paths := scratch(t)
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.String("port", "1", "")
	for i, step := range []func(){
		func() {},
		func() { write(t, paths.File, "http: {port: 2, host: kept}") },
		func() { write(t, paths.DotEnv, "\ufeff# mine\r\nOAUTH_TOKEN=x\r\nexport termgate_http_port = '3'\r\n") },
		func() { t.Setenv("TERMGATE_HTTP_PORT", "4") },
		func() { must(t, set.Set("port", "5")) },
	} {
		step()
		config, err := Load(paths, map[string]*pflag.Flag{"http.port": set.Lookup("port")})
		must(t, err)
		if int(config.HTTP.Port) != i+1 || i > 0 && config.HTTP.Host != "kept" {
			t.Errorf("step %d: got %+v", i+1, config.HTTP)
		}
	}
}

func TestKeepOutput(t *testing.T) {
	paths := scratch(t)
	for text, want := range map[string]time.Duration{"0": 0, "0d": 0, "30 D": 720 * time.Hour, "90m": 90 * time.Minute} {
		write(t, paths.File, "keep_output: "+text)
		if got := load(t, paths).KeepOutput; got != Retention(want) {
			t.Errorf("%s: got %v", text, time.Duration(got))
		}
	}
}

func TestVariables(t *testing.T) {
	paths := scratch(t)
	write(t, paths.DotEnv, "AUTH_TOKEN=one\nDEEPSEEK_API_KEY=three\nALLOW_NETWORK=yes\n")
	t.Setenv("TERMGATE_OPERATOR_TOKEN", "two")
	t.Setenv("TERMGATE_MODE", " Confirm ")
	t.Setenv("TERMGATE_PASS_ENV", "A_TOKEN, B_TOKEN")
	t.Setenv("TERMGATE_LIMITS_WAIT", "5s")
	c := load(t, paths)
	if !slices.Equal(c.Secrets(), []string{"one", "two", "three"}) || c.Mode != "confirm" || !c.AllowNetwork ||
		!slices.Equal(c.PassEnv, []string{"A_TOKEN", "B_TOKEN"}) || c.Limits.Wait != 5*time.Second {
		t.Errorf("got %+v", c)
	}
	if os.Getenv("AUTH_TOKEN") != "" {
		t.Error(".env was exported")
	}
	t.Setenv("APPROVAL_MODE", "yolo")
	_, err := Load(paths, nil)
	wantError(t, err, "APPROVAL_MODE", "yolo")
}

func TestAFaultInTheFileIsNamed(t *testing.T) {
	paths := scratch(t)
	token := "token_sha256: " + strings.Repeat("1", 64)
	for text, want := range map[string]string{
		"\nmdoe:":                       `line 2: unknown key "mdoe"`,
		"limits:\n  wiat:\n    a: b":    `line 2: limits: unknown key "wiat"`,
		"mode: yolo":                    `line 1: mode: "yolo"`,
		"mode: [inspect]":               "single value",
		"mode:inspect":                  "space after each colon",
		"mode: inspect\nmode: trusted":  "already defined",
		"mode: inspect\nMode: trusted":  "line 2: mode: set twice",
		"mode: inspect\n---\nrules: []": "second YAML document",
		"keep_output: 7":                "such as 12h or 7d",
		"keep_output: -1d":              "keep_output",
		"session_idle: 20":              "session_idle",
		"allow_network: maybe":          "true or false",
		"limits: {sessions: 0}":         "limits.sessions",
		"limits:\n  kept_bytes: 1,5MB":  "limits.kept_bytes",
		"auth_token: abc":               "set AUTH_TOKEN",
		"pass_env: [AUTH_TOKEN]":        "own secret",
		"ssh:\n\tconfig_file: x":        "not tabs",
		"# caf\xe9\n":                   "UTF-8",

		"hosts: [{name: a, mode: }]":              "hosts[0].mode: empty",
		"mode:\u00a0inspect\nrules: []":           "no-break spaces",
		"hosts: {name: a}":                        "want a list",
		"hosts: [{name: a, addr: b}]":             `hosts[0]: unknown key "addr"`,
		"hosts: [{name: a}, {name: A}]":           "hosts[1].name",
		"hosts: [{name: Local}]":                  "this machine",
		"hosts: [{address: a}]":                   "name: missing",
		"hosts: [{name: a, port: 70000}]":         "hosts[0].port",
		"hosts: [{name: a, address: 'b:22'}]":     "hosts[0].address",
		"hosts: [{name: 'a*', address: b}]":       "glob",
		"hosts: [{name: a, workspace: srv}]":      "hosts[0].workspace",
		"hosts: [{name: a, groups: ['@web']}]":    "hosts[0].groups",
		"rules: [{command: ls}]":                  "action: missing",
		"rules: [{action: deny}]":                 "command: missing",
		"rules: [{action: deny, hosts: [@web]}]":  "quote a value",
		"clients: [{name: a}]":                    "token_sha256: missing",
		"clients: [{name: a, token_sha256: abc}]": "64 hexadecimal",

		"rules: [{action: deny, command: ls, hosts: ['@web']}]":                 "group @web",
		"hosts: [{name: a}]\nrules: [{action: deny, command: ls, hosts: [b]}]":  `"b" is not local`,
		"hosts: [{name: a}]\nrules: [{action: deny, command: ls, hosts: [b*]}]": `"b*" is not local`,
		"clients: [{name: Agent, " + token + "}]":                               "built-in caller",
		"clients: [{name: a, hosts: [], " + token + "}]":                        "none or all",
		"clients: [{name: a, " + token + "}, {name: a, " + token + "}]":         "listed twice",
		"clients: [{name: a, " + token + "}, {name: b, " + token + "}]":         "same token",
		strings.Repeat("#", maxFileBytes+1):                                     "4 MiB",
	} {
		write(t, paths.File, text)
		_, err := Load(paths, nil)
		wantError(t, err, paths.File, want)
	}
}

func TestAFaultInDotEnvIsNamedWithoutItsText(t *testing.T) {
	paths := scratch(t)
	for text, want := range map[string]string{
		"A=1\nAUTH_TOKEN hunter2": "line 2",
		"AUTH_TOKEN='hunter2":     "quote",
		"APPROVAL_MDOE=inspect":   "did you mean APPROVAL_MODE",
		"TERMGATE_COLOUR=1":       "TERMGATE_COLOUR",
		"ALLOW_NETWORK=maybe":     "ALLOW_NETWORK",
	} {
		write(t, paths.DotEnv, text)
		_, err := Load(paths, nil)
		wantError(t, err, paths.DotEnv, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret is in %v", err)
		}
	}
}

func TestAMisspeltVariableStopsTheStart(t *testing.T) {
	paths := scratch(t)
	for name, want := range map[string]string{
		"TERMGATE_MOED":          "did you mean TERMGATE_MODE",
		"termgate_mode":          "did you mean TERMGATE_MODE",
		"TERMGATE_APPROVAL_MODE": "did you mean APPROVAL_MODE",
		"TERMGATE_PORT":          "did you mean TERMGATE_HTTP_PORT",
		"TERMGATE_HOSTS":         "only in the configuration file",
	} {
		t.Setenv(name, "x")
		_, err := Load(paths, nil)
		wantError(t, err, name, want)
		t.Setenv(name, "")
	}
	for _, name := range []string{"TERMGATE_NOHUP", "TERMGATE_SERVICE_HOST", fileVariable, "AUTH_TOKENS"} {
		t.Setenv(name, "x")
	}
	t.Setenv("TERMGATE_PORT", "tcp://127.0.0.1:8000")
	load(t, paths)
}

func TestAFileThatWasCountedOnMustBeThere(t *testing.T) {
	paths := scratch(t)
	write(t, strings.TrimSuffix(paths.File, "yaml")+"yml", "mode: inspect")
	_, err := Load(paths, nil)
	wantError(t, err, "rename")

	must(t, os.Symlink("gone", paths.File))
	_, err = Load(paths, nil)
	wantError(t, err, "link")

	chosen, err := Locate("~/mine.yaml")
	must(t, err)
	_, err = Load(chosen, nil)
	wantError(t, err, paths.Home+"/mine.yaml", "--config")
	if own := chosen.Own(); slices.Contains(own, paths.Home) || !slices.Contains(own, paths.Home+"/.env") {
		t.Errorf("Own() = %v", own)
	}
}

func TestOwnFilesAreNamedWhereTheyReallyAre(t *testing.T) {
	paths := scratch(t)
	dotfiles := paths.Home + "/dotfiles"
	write(t, dotfiles+"/termgate.yaml", "")
	must(t, os.Symlink(dotfiles, paths.Home+"/.local"))
	must(t, os.MkdirAll(filepath.Dir(paths.File), 0o700))
	must(t, os.Symlink(dotfiles+"/termgate.yaml", paths.File))
	for _, want := range []string{dotfiles + "/state/termgate", dotfiles + "/termgate.yaml", paths.File} {
		if own := paths.Own(); !slices.Contains(own, want) {
			t.Errorf("%s is not among %v", want, own)
		}
	}
}

// The policy knows termgate under another name by this entry.
func TestTheProgramIsNamedEvenInsideAnOwnDirectory(t *testing.T) {
	paths := scratch(t)
	program, err := os.Executable()
	must(t, err)
	paths.State = filepath.Dir(program)
	if own := paths.Own(); !slices.Contains(own, resolve(program)) {
		t.Errorf("%s is not among %v", program, own)
	}
}

func TestOnlyAChosenHomeOrRootIsAWorkspace(t *testing.T) {
	paths := scratch(t)
	must(t, os.Symlink(paths.Home, "link"))
	for _, dir := range []string{paths.Home + "/project/link", paths.Home, "/"} {
		t.Chdir(dir)
		if got := load(t, paths).Workspace; got != "" {
			t.Errorf("started in %s: the workspace is %s", dir, got)
		}
	}
	write(t, paths.File, "workspace: ~")
	if got := load(t, paths).Workspace; string(got) != paths.Home {
		t.Errorf("workspace: ~ gave %q", got)
	}
	t.Setenv("WORKSPACE_ROOT", "~/missing")
	_, err := Load(paths, nil)
	wantError(t, err, "WORKSPACE_ROOT", paths.Home+"/missing")
}

func BenchmarkLoad(b *testing.B) {
	text := example(b)
	paths := scratch(b)
	write(b, paths.File, text)
	for b.Loop() {
		load(b, paths)
	}
}
