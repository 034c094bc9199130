package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/inventory"
	"termgate/gateway/signon"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/recipes"
	"termgate/targets/local"
)

// A check is one finding of the doctor. A warning is a limit that one can work
// under, and does not fail the command.
type check struct {
	Name   string `json:"name"`
	Status string `json:"status"` // ok, warn or fail
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func passed(name, detail string) check      { return check{name, "ok", detail, ""} }
func warned(name, detail, fix string) check { return check{name, "warn", detail, fix} }
func failed(name, detail, fix string) check { return check{name, "fail", detail, fix} }

func (c check) failed() bool { return c.Status == "fail" }

func newDoctorCommand(term *ui.Terminal) *cobra.Command {
	var connectivity bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, with a fix for each failure",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks, verdict := examine(cmd, term, connectivity)
			if verdict == nil && slices.ContainsFunc(checks, check.failed) {
				verdict = exitFailed
			}
			report := struct {
				OK     bool    `json:"ok"`
				Checks []check `json:"checks"`
			}{verdict == nil, checks}
			return cmp.Or(term.Report(report, func() { showChecks(term.Out, checks) }), verdict)
		},
	}
	cmd.Flags().BoolVar(&connectivity, "connectivity", false, "also log in to every listed host, try its passwords, and call the sign-on provider and DeepSeek")
	addPolicyFlags(cmd)
	addJSONFlag(cmd, term)
	return cmd
}

func showChecks(out *ui.Stream, checks []check) {
	width := 0
	for _, c := range checks {
		width = max(width, len(c.Name))
	}
	for _, c := range checks {
		out.Styledf(ui.StatusStyle(c.Status), "%-4s  ", c.Status)
		out.Printf("%-*s  %s\n", width, c.Name, ui.OneLine(c.Detail))
		if c.Fix != "" {
			out.Printf("%*s  fix: %s\n", width+6, "", ui.OneLine(c.Fix))
		}
	}
}

// examine goes as far as the set-up allows. It returns exitUsage if that was not
// past the configuration.
func examine(cmd *cobra.Command, term *ui.Terminal, connectivity bool) ([]check, error) {
	config, err := loadConfig(cmd)
	if err == nil {
		_, err = gatewayOptions(config, nil)
	}
	if err != nil {
		return []check{failed("configuration", err.Error(), "correct that setting, then run the doctor again")}, exitUsage
	}
	paths := config.Paths
	checks := []check{checkConfiguration(config), checkWorkspace(config), checkState(paths.State), checkLedger(paths)}
	usable := !slices.ContainsFunc(checks, check.failed)
	checks = append(checks, checkRecipes(paths.Recipes), checkLandlock())
	for _, finding := range newDialer(fixed(config), nil).Check(cmd.Context()) {
		if finding.OK {
			checks = append(checks, passed(finding.Name, finding.Detail))
		} else {
			checks = append(checks, failed(finding.Name, finding.Detail, finding.Fix))
		}
	}
	if !usable {
		return checks, nil
	}
	defer term.EndProgress()
	config.Workspace = cmp.Or(config.Workspace, "/") // the lack of one is reported above
	err = withApp(cmd.Context(), loaded(config), gateway.OneCommand, func(ctx context.Context, a *app) error {
		checks = append(checks, checkShell(ctx, a, "shell", inventory.LocalHost))
		if connectivity {
			term.Progress("Logging in to the listed hosts")
			checks = append(checks, checkHosts(ctx, a)...)
			checks = append(checks, checkSignOn(a)...)
			term.Progress("Calling DeepSeek")
			checks = append(checks, checkAdvisor(ctx, a))
		}
		return nil
	})
	return checks, err
}

func checkConfiguration(config *configs.Config) check {
	const name = "configuration"
	paths := config.Paths
	if info, err := os.Stat(paths.DotEnv); err == nil && info.Mode().IsRegular() && info.Mode()&0o007 != 0 && len(config.Secrets()) > 0 {
		return warned(name, "every user can read "+paths.DotEnv, "chmod o= "+paths.DotEnv)
	}
	file, err := filepath.EvalSymlinks(paths.File)
	if err != nil {
		return passed(name, fmt.Sprintf("%s mode; no file at %s, and none is needed", config.Mode, paths.File))
	}
	if config.Workspace != "" && strings.HasPrefix(file, strings.TrimSuffix(string(config.Workspace), "/")+"/") {
		return warned(name, paths.File+" is in the workspace, where a program that an agent runs could change it", "move it out of the workspace")
	}
	return passed(name, fmt.Sprintf("%s mode, %s and %s, from %s", config.Mode, ui.Count(len(config.Hosts), "host"), ui.Count(len(config.Rules), "rule"), paths.File))
}

func checkWorkspace(config *configs.Config) check {
	const name = "workspace"
	if config.Workspace == "" {
		return warned(name, describeWorkspace(config), "start termgate in a project, or set WORKSPACE_ROOT")
	}
	if _, err := os.ReadDir(string(config.Workspace)); err != nil {
		return failed(name, err.Error(), "let this account read it, or set WORKSPACE_ROOT to another directory")
	}
	return passed(name, string(config.Workspace))
}

