package remote

import (
	"context"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// A sessionBinding proves to the agent which host a login is for. A key that
// was added with `ssh-add -h` signs nothing without it. It is laid out in
// OpenSSH's PROTOCOL.agent.
type sessionBinding struct {
	HostKey, SessionID, Signature []byte
	Forwarding                    bool
}

// agentSigners returns the keys of the agent, if there is one. They can sign
// until ctx ends. The binding may be nil.
func agentSigners(ctx context.Context, socket string, binding *sessionBinding) ([]ssh.Signer, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	client := agent.NewClient(conn)
	if binding != nil {
		_, _ = client.Extension("session-bind@openssh.com", ssh.Marshal(binding)) // many agents lack it, and need none
	}
	return client.Signers()
}
