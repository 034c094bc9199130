package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
)

// settingAnnotation marks a flag with the key of the setting that it overrides.
const settingAnnotation = "termgate_setting"

// bindSetting makes a flag override the setting with this key.
func bindSetting(cmd *cobra.Command, flag, key string) {
	cmd.Flags().Lookup(flag).Annotations = map[string][]string{settingAnnotation: {key}}
}

// addPolicyFlags adds the flags of a command that judges command lines.
func addPolicyFlags(cmd *cobra.Command) {
	cmd.Flags().String("mode", "", "inspect, confirm or trusted (default inspect)")
	cmd.Flags().String("workspace", "", "the `directory` that commands are kept to (default the current one)")
	cmd.Flags().Bool("allow-network", false, "let commands use the network")
	bindSetting(cmd, "mode", "mode")
	bindSetting(cmd, "workspace", "workspace")
	bindSetting(cmd, "allow-network", "allow_network")
	completeFlag(cmd, "mode", choices("inspect", "confirm", "trusted"))
	completeFlag(cmd, "workspace", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

func addJSONFlag(cmd *cobra.Command, term *ui.Terminal) {
	cmd.Flags().BoolVar(&term.JSON, "json", false, "print JSON")
}

func locate(cmd *cobra.Command) (configs.Paths, error) {
	paths, err := configs.Locate(cmd.Flag("config").Value.String())
	if err != nil {
		return paths, usageError{err}
	}
	return paths, nil
}

func loadConfig(cmd *cobra.Command) (*configs.Config, error) {
	paths, err := locate(cmd)
	if err != nil {
		return nil, err
	}
	flags := map[string]*pflag.Flag{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		for _, key := range flag.Annotations[settingAnnotation] {
			flags[key] = flag
		}
	})
	config, err := configs.Load(paths, flags)
	if err != nil {
		return nil, usageError{err}
	}
	return config, nil
}
