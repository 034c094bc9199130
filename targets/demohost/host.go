// Package demohost is a small SSH server inside this process, for the demo and
// for tests on machines without sshd. It listens on loopback only, and admits
// only the keys that are enrolled. Commands run as the current user.
package demohost

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/crypto/ssh"
)

// A Host is a running server.
type Host struct {
	Port int
	// Home is the account's home on the host, where commands start.
	Home string

	listener   net.Listener
	key        ssh.Signer
	authorized sync.Map // the wire form of each enrolled key
	links      sync.Map // the open connections
	stop       context.CancelFunc
	workers    sync.WaitGroup
}

// Start starts a host whose home is made in dir. Its key is new, and is never saved.
func Start(dir string) (*Host, error) {
	home, err := filepath.Abs(filepath.Join(dir, "home"))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, fmt.Errorf("making the SSH host's home: %w", err)
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	key, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the SSH host: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	h := &Host{Port: listener.Addr().(*net.TCPAddr).Port, Home: home, listener: listener, key: key, stop: stop}
	h.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			h.workers.Go(func() { h.serve(ctx, conn) })
		}
	})
	return h, nil
}

// Close drops every connection, and returns when the commands that were started
// have ended. Those that outlast the loss of their input are killed.
func (h *Host) Close() error {
	h.stop()
	err := h.listener.Close()
	h.workers.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// CutLinks drops every connection, as a network might. New ones are accepted.
func (h *Host) CutLinks() {
	for conn := range h.links.Range {
		conn.(net.Conn).Close()
	}
}

func (h *Host) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	h.links.Store(conn, nil)
	defer h.links.Delete(conn)
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	config := &ssh.ServerConfig{PublicKeyCallback: h.checkKey}
	config.AddHostKey(h.key)
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return // the client is the one to report it
	}
	h.workers.Go(func() { ssh.DiscardRequests(requests) })
	for newChannel := range channels {
		if newChannel.ChannelType() != "session" {
			_ = newChannel.Reject(ssh.Prohibited, "this host only runs commands") // fails only with the connection
			continue
		}
		channel, requests, err := newChannel.Accept()
		if err != nil {
			continue // the connection has ended, and so will the loop
		}
		s := &session{host: h, channel: channel}
		h.workers.Go(func() { s.serve(ctx, requests) })
	}
}

func (h *Host) checkKey(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	if _, ok := h.authorized.Load(string(key.Marshal())); !ok {
		return nil, errors.New("the key is not enrolled")
	}
	return &ssh.Permissions{}, nil
}
