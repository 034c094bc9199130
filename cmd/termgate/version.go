package main

import (
	"runtime"
	"runtime/debug"
	"strings"

	"termgate/cmd/termgate/internal/ui"

	"github.com/spf13/cobra"
)

// stampedVersion is set by the linker in a release.
var stampedVersion string

// version falls back on what the go command recorded from version control.
func version() string {
	if stampedVersion != "" {
		return stampedVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}

func newVersionCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return term.Report(build, func() { term.Out.Printf("termgate %s (%s, %s)\n", build.Version, build.Go, build.Platform) })
		},
	}
	addJSONFlag(cmd, term)
	return cmd
}
