package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/advisor"
	"termgate/gateway/httpapi"
	"termgate/gateway/mcpserver"
	"termgate/gateway/signon"
	"termgate/receipt/ledger"
	"termgate/recipes"
)

// Where "termgate serve" listens, unless it is told otherwise.
const (
	serveHost = "127.0.0.1"
	servePort = 8000
)

// newServerRoot returns the bare "termgate", which serves stdio, or HTTP with --sse.
func newServerRoot(term *ui.Terminal) *cobra.Command {
	var sse bool
	cmd := &cobra.Command{
		Use: "termgate",
		Long: `termgate lets AI agents run commands, here and on SSH hosts, in sessions that keep
their state. Each command is judged, approved by a person if need be, bounded, and
recorded in a signed receipt.

With no command, it speaks MCP on standard input and output. For a tour: termgate demo`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if sse {
				return serveHTTP(cmd, term)
			}
			var stray error
			cmd.Flags().Visit(func(flag *pflag.Flag) {
				if keys := flag.Annotations[settingAnnotation]; keys != nil && strings.HasPrefix(keys[0], "http.") {
					stray = usagef("--%s is for the HTTP server; add --sse, or use `termgate serve`", flag.Name)
				}
			})
			if stray != nil {
				return stray
			}
			return serveStdio(cmd, term)
		},
	}
	cmd.Flags().BoolVar(&sse, "sse", false, `serve HTTP, as "termgate serve" does, but on localhost:8080`)
	addPolicyFlags(cmd)
	addHTTPFlags(cmd, "localhost", 8080)
	return cmd
}

func newStdioCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Speak MCP on standard input and output",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serveStdio(cmd, term) },
	}
	addPolicyFlags(cmd)
	return cmd
}

func newServeCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the console and MCP over HTTP",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serveHTTP(cmd, term) },
	}
	addPolicyFlags(cmd)
	addHTTPFlags(cmd, serveHost, servePort)
	return cmd
}

func addHTTPFlags(cmd *cobra.Command, host string, port uint16) {
	flags := cmd.Flags()
	flags.StringP("host", "h", host, "the `address` to listen on")
	flags.Uint16P("port", "p", port, "the `port` to listen on; 0 for any free one")
	flags.StringP("endpoint", "e", httpapi.DefaultEndpoint, "the `path` of the SSE transport")
	flags.String("tls-cert", "", "a PEM `file` with the server's certificate")
	flags.String("tls-key", "", "a PEM `file` with its key")
	flags.Bool("behind-proxy", false, "listen beyond loopback without TLS, since a proxy in front does it")
	flags.String("public-url", "", "the `URL` that clients use, with any path prefix")
	flags.String("peer-url", "", "the `URL` at which other gateways of a PostgreSQL ledger reach this one")
	for _, name := range []string{"host", "port", "endpoint", "tls-cert", "tls-key", "behind-proxy", "public-url", "peer-url"} {
		bindSetting(cmd, name, "http."+strings.ReplaceAll(name, "-", "_"))
	}

	// -h is the host, so help has no short form; but a bare -h still shows it.
	flags.Bool("help", false, "show this help")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok && bare.GetSpecifiedName() == "h" {
			return pflag.ErrHelp
		}
		return err
	})
}

func serveStdio(cmd *cobra.Command, term *ui.Terminal) error {
	if ui.StdinIsTerminal() {
		term.Err.Printf("termgate is waiting for an MCP client on standard input, which is a terminal.\n" +
			"Press Ctrl-C to leave, then see `termgate --help` or try `termgate demo`.\n")
	}
	ctx, cancel := term.Out.WhileOpen(cmd.Context())
	defer cancel()
	return withApp(ctx, settingsOf(cmd), gateway.OneClient, func(ctx context.Context, a *app) error {
		caller := gateway.Caller{Name: localCaller, Entry: localCaller}
		return a.mcpServer().ServeStdio(ctx, caller, os.Stdin, term.Out)
	})
}

