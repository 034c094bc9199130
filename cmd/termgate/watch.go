package main

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/httpapi"
)

func newWatchCommand(ui *ui) *cobra.Command {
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
			token := cmp.Or(config.OperatorToken, config.AuthToken)
			if token == "" {
				return usagef("there is no token to sign in with; set TERMGATE_OPERATOR_TOKEN to the one that the server has")
			}
			address = cmp.Or(address, serverURL(config.HTTP))
			if inTheClear(address) {
				return usagef("%s would get the token over the network in the clear; use https, or an SSH tunnel", address)
			}
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			ctx, cancel := ui.out.whileOpen(ctx)
			defer cancel()
			ui.yieldTo(ctx)
			return httpapi.Watch(ctx, address, string(token), func(event gateway.Event) {
				if ui.json {
					_ = ui.out.encode(event, "") // a failure ends ctx, and is reported at exit
				} else {
					showEvent(ui.out, event)
				}
			}, func(up bool) {
				if up {
					ui.err.styledf(dim, "Watching.\n")
				} else {
					ui.err.styledf(yellow, "The server is gone. Until it is back, runs show only in `termgate receipt list`.\n")
				}
			})
		},
	}
	cmd.Flags().StringVar(&address, "url", "", "the server's `URL` (default that of the configuration, else http://127.0.0.1:8000)")
	ui.addJSONFlag(cmd)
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

func inTheClear(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Scheme == "http" && !strings.EqualFold(u.Hostname(), "localhost") && !net.ParseIP(u.Hostname()).IsLoopback()
}

func showEvent(out *stream, e gateway.Event) {
	prefix := strings.Join([]string{e.Time.Local().Format(time.TimeOnly), e.ID, oneLine(e.Caller), oneLine(e.Host)}, " ")
	if e.Type == gateway.EventOutput {
		if e.Skipped > 0 {
			out.styledf(dim, "%s %s skipped\n", prefix, count(e.Skipped, "byte"))
		}
		for line := range strings.Lines(e.Text) {
			out.styledf(dim, "%s %s │ ", prefix, e.Stream)
			out.printf("%s\n", strings.TrimSuffix(line, "\n"))
		}
		return
	}
	word, detail := cmp.Or(string(e.Status), e.Decision), e.Command
	if e.Type == gateway.EventFinish {
		detail = e.Reason
		if e.ExitCode != nil && detail == "" {
			detail = "exit code " + strconv.Itoa(*e.ExitCode)
		}
	}
	out.styledf(dim, "%s %s ", prefix, e.Type)
	out.styledf(looks[word], "%s", word)
	out.printf(" %s\n", oneLine(detail))
}
