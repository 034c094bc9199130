package mcpserver

import (
	"container/list"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxSessions bounds a caller's sessions of the streamable transport. Many clients
// never close theirs, so a new one replaces the one that was used longest ago.
const maxSessions = 4096

// A handshake is what termgate remembers of a client's initialize request.
type handshake struct {
	elicitation atomic.Pointer[mcp.ElicitationCapability]
	batches     atomic.Bool // its version of the protocol has them
}

// noteHandshake is mcp-go's hook for an initialize request that succeeded.
func noteHandshake(ctx context.Context, _ any, request *mcp.InitializeRequest, result *mcp.InitializeResult) {
	h := originOf(ctx).handshake
	h.elicitation.Store(request.Params.Capabilities.Elicitation)
	h.batches.Store(result.ProtocolVersion == batchVersion)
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

// add opens a session. If that takes the caller over its limit, it also returns
// the session that had to go.
func (t *sessionTable) add(caller string) (added, evicted *httpSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byUse[caller] == nil {
		t.byUse[caller] = list.New()
	}
	own := t.byUse[caller]
	added = &httpSession{key: sessionKey{caller, rand.Text()}, ended: make(chan struct{})}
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
