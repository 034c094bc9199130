package cluster

import (
	"bytes"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"termgate/gateway"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// A request from another gateway has these in place of a token.
const (
	proofHeader  = "Termgate-Peer"
	callerHeader = "Termgate-Caller"
)

const (
	dialTimeout = 3 * time.Second
	// idleTimeout is under the listener's, so that no request meets a closing connection.
	idleTimeout = time.Minute
)

var (
	errUnsent = errors.New("nothing was done, because the gateway that has this caller's sessions cannot be reached")
	errGone   = errors.New("it has stopped")
)

// A Peer is another gateway.
type Peer struct {
	member    ledger.Member
	proof     string
	transport *http.Transport
	ctx       context.Context // ends when it has lost its lease
	end       func()
	fed       chan struct{} // closed after the first attempt to hear its events
}

// proofFor is what shows one process that a request is from a gateway. Only those
// have the keys, and it is of no use with any other process.
func (c *Cluster) proofFor(name string) string { return c.keys.Digest("peer", []byte(name)) }

func (c *Cluster) newPeer(m ledger.Member) *Peer {
	ctx, cancel := context.WithCancel(c.ctx)
	p := &Peer{member: m, proof: m.Name + " " + c.proofFor(m.Name), ctx: ctx, end: cancel, fed: make(chan struct{})}
	p.transport = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: true, VerifyConnection: p.verify}, //nolint:gosec // verify does it.
		TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: 64, DisableCompression: true,
	}
	context.AfterFunc(ctx, p.transport.CloseIdleConnections)
	return p
}

// Ended reports whether the peer is known to have lost its lease.
func (p *Peer) Ended() bool { return p.ctx.Err() != nil }

// verify accepts the certificate that the peer has named in the ledger or, from a
// proxy in front of it, one that the system trusts for its URL.
func (p *Peer) verify(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0]
	if receipt.Hash(leaf.Raw) == p.member.Certificate {
		return nil
	}
	address, err := url.Parse(p.member.URL)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{DNSName: address.Hostname(), Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err = leaf.Verify(options)
	return err
}

// identity is who a request is made for. Its rights are looked up where it arrives.
type identity struct {
	Name, Entry, Person string
	Operator            bool
}

// Pack makes a value fit for a header.
func Pack[T any](value T) string {
	data, _ := json.Marshal(value) // It is one of ours.
	return base64.StdEncoding.EncodeToString(data)
}

// Unpack undoes [Pack].
func Unpack[T any](text string) (value T, err error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// Forwarded reports whether a request claims to come from another gateway.
func Forwarded(r *http.Request) bool { return r.Header.Get(proofHeader) != "" }

// Errors from [Cluster.Authenticate].
var (
	ErrNoPeer      = errors.New("the header " + proofHeader + " is for gateways of this ledger, and this one is not valid")
	ErrMisdirected = errors.New("this request is for a gateway that no longer listens here")
)

// Authenticate returns the caller for whom another gateway sends a request.
func (c *Cluster) Authenticate(r *http.Request) (gateway.Caller, error) {
	name, proof, _ := strings.Cut(r.Header.Get(proofHeader), " ")
	who, err := Unpack[identity](r.Header.Get(callerHeader))
	switch {
	case c == nil, err != nil, subtle.ConstantTimeCompare([]byte(proof), []byte(c.proofFor(name))) != 1:
		return gateway.Caller{}, ErrNoPeer
	case name != c.registry.Self():
		return gateway.Caller{}, ErrMisdirected
	}
	caller, listed := c.gateway.Inventory().Current(gateway.Caller{Name: who.Name, Entry: who.Entry, Person: who.Person, Operator: who.Operator})
	if !listed {
		return caller, reason.PolicyDenied.Errorf("%s is not listed in the configuration of the gateway that has its sessions", who.Name)
	}
	return caller, nil
}

// A Request is what one gateway asks of another, for a caller.
type Request struct {
	Caller       gateway.Caller
	Method, Path string
	Header       http.Header
	Body         []byte
}

// Send sends a request once. It ends with ctx, and with the peer's lease.
func (p *Peer) Send(ctx context.Context, request Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(p.ctx, func() { cancel(errGone) })
	done := func() {
		stop()
		cancel(nil)
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GetConn: func(string) { connected.Store(false) }, GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	r, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), request.Method, p.member.URL+request.Path, bytes.NewReader(request.Body))
	if err != nil {
		done()
		return nil, err
	}
	if request.Header != nil {
		r.Header = request.Header
	}
	caller := request.Caller
	r.Header.Set(proofHeader, p.proof)
	r.Header.Set(callerHeader, Pack(identity{caller.Name, caller.Entry, caller.Person, caller.Operator}))
	response, err := p.transport.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusMisdirectedRequest {
		response.Body.Close()
		connected.Store(false)
		err = ErrMisdirected
	}
	if err == nil {
		response.Body = closing{response.Body, done}
		return response, nil
	}
	done()
	if !connected.Load() {
		return nil, reason.Unreachable.Errorf("%w at %s (%s)", errUnsent, p.member.URL, err.Error())
	}
	return nil, p.Broken(err)
}

// Broken explains a request that was sent, and whose answer did not come.
func (p *Peer) Broken(cause error) error {
	return reason.LinkLost.Errorf("the gateway at %s, which has this caller's sessions, did not answer (%s). The call was not sent again, and may have run: "+
		"a change goes on, so see list_targets, or read_terminal_output without an id, before you repeat it", p.member.URL, cause.Error())
}

type closing struct {
	io.ReadCloser
	done func()
}

func (c closing) Close() error {
	defer c.done()
	return c.ReadCloser.Close()
}

// Refusal returns the error in a response whose status is not 200.
func Refusal(response *http.Response) error {
	problem := struct{ Error string }{response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 4<<10)).Decode(&problem) // A proxy's page leaves the status.
	if response.StatusCode == http.StatusTooManyRequests {
		return reason.LimitReached.Errorf("%s", problem.Error)
	}
	return fmt.Errorf("another gateway answered: %s", problem.Error)
}

// Copy returns a client's request, whose body has been read, to be sent on. It
// has none of the client's credentials.
func Copy(r *http.Request, caller gateway.Caller, body []byte) Request {
	header := http.Header{}
	for name, values := range r.Header {
		if name == "Accept" || name == "Content-Type" || strings.HasPrefix(name, "Mcp-") {
			header[name] = values
		}
	}
	return Request{caller, r.Method, r.URL.RequestURI(), header, body}
}

// Proxy sends a request, and passes the response on as it comes.
func (p *Peer) Proxy(ctx context.Context, w http.ResponseWriter, request Request) error {
	response, err := p.Send(ctx, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for name, values := range response.Header {
		if name != "Connection" && name != "Keep-Alive" {
			w.Header()[name] = values
		}
	}
	w.WriteHeader(response.StatusCode)
	var to io.Writer = w
	if response.ContentLength < 0 {
		to = flushing{w}
	}
	_, _ = io.Copy(to, response.Body) // The client sees that it was cut short.
	return nil
}

type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	return n, errors.Join(err, http.NewResponseController(f.ResponseWriter).Flush())
}
