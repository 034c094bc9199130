package main

import (
	"cmp"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/httpapi"
)

func newWatchCommand(term *ui.Terminal) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Follow the events of a running server",
		Long:  "Follow the events of a running server: everyone's with TERMGATE_OPERATOR_TOKEN,\nelse the agent's own with AUTH_TOKEN.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			server, err := remoteServer(cmp.Or(address, serverURL(config.HTTP)), cmp.Or(config.OperatorToken, config.AuthToken))
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			ctx, cancel := term.Out.WhileOpen(ctx)
			defer cancel()
			term.AbandonWritesAfter(ctx)
			return server.Watch(ctx, func(event gateway.Event) {
				if term.JSON {
					_ = term.Out.PrintJSONLine(event) // a failure ends ctx, and is reported at exit
				} else {
					ui.ShowEvent(term.Out, event)
				}
			}, func(up bool) {
				if up {
					term.Err.Styledf(ui.Dim, "Watching.\n")
				} else {
					term.Err.Styledf(ui.Yellow, "The server is gone. Until it is back, runs show only in `termgate receipt list`.\n")
				}
			})
		},
	}
	cmd.Flags().StringVar(&address, "url", "", "the server's `URL` (default that of the configuration, else http://127.0.0.1:8000)")
	addJSONFlag(cmd, term)
	return cmd
}

// serverURL is where "termgate serve" can be reached under these settings.
func serverURL(listen configs.HTTP) string {
	scheme, host := "http", listen.Host
	if listen.TLSCert != "" {
		scheme = "https"
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = serveHost
	}
	port := strconv.Itoa(int(cmp.Or(listen.Port, servePort)))
	return cmp.Or(listen.PublicURL, scheme+"://"+net.JoinHostPort(host, port))
}

// remoteServer checks where a token would go.
func remoteServer(address string, token configs.Secret) (*httpapi.Remote, error) {
	if token == "" {
		return nil, usagef("there is no token to sign in with; set TERMGATE_OPERATOR_TOKEN to your own, or to the one that the server has")
	}
	server, err := httpapi.NewRemote(address, string(token))
	if err != nil {
		return nil, usageError{err}
	}
	return server, nil
}