func serveHTTP(cmd *cobra.Command, term *ui.Terminal) error {
	// The tokens come before the gateway, which must know them to mask them.
	agent, operator := configs.Secret(newToken()), configs.Secret(newToken())
	named := false // once operators are listed, the generated token is gone for good
	load := func() (*configs.Config, error) {
		config, err := loadConfig(cmd)
		if err != nil {
			return nil, err
		}
		config.AuthToken = cmp.Or(config.AuthToken, agent)
		named = named || len(config.Operators) > 0
		if !named {
			config.OperatorToken = cmp.Or(config.OperatorToken, operator)
		}
		return config, nil
	}
	serve := func(ctx context.Context, a *app) error {
		config := a.config()
		generated := showGenerated("AUTH_TOKEN", config.AuthToken, agent) + showGenerated("TERMGATE_OPERATOR_TOKEN", config.OperatorToken, operator)
		server, err := a.listen()
		if err != nil {
			return usageError{err}
		}
		term.Err.Styledf(ui.Bold, "termgate %s is listening\n", version())
		term.Err.Field("Console", server.URL()+"/")
		term.Err.Field("MCP", server.URL()+"/mcp")
		term.Err.Field("MCP (SSE)", server.URL()+"/"+strings.TrimPrefix(config.HTTP.Endpoint, "/"))
		term.Err.Field("Mode", string(config.Mode))
		term.Err.Field("Workspace", describeWorkspace(config))
		if generated != "" {
			term.Err.Printf("Generated, and good until termgate exits:\n%s", generated)
		}
		return server.Serve(ctx)
	}
	for {
		// All that a fenced gateway holds in memory has been taken over or written off.
		err := withApp(cmd.Context(), load, gateway.Server, serve)
		if !errors.Is(err, ledger.ErrFenced) {
			return err
		}
		term.Err.Printf("termgate: %v; starting afresh\n", err)
	}
}

// showGenerated returns a line that shows a token, if it is the generated one.
func showGenerated(variable string, token, generated configs.Secret) string {
	if token != generated {
		return ""
	}
	return "  " + variable + "=" + string(token) + "\n"
}

func describeWorkspace(config *configs.Config) string {
	if config.Workspace == "" {
		return "none, since termgate started in / or $HOME; local calls are refused"
	}
	return string(config.Workspace)
}

// recipes reads the user's recipes anew, so that an edit needs no restart. A
// broken file is the operator's to mend, and leaves the others usable.
func (a *app) recipes() ([]recipes.Recipe, error) {
	list, err := recipes.All(a.config().Paths.Recipes)
	if err != nil && len(list) > 0 {
		a.log.Warn("skipped a recipe", "error", err)
		return list, nil
	}
	return list, err
}

func (a *app) mcpServer() *mcpserver.Server {
	return mcpserver.New(mcpserver.Options{
		Gateway:      a.gateway,
		Cluster:      a.cluster,
		Version:      version(),
		Recipes:      a.recipes,
		RequestBytes: a.requestBytes(),
		Log:          a.log,
	})
}

func (a *app) requestBytes() int64 {
	return cmp.Or(int64(a.config().Limits.RequestBytes), httpapi.DefaultRequestBytes)
}

func (a *app) advisor() *advisor.Advisor {
	deepSeek := a.config().DeepSeek
	return advisor.New(advisor.Options{
		APIKey:  string(deepSeek.APIKey),
		BaseURL: deepSeek.BaseURL,
		Model:   deepSeek.Model,
		Gateway: a.gateway,
		Secrets: a.secrets,
	})
}

func credentialsOf(config *configs.Config) httpapi.Credentials {
	oidc := config.OIDC
	return httpapi.Credentials{
		AgentToken: string(config.AuthToken), OperatorToken: string(config.OperatorToken),
		SignOn: signon.Settings{Issuer: oidc.Issuer, ClientID: oidc.ClientID, ClientSecret: string(oidc.ClientSecret), Audience: oidc.Audience},
	}
}

func (a *app) listen() (server *httpapi.Server, err error) {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	a.server, err = httpapi.Listen(a.httpOptions())
	a.configureNotifier()
	return a.server, err
}

func (a *app) httpOptions() httpapi.Options {
	listen := a.config().HTTP
	return httpapi.Options{
		Host:              listen.Host,
		Port:              int(listen.Port),
		Endpoint:          listen.Endpoint,
		Credentials:       credentialsOf(a.config()),
		TLSCert:           string(listen.TLSCert),
		TLSKey:            string(listen.TLSKey),
		BehindProxy:       listen.BehindProxy,
		PublicURL:         listen.PublicURL,
		PeerURL:           listen.PeerURL,
		RequestBytes:      a.requestBytes(),
		RequestsPerSecond: int(a.config().Limits.RequestsPerSecond),
		Gateway:           a.gateway,
		Cluster:           a.cluster,
		Ledger:            a.ledger,
		MCP:               a.mcpServer(),
		Advisor:           a.advisor(),
		Recipes:           a.recipes,
		Version:           version(),
		Log:               a.log,
	}
}
