package remote_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"termgate/targets/remote"
	"termgate/targets/targettest"
)

func TestConnectTimeoutOfTheConfig(t *testing.T) {
	c := newClient(t).with(remote.Options{ConnectTimeout: 2 * time.Second})
	s := c.OpenSSH(t, "box")
	slow := "ProxyCommand sh -c 'sleep 2.5; exec " + targettest.Need(t, "busybox") + " nc %h %p'"
	c.Alias(t, "slow", s.Port, slow)
	c.Alias(t, "patient", s.Port, slow, "ConnectTimeout 60")
	c.Alias(t, "behind-patient", s.Port, "ProxyJump patient")
	c.Alias(t, "patient-behind", s.Port, "ProxyJump slow", "ConnectTimeout 60")
	for _, host := range []string{"patient", "behind-patient", "patient-behind"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			(&client{c.User, c.Dialer, t}).reaches(host, s)
		})
	}
	c.fails("slow", "no answer within 2s")
}

func TestShortConnectTimeoutDoesNotHurryTheLogin(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSHWithPAM(t, "box", rightPassword, "auth required pam_exec.so "+targettest.Need(t, "sleep")+" 3",
		"KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive")
	c.Relay(t, "silent", s).Silence()
	c.append("config", "Host *\n ConnectTimeout 2\n")
	c.fails("silent", "no answer within 2s")
	c.reaches("box", s)
}

func TestProxyCommandThatWaitsIsQuotedAndEnded(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	c.Alias(t, "tunnel", s.Port, "ConnectTimeout 2", "ProxyCommand sh -c 'echo sign in first >&2; echo $$ >"+c.Path("pid")+"; exec sleep 60'")
	c.fails("tunnel", "no answer within 2s", "sign in first")
	pid, err := strconv.Atoi(strings.TrimSpace(read(t, c.Path("pid"))))
	must(t, err)
	if syscall.Kill(pid, 0) == nil {
		t.Error("the command still runs")
	}
}

// serve makes a known host of a listener that handles each connection in its own way.
func (c *client) serve(alias string, handle func(net.Conn)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, err)
	var workers sync.WaitGroup
	workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			workers.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	c.t.Cleanup(func() {
		listener.Close()
		workers.Wait()
	})
	port := listener.Addr().(*net.TCPAddr).Port
	c.Alias(c.t, alias, port, "ConnectTimeout 2")
	c.Know(c.t, port, c.PublicKey)
}

func TestWhatAHostSaysInPlaceOfSSHIsQuoted(t *testing.T) {
	c := newClient(t)
	targettest.Need(t, "ssh")
	c.serve("mail", func(conn net.Conn) {
		_, _ = io.WriteString(conn, "220 mail ESMTP\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	c.fails("mail", "no answer within 2s", "220 mail ESMTP")

	c.serve("banned", func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 256)) // unread, it would turn the close into a reset
		_, _ = io.WriteString(conn, "Not allowed at this time\r\n")
	})
	c.fails("banned", "Not allowed at this time")

	// The attempts share the timeout, so the second is cut short.
	c.serve("slow", func(net.Conn) { time.Sleep(1200 * time.Millisecond) })
	c.fails("slow", "no answer within 2s")
}

func TestNameThatOnlyNSSKnows(t *testing.T) {
	c := (&client{User: targettest.NewUser(t), t: t}).with(remote.Options{})
	s := c.OpenSSH(t, "box")
	// nss_wrapper stands for a module such as mdns. Nothing listens on the first address.
	c.write("hosts", "127.0.0.2 pi.invalid\n127.0.0.1 pi.invalid\n")
	found, _ := filepath.Glob("/usr/lib/*/libnss_wrapper.so")
	c.append("bin/getent", "#!/bin/sh\nLD_PRELOAD="+found[0]+" NSS_WRAPPER_HOSTS="+c.Path("hosts")+" exec "+targettest.Need(t, "getent")+` "$@"`+"\n")
	must(t, os.Chmod(c.Path("bin/getent"), 0o700))
	t.Setenv("PATH", c.Path("bin")+":"+os.Getenv("PATH"))
	c.Alias(t, "pi", s.Port, "HostName pi.invalid", "HostKeyAlias pi")
	c.append("known_hosts", "pi "+s.HostKey+"\n")
	c.reaches("pi", s)
}
