// Package httpapi is termgate's one listener. It serves the console, MCP's HTTP
// transports, the REST routes and the live events, all behind one check of
// Host, Origin and token.
package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"termgate/gateway/internal/quota"
)

// No timeout bounds a whole response, which may be a stream or a long wait.
const (
	// The time for headers counts from the dial. Clients keep spare connections,
	// Go's for 90 s, and a POST fails if it is sent just as the server hangs up.
	headerTimeout  = 100 * time.Second
	requestTimeout = 2 * time.Minute // to send a whole request
	writeTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	shutdownGrace  = 2 * time.Second
)

const (
	maxHeaderBytes    = 32 << 10
	http2Streams      = 250 // on one connection
	http2StreamBuffer = 64 << 10
)

// A Server is a bound listener that has not yet begun to answer.
type Server struct {
	opts        Options
	public      *url.URL    // nil if there is none
	tls         *tls.Config // nil for plain HTTP
	credentials atomic.Pointer[credentials]
	accounts    accounts
	mux         *http.ServeMux
	metrics     metrics
	listeners   []net.Listener
	connections *connectionPool
	// refusalLog keeps a flood of refused requests from flooding the log too.
	refusalLog rate.Sometimes

	// closing ends when the shutdown begins, and the streams with it.
	closing    context.Context
	endStreams context.CancelFunc
}

// Listen checks the options and binds the port. Its errors name the flag or
// setting to change.
func Listen(opts Options) (*Server, error) {
	s := &Server{opts: opts.withDefaults(), refusalLog: rate.Sometimes{First: 20, Interval: time.Second}}
	if err := cmp.Or(s.opts.validate(), s.Check(opts.Credentials, opts.Gateway.Inventory())); err != nil {
		return nil, err
	}
	limit, err := descriptorLimit()
	if err != nil {
		return nil, err
	}
	s.opts.Descriptors = cmp.Or(s.opts.Descriptors, limit)
	s.connections, s.accounts.shared = newConnectionPool(), quota.NewRoom(2*s.opts.RequestBytes)
	s.Reload(opts.Credentials)
	s.public, err = parsePublicURL(opts.PublicURL)
	if err != nil {
		return nil, err
	}
	if opts.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(opts.TLSCert, opts.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key must name a PEM certificate and its key: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if err := s.mountRoutes(); err != nil {
		return nil, err
	}
	s.listeners, err = bind(s.opts.Host, s.opts.Port)
	if err != nil {
		return nil, err
	}
	if err := s.join(); err != nil {
		for _, l := range s.listeners {
			l.Close()
		}
		return nil, err
	}
	s.closing, s.endStreams = context.WithCancel(context.Background())
	return s, nil
}

// URL is where clients find the server, with no last slash: the public URL if
// there is one, else the address that it listens on.
func (s *Server) URL() string {
	if s.public != nil {
		return s.public.String()
	}
	host := s.opts.Host
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return s.scheme() + "://" + net.JoinHostPort(host, portOf(s.listeners[0]))
}

func (s *Server) scheme() string {
	if s.tls != nil {
		return "https"
	}
	return "http"
}

// Serve answers requests until ctx ends. Then it ends the streams, gives other
// requests a moment to finish, and returns nil. Runs are the gateway's to end.
func (s *Server) Serve(ctx context.Context) error {
	unsubscribe := s.opts.Gateway.Subscribe(metricsCaller, s.metrics.countEvent)
	defer unsubscribe()
	server := &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		TLSConfig:         s.tls.Clone(),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnContext:       withConnection,
		// A body that waits for room fills its stream's buffer. The connection's must
		// hold all of those, or they would block the body that they are waiting for.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          http2Streams,
			MaxReceiveBufferPerStream:     http2StreamBuffer,
			MaxReceiveBufferPerConnection: http2Streams * http2StreamBuffer,
		},
		ErrorLog: slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, bound := range s.listeners {
		listener := pooledListener{bound, s.connections}
		group.Go(func() error {
			if s.tls != nil {
				return server.ServeTLS(listener, "", "")
			}
			return server.Serve(listener)
		})
	}
	<-ctx.Done()

	s.endStreams()
	s.opts.MCP.Close()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving HTTP: %w", err)
	}
	return nil
}
