package mcpserver

import (
	"context"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

// A directCall is a call of a tool that leaves mcp-go nothing to decide: it is
// well-formed, names one of our tools, and belongs to a session that began with
// a handshake. It is decoded once, where mcp-go reads a message five times over.
type directCall struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      *mcp.Meta      `json:"_meta"`
	} `json:"params"`

	tool *tool
}

// readDirect returns nil for any other message. Those, and so all errors of the
// protocol, are mcp-go's to answer.
func (s *Server) readDirect(message []byte) *directCall {
	var c directCall
	if json.Unmarshal(message, &c, json.RejectUnknownMembers(true)) != nil || c.JSONRPC != mcp.JSONRPC_VERSION ||
		c.Method != string(mcp.MethodToolsCall) || mcp.IsModernProtocol(c.Params.Meta.ProtocolVersion()) {
		return nil
	}
	if _, err := strconv.ParseInt(string(c.ID), 10, 64); err != nil && c.ID.Kind() != '"' {
		return nil
	}
	if c.tool = s.tool(c.Params.Name); c.tool == nil {
		return nil
	}
	return &c
}

// A directReply is what mcp-go would send, without the maps that it goes through.
type directReply struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  struct {
		Content           []mcp.Content `json:"content"`
		StructuredContent any           `json:"structuredContent,omitempty"`
		IsError           bool          `json:"isError,omitempty"`
	} `json:"result"`
}

func (s *Server) answerDirect(ctx context.Context, c *directCall) mcp.JSONRPCMessage {
	result := s.callTool(ctx, c.tool, mcp.CallToolParams{RawArguments: []byte(c.Params.Arguments), Meta: c.Params.Meta})
	reply := &directReply{JSONRPC: c.JSONRPC, ID: c.ID}
	reply.Result.Content, reply.Result.StructuredContent, reply.Result.IsError = result.Content, result.StructuredContent, result.IsError
	return reply
}
