package mcpserver

import (
	"container/list"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxSessions bounds a caller's sessions of the streamable transport. Many clients
// never close theirs, so a new one replaces the one that was used longest ago.
const maxSessions = 4096

// A handshake is what termgate remembers of a client's initialize request.
type handshake struct {
	forms   atomic.Bool // it can show a prompt
	batches atomic.Bool // its version of the protocol has them
}

// noteHandshake is mcp-go's hook for an initialize request that succeeded.
func noteHandshake(ctx context.Context, _ any, request *mcp.InitializeRequest, result *mcp.InitializeResult) {
	o := originOf(ctx)
	o.handshake.forms.Store(showsForms(request.Params.Capabilities.Elicitation))
	o.handshake.batches.Store(result.ProtocolVersion == batchVersion)
	if o.initialized != nil {
		o.initialized()
	}
}

// note is what another gateway needs to take the session over, by [handshake.restore].
func (h *handshake) note() string {
	return fmt.Sprintf("forms=%v batches=%v", h.forms.Load(), h.batches.Load())
}

func (h *handshake) restore(note string) {
	h.forms.Store(strings.Contains(note, "forms=true"))
	h.batches.Store(strings.Contains(note, "batches=true"))
}

// An httpSession is a session of the streamable transport. The caller's shell
// sessions are not tied to it.
type httpSession struct {
	key       sessionKey
	handshake handshake
	ended     chan struct{}
}

// A sessionTable holds the sessions of the streamable transport.
type sessionTable struct {
	mu    sync.Mutex
	byKey map[sessionKey]*list.Element
	byUse map[string]*list.List // each caller's, the last used first
}

func newSessionTable() *sessionTable {
	return &sessionTable{byKey: map[sessionKey]*list.Element{}, byUse: map[string]*list.List{}}
}

// add opens a session, unless it is open. If that takes the caller over its limit,
// it also returns the session that had to go.
func (t *sessionTable) add(key sessionKey) (added, evicted *httpSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if open := t.byKey[key]; open != nil {
		return open.Value.(*httpSession), nil
	}
	caller := key.caller
	if t.byUse[caller] == nil {
		t.byUse[caller] = list.New()
	}
	own := t.byUse[caller]
	added = &httpSession{key: key, ended: make(chan struct{})}
	t.byKey[added.key] = own.PushFront(added)
	if own.Len() > maxSessions {
		evicted = own.Back().Value.(*httpSession)
		t.removeLocked(evicted)
	}
	return added, evicted
}

// find returns a session and counts that as a use, or returns nil.
func (t *sessionTable) find(key sessionKey) *httpSession {
	t.mu.Lock()
	defer t.mu.Unlock()
	element := t.byKey[key]
	if element == nil {
		return nil
	}
	t.byUse[key.caller].MoveToFront(element)
	return element.Value.(*httpSession)
}

func (t *sessionTable) remove(session *httpSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(session)
}

func (t *sessionTable) removeLocked(session *httpSession) {
	element := t.byKey[session.key]
	if element == nil {
		return
	}
	delete(t.byKey, session.key)
	t.byUse[session.key.caller].Remove(element)
	close(session.ended)
}
