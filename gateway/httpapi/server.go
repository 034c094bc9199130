// Package httpapi is termgate's one listener. It serves the console, MCP's HTTP
// transports, the REST routes and the live events, all behind one check of
// Host, Origin and token.
package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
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

// A Server is a bound listener that has not yet begun to answer.
type Server struct {
	opts      Options
	public    *url.URL    // nil if there is none
	tls       *tls.Config // nil for plain HTTP
	accounts  []*account
	mux       *http.ServeMux
	metrics   metrics
	listeners []net.Listener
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
	var err error
	if s.accounts, err = newAccounts(s.opts); err != nil {
		return nil, err
	}
	if err = s.opts.validate(); err != nil {
		return nil, err
	}
	if s.public, err = parsePublicURL(opts.PublicURL); err != nil {
		return nil, err
	}
	if opts.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(opts.TLSCert, opts.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key must name a PEM certificate and its key: %w", err)
		}
		s.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if err = s.mountRoutes(); err != nil {
		return nil, err
	}
	if s.listeners, err = bind(s.opts.Host, s.opts.Port); err != nil {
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
	defer s.opts.Gateway.Subscribe(everyone, s.metrics.countEvent)()
	server := &http.Server{
		Handler:           http.HandlerFunc(s.serveHTTP),
		TLSConfig:         s.tls.Clone(),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.opts.Log.Handler(), slog.LevelWarn),
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, listener := range s.listeners {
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
