package mcpserver

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway"
)

const (
	// batchVersion is the one version of the protocol in which a client may send
	// an array of messages. mcp-go offers that version, but takes no array.
	batchVersion = "2025-03-26"
	// maxBatch is small because a batch counts as one request against its caller's limits.
	maxBatch = 64
)

func isBatch(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) }

// parseBatch is [parseMessage] for an array. A bad member spoils no other.
func parseBatch(data []byte) (*message, *mcp.JSONRPCError) {
	if !jsontext.Value(data).IsValid(lenient...) {
		return nil, refusal(nil, mcp.PARSE_ERROR, "the batch is not JSON: send one array in each line or request")
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(data), lenient...)
	_, _ = in.ReadToken() // the bracket; nothing in valid JSON fails to be read
	var members []*message
	for in.PeekKind() != ']' && len(members) <= maxBatch {
		value, _ := readInPlace(in, data)
		m, refused := parseMessage(value)
		if refused == nil && m.Method == string(mcp.MethodInitialize) {
			refused = refusal(m.ID, mcp.INVALID_REQUEST, "initialize cannot be in a batch: send it alone")
		}
		if refused != nil {
			m = &message{refused: refused}
		}
		members = append(members, m)
	}
	if len(members) == 0 || len(members) > maxBatch {
		return nil, refusal(nil, mcp.INVALID_REQUEST, fmt.Sprintf("a batch has 1 to %d messages, and none of these was run", maxBatch))
	}
	return &message{batch: members}, nil
}

// acceptBatch takes the members as if they had come one by one, and answers them together.
func (c *connection) acceptBatch(members []*message) answerFunc {
	var answers []answerFunc
	for _, m := range members {
		answers = append(answers, c.accept(m))
	}
	return func() mcp.JSONRPCMessage {
		replies := make([]mcp.JSONRPCMessage, len(answers))
		var answering sync.WaitGroup
		for i, answer := range answers {
			answering.Go(func() { replies[i] = answer() })
		}
		answering.Wait()
		replies = slices.DeleteFunc(replies, func(reply mcp.JSONRPCMessage) bool { return reply == nil })
		if len(replies) == 0 {
			return nil
		}
		return replies
	}
}

// postBatch serves a batch on the streamable transport, as a connection that lasts
// for one request. Its reply is plain JSON, so it carries no progress.
func (s *Server) postBatch(w http.ResponseWriter, r *http.Request, caller gateway.Caller, session *httpSession, body []byte) {
	m, refused := parseBatch(body)
	if refused != nil {
		refuse(w, http.StatusBadRequest, refused)
		return
	}
	c := &connection{server: s, client: &client{id: session.key.id}, caller: caller, ctx: r.Context()}
	reply := c.accept(m)()
	if reply == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(reply)) // the client may have gone
}
