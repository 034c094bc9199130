package remote

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"
)

// nextAddressDelay is the head start of each of a host's addresses (RFC 8305).
const nextAddressDelay = 250 * time.Millisecond

func dialTCP(ctx context.Context, r *route, o Options) (io.ReadWriteCloser, error) {
	var dialer net.Dialer
	if r.bindAddress != "" {
		local, err := net.ResolveTCPAddr(r.network, net.JoinHostPort(r.bindAddress, "0"))
		if err != nil {
			return nil, err
		}
		dialer.LocalAddr = local
	}
	conn, err := dialFirst(ctx, &dialer, r, lookUp(ctx, r, o))
	if err != nil {
		return nil, err
	}
	return withQuickAck(conn.(*net.TCPConn)), nil
}

// lookUp returns a host's addresses as the C library finds them for ssh. Without
// cgo, Go knows only /etc/hosts and DNS, not mDNS or any other NSS module. Where
// getent finds nothing the name is left to Go, which on macOS asks the system.
func lookUp(ctx context.Context, r *route, o Options) []string {
	if _, err := netip.ParseAddr(r.host); err == nil {
		return []string{r.host}
	}
	output, _ := helperCommand(ctx, o, "getent", "ahosts", "--", r.host).Output()
	var addresses []string
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[1] != "STREAM" {
			continue
		}
		ip, err := netip.ParseAddr(fields[0])
		if err == nil && (r.network == "tcp" || ip.Is4() == (r.network == "tcp4")) {
			addresses = append(addresses, fields[0])
		}
	}
	if len(addresses) == 0 {
		return []string{r.host}
	}
	return addresses
}

// dialFirst returns a connection to the first of the addresses that answers, so
// that one with no route, as IPv6 often has, does not use up the time.
func dialFirst(ctx context.Context, dialer *net.Dialer, r *route, addresses []string) (net.Conn, error) {
	type result struct {
		conn net.Conn
		err  error
	}
	results, returned := make(chan result), make(chan struct{})
	defer close(returned)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dial := func(address string) {
		conn, err := dialer.DialContext(ctx, r.network, net.JoinHostPort(address, r.port))
		select {
		case results <- result{conn, err}:
		case <-returned:
			if err == nil {
				conn.Close()
			}
		}
	}

	for started, failed := 0, 0; ; {
		var next <-chan time.Time
		if started < len(addresses) {
			go dial(addresses[started])
			started++
			next = time.After(nextAddressDelay)
		}
		select {
		case <-next:
		case got := <-results:
			if got.err == nil {
				return got.conn, nil
			}
			failed++
			if failed == len(addresses) {
				return nil, got.err
			}
		}
	}
}
