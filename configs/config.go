// Package configs loads termgate's settings: flags, then the environment, then
// a .env beside the configuration file, then that file, then the defaults. It
// never looks in the directory that termgate starts in, which an agent may be
// able to write. The files for deploying termgate are kept here too.
package configs

import (
	"slices"
	"time"
)

// Config holds every setting. A field's key is its name in the file, and its
// variable is TERMGATE_<KEY> or the one in its env tag. A secret can only come
// from a variable, since configuration files get shared.
type Config struct {
	Mode Mode `key:"mode" env:"APPROVAL_MODE"`
	// Workspace is a real path. It is empty if no one chose it and termgate
	// started in / or $HOME, as it does under desktop clients.
	Workspace    Path          `key:"workspace" env:"WORKSPACE_ROOT"`
	AllowNetwork bool          `key:"allow_network" env:"ALLOW_NETWORK"`
	SessionIdle  time.Duration `key:"session_idle"`
	KeepOutput   Retention     `key:"keep_output"`
	PassEnv      []string      `key:"pass_env"`
	Elicitation  bool          `key:"elicitation"`
	ShellRC      bool          `key:"shell_rc"`
	Ledger       Database      `key:"ledger"`

	SSH       SSH        `key:"ssh"`
	Hosts     []Host     `key:"hosts"`
	Rules     []Rule     `key:"rules"`
	Operators []Operator `key:"operators"`
	Clients   []Client   `key:"clients"`
	Notify    []Webhook  `key:"notify"`
	OIDC      OIDC       `key:"oidc"`
	HTTP      HTTP       `key:"http"`
	DeepSeek  DeepSeek   `key:"deepseek"`
	Limits    Limits     `key:"limits"`

	AuthToken     Secret `key:"auth_token" env:"AUTH_TOKEN"`
	OperatorToken Secret `key:"operator_token"`

	Paths Paths `key:"-"`
}

// SSH says where the user's SSH settings are.
type SSH struct {
	ConfigFile Path `key:"config_file"` // empty for ~/.ssh/config
}

// A Host is an SSH host that may be reached. Once one is listed, no other can be.
type Host struct {
	Name         string   `key:"name"`
	Address      string   `key:"address"`
	Port         Port     `key:"port"`
	User         string   `key:"user"`
	IdentityFile Path     `key:"identity_file"`
	Mode         Mode     `key:"mode"`
	SudoReads    bool     `key:"sudo_reads"`
	AllowNetwork *bool    `key:"allow_network"`
	ShellRC      *bool    `key:"shell_rc"`
	Workspace    string   `key:"workspace"` // a path on the host
	Groups       []string `key:"groups"`

	PasswordCommand     string `key:"password_command"`
	SudoPasswordCommand string `key:"sudo_password_command"`
	PeerApproval        bool   `key:"peer_approval"`
}

// A Rule overrides the mode for the simple commands that it matches.
type Rule struct {
	Action  Action   `key:"action"`
	Command string   `key:"command"`
	Hosts   []string `key:"hosts"`
}

// An Operator is a person who approves or, as a viewer, only looks. With a Group
// in place of a token, it is everyone in that group of the sign-on provider.
type Operator struct {
	Name        string   `key:"name"`
	TokenSHA256 Digest   `key:"token_sha256"`
	Group       string   `key:"group"`
	Email       string   `key:"email"`
	Hosts       []string `key:"hosts"`
	Role        Role     `key:"role"`
}

// A Client is an HTTP caller with a token of its own or, with a Group, the agent
// of everyone in that group.
type Client struct {
	Name        string   `key:"name"`
	TokenSHA256 Digest   `key:"token_sha256"`
	Group       string   `key:"group"`
	Owner       string   `key:"owner"`
	Hosts       []string `key:"hosts"`
	Mode        Mode     `key:"mode"`
	Elicitation bool     `key:"elicitation"`
}

// OIDC configures single sign-on, which is off without an Issuer.
type OIDC struct {
	Issuer       string `key:"issuer"`
	ClientID     string `key:"client_id"`
	Audience     string `key:"audience"`
	ClientSecret Secret `key:"client_secret"`
}

// HTTP configures the listener. The defaults are those of the flags, since they
// differ between "termgate serve" and "termgate --sse".
type HTTP struct {
	Host        string `key:"host"`
	Port        Port   `key:"port"`
	Endpoint    string `key:"endpoint"`
	TLSCert     Path   `key:"tls_cert"`
	TLSKey      Path   `key:"tls_key"`
	BehindProxy bool   `key:"behind_proxy"`
	PublicURL   string `key:"public_url"`
	PeerURL     string `key:"peer_url"`
}

// DeepSeek configures the advisor.
type DeepSeek struct {
	APIKey  Secret `key:"api_key" env:"DEEPSEEK_API_KEY"`
	BaseURL string `key:"base_url" env:"DEEPSEEK_BASE_URL"`
	Model   string `key:"model" env:"DEEPSEEK_MODEL"`
}

// Limits holds those that the operator has set. The others are zero: each
// default belongs to the package that enforces it.
type Limits struct {
	ReplyBytes        Size          `key:"reply_bytes"`
	KeptBytes         Size          `key:"kept_bytes"`
	SpoolBytes        Size          `key:"spool_bytes"`
	ArchiveBytes      Size          `key:"archive_bytes"`
	CommandBytes      Size          `key:"command_bytes"`
	InputBytes        Size          `key:"input_bytes"`
	RequestBytes      Size          `key:"request_bytes"`
	RequestsPerSecond Count         `key:"requests_per_second"`
	Sessions          Count         `key:"sessions"`
	SessionsPerCaller Count         `key:"sessions_per_caller"`
	Wait              time.Duration `key:"wait"`
	Timeout           time.Duration `key:"timeout"`
	MaxTimeout        time.Duration `key:"max_timeout"`
	Approval          time.Duration `key:"approval"`
	Grant             time.Duration `key:"grant"`
}

// Secrets returns the values of termgate's own secrets that are set.
func (c *Config) Secrets() []string {
	values := c.Ledger.secrets()
	for _, secret := range []Secret{c.AuthToken, c.OperatorToken, c.DeepSeek.APIKey, c.OIDC.ClientSecret} {
		values = append(values, string(secret))
	}
	for _, hook := range c.Notify {
		values = append(values, hook.URL, hook.Secret)
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}
