package remote

import (
	"bytes"
	"encoding/binary"
	"sync"

	"golang.org/x/crypto/ssh"
)

// maxPreamble is more than a server sends up to the end of a key exchange.
const maxPreamble = 64 << 10

// A preamble records what a server sends before encryption starts. It holds two
// things that x/crypto/ssh reads and does not pass on: the text with which a
// server turns a client away, and the host's signature of the key exchange.
type preamble struct {
	mu      sync.Mutex
	data    []byte
	stopped bool
}

func (p *preamble) record(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.stopped && len(p.data) < maxPreamble {
		p.data = append(p.data, data...)
	}
}

func (p *preamble) discard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.data, p.stopped = nil, true
}

// split returns the text before the server's version line, and the packets after it.
func (p *preamble) split() (text string, packets []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offset := 0
	for line := range bytes.Lines(p.data) {
		if bytes.HasPrefix(line, []byte("SSH-")) {
			return string(p.data[:offset]), p.data[offset+len(line):]
		}
		offset += len(line)
	}
	return string(p.data), nil
}

// binding returns the proof of the key exchange, or nil if none is found.
func (p *preamble) binding(sessionID []byte) *sessionBinding {
	_, packets := p.split()
	// A packet is its length, the length of its padding, the payload and the
	// padding (RFC 4253, section 6).
	for len(packets) >= 5 {
		length, padding := int64(binary.BigEndian.Uint32(packets)), int64(packets[4])
		if length <= padding+1 || length > int64(len(packets)-4) {
			return nil
		}
		payload := packets[5 : 4+length-padding]
		packets = packets[4+length:]

		// Every method's last message has this form. It is number 33 in a group
		// exchange (RFC 4419), and else 31.
		var reply struct {
			HostKey                 []byte `sshtype:"31|33"`
			EphemeralKey, Signature []byte
		}
		if err := ssh.Unmarshal(payload, &reply); err == nil {
			return &sessionBinding{HostKey: reply.HostKey, SessionID: sessionID, Signature: reply.Signature}
		}
	}
	return nil
}