func checkState(dir string) check {
	const name = "state directory"
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return passed(name, dir+" is new")
	case err != nil:
		return failed(name, err.Error(), "set XDG_STATE_HOME to a directory that this account can write")
	case !info.IsDir():
		return failed(name, dir+" is not a directory", "move it away, or set XDG_STATE_HOME")
	case info.Mode()&0o077 != 0:
		return failed(name, dir+" is open to other users, and holds the signing keys", "chmod 700 "+dir)
	}
	return passed(name, dir)
}

func checkLedger(paths configs.Paths) check {
	const name = "ledger"
	dir := paths.State
	database, err := configs.LoadLedger(paths)
	if err != nil {
		return failed(name, err.Error(), "correct that setting")
	}
	var report ledger.Report
	book, err := openLedger(database, dir)
	if err == nil {
		defer book.Close()
		report, err = book.Verify("", nil)
	}
	switch {
	case err == nil:
		return passed(name, "a whole chain of "+ui.Count(report.Count, "receipt"))
	case errors.Is(err, ledger.ErrNewer):
		return failed(name, err.Error(), "upgrade termgate")
	case database != "":
		return failed(name, err.Error(), "check the ledger setting, and the database that it names")
	case errors.Is(err, ledger.ErrDamaged), errors.As(err, new(*ledger.BrokenError)):
		return failed(name, err.Error(), "stop termgate and move "+dir+" aside as evidence; then restore a backup, or let termgate start anew")
	default:
		return failed(name, err.Error(), "make sure that this account can write "+dir+" and that the disk has room, or set XDG_STATE_HOME")
	}
}

func checkRecipes(dir string) check {
	list, err := recipes.All(dir)
	if err != nil {
		return failed("recipes", err.Error(), "correct or remove that file; `termgate recipe schema` prints the format")
	}
	return passed("recipes", ui.Count(len(list), "recipe"))
}

func checkLandlock() check {
	const (
		name   = "Landlock"
		tcpABI = 4
	)
	abi, err := local.Landlock()
	switch {
	case err != nil:
		return warned(name, fmt.Sprintf("only the policy holds inspect mode to reading: %v", err), "use Linux 6.7 or later, with landlock in its lsm= list")
	case abi < tcpABI:
		return warned(name, fmt.Sprintf("version %d guards files in inspect mode, but not TCP", abi), "use Linux 6.7 or later")
	}
	return passed(name, fmt.Sprintf("version %d backs inspect mode on this machine", abi))
}

// checkHosts leaves out the ssh config's other aliases, which may be anything.
func checkHosts(ctx context.Context, a *app) []check {
	var names []string
	for _, target := range a.gateway.Targets(commandLine()) {
		if len(a.config().Hosts) > 0 && target.Name != inventory.LocalHost {
			names = append(names, target.Name)
		}
	}
	if len(names) == 0 {
		return []check{passed("hosts", "none is listed; try one with `termgate run --on HOST -- pwd`")}
	}
	checks := make([]check, len(names))
	var group errgroup.Group
	group.SetLimit(32)
	for i, name := range names {
		group.Go(func() error {
			checks[i] = checkHost(ctx, a, name)
			return nil
		})
	}
	_ = group.Wait() // each failure is in its check
	return checks
}

func checkHost(ctx context.Context, a *app, host string) check {
	result := checkShell(ctx, a, "host "+host, host)
	if result.failed() {
		return result
	}
	if err := a.gateway.CheckPasswords(ctx, commandLine(), host); err != nil {
		return failed(result.Name, err.Error(), "mend that cause, or the host's password commands in "+a.config().Paths.File)
	}
	return result
}

// checkShell runs a command as an agent would. Its path takes a look-up too.
func checkShell(ctx context.Context, a *app, name, host string) check {
	const line = "test -d . && id -u -n 2>/dev/null || id -u"
	command := gateway.Request{Place: gateway.Place{Host: host}, Action: action.Command{Line: line}}
	result := a.gateway.Run(ctx, commandLine(), command, gateway.Wait{For: time.Minute})
	switch result.Status {
	case receipt.Succeeded:
		return passed(name, fmt.Sprintf("ran a command as %s, in %s", strings.TrimSpace(result.Stdout), result.Cwd))
	case receipt.Denied, receipt.AwaitingApproval:
		return warned(name, "a rule kept the test command from running: "+result.Reason, "try another with `termgate run`")
	}
	fix := "mend that cause, or the host's entry in " + a.config().Paths.File
	if host == inventory.LocalHost {
		fix = "mend that cause: termgate needs a working /bin/sh, and the usual utilities on PATH"
	}
	return failed(name, strings.TrimSpace(ui.Outcome(result)+" "+result.Stderr), fix)
}

func checkSignOn(a *app) []check {
	settings := credentialsOf(a.config()).SignOn
	if settings.Issuer == "" {
		return nil
	}
	if err := signon.New(settings, a.ledger).Check(); err != nil {
		return []check{failed("sign-on", err.Error(), "check oidc.issuer, down to a last /")}
	}
	return []check{passed("sign-on", settings.Issuer+" answers")}
}

func checkAdvisor(ctx context.Context, a *app) check {
	const name = "DeepSeek"
	model := a.advisor()
	if !model.Configured() {
		return passed(name, "off, since DEEPSEEK_API_KEY is not set; only /chat needs it")
	}
	if err := model.Check(ctx); err != nil {
		return failed(name, err.Error(), "check DEEPSEEK_API_KEY, DEEPSEEK_BASE_URL and DEEPSEEK_MODEL")
	}
	return passed(name, "the model answers")
}
