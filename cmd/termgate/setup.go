package main

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/setup"
	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
)

func newSetupCommand(term *ui.Terminal) *cobra.Command {
	var names []string
	for _, client := range setup.Clients {
		names = append(names, client.Name)
	}
	known := strings.Join(names, ", ")
	cmd := &cobra.Command{
		Use:   "setup CLIENT",
		Short: "Print how to add termgate to an MCP client",
		Long: "Print the command or configuration that adds termgate to a client, with the settings that hold in\n" +
			"this shell and directory. It changes no file.\n\nCLIENT is one of " + known + ".",
		Example:   "  termgate setup claude-code --mode confirm",
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, ok := setup.Find(strings.Join(args, " "))
			if !ok {
				return usagef("name a client: one of %s", known)
			}
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			server, err := serverToSetUp(config, cmd.Flags().Changed("allow-network"))
			if err != nil {
				return err
			}
			instructions, err := client.Instruct(server)
			if err != nil {
				return usageError{err}
			}
			printSetup(term, config, instructions)
			return nil
		},
	}
	addPolicyFlags(cmd)
	return cmd
}

// serverToSetUp describes a termgate that has this one's settings, wherever it
// starts and whatever environment it is given.
func serverToSetUp(config *configs.Config, networkChosen bool) (setup.Server, error) {
	program, err := installedPath()
	if err != nil {
		return setup.Server{}, err
	}
	env, err := config.Paths.Variables()
	if err != nil {
		return setup.Server{}, err
	}
	env["APPROVAL_MODE"] = string(config.Mode)
	if config.Workspace != "" {
		env["WORKSPACE_ROOT"] = string(config.Workspace)
	}
	if networkChosen {
		env["ALLOW_NETWORK"] = strconv.FormatBool(config.AllowNetwork)
	}

	inherit := append([]string{"SSH_AUTH_SOCK", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"}, config.PassEnv...)
	for name, value := range env {
		if address, err := url.Parse(value); err == nil && address.User != nil { // it may hold a password
			delete(env, name)
			inherit = append(inherit, name)
		}
	}
	inherit = slices.DeleteFunc(inherit, func(name string) bool { return env[name] != "" })
	slices.Sort(inherit)
	return setup.Server{Program: program, Env: env, Inherit: slices.Compact(inherit)}, nil
}

// installedPath returns this program's full path. It prefers the link by which
// it was started, since a package manager moves what is behind it at each upgrade.
func installedPath() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	called, _ := exec.LookPath(os.Args[0]) // any failure shows in the comparison
	calledInfo, calledErr := os.Stat(called)
	programInfo, programErr := os.Stat(program)
	if calledErr == nil && programErr == nil && os.SameFile(calledInfo, programInfo) {
		return filepath.Abs(called)
	}
	return program, nil
}

// printSetup keeps standard output to what is to be pasted.
func printSetup(term *ui.Terminal, config *configs.Config, instructions setup.Instructions) {
	term.Err.Printf("%s\n\n", instructions.Where)
	term.Out.Printf("%s\n", instructions.Text)
	remarks := instructions.Remarks
	if config.Mode == "inspect" {
		remarks = append(remarks, "In inspect mode agents can only read. With --mode confirm, a person approves the rest.")
	}
	if config.Workspace == "" {
		remarks = append(remarks, "No workspace is set, so a desktop client can use only SSH hosts. Run this in a project, or give --workspace.")
	}
	for _, remark := range remarks {
		term.Err.Printf("\n%s\n", remark)
	}
}
