package httpapi

import (
	"encoding/json"
	"net/http"

	"termgate/gateway"
)

func (s *Server) streamable(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte) error {
	s.opts.MCP.ServeStreamable(w, r, caller, body)
	return nil
}

func (s *Server) legacySSE(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	s.opts.MCP.ServeSSE(w, r, caller, s.prefix()+messagePath)
	return nil
}

func (s *Server) message(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte) error {
	s.opts.MCP.ServeMessage(w, r, caller, body, admissionOf(r).ticket)
	return nil
}

func (s *Server) info(w http.ResponseWriter, _ *http.Request, _ gateway.Caller) error {
	return reply(w, s.opts.MCP.Info())
}

func (s *Server) listTools(w http.ResponseWriter, _ *http.Request, _ gateway.Caller) error {
	return reply(w, s.opts.MCP.Catalog())
}

func (s *Server) callTool(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	call, err := decode[struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}](r)
	if err != nil {
		return err
	}
	if call.Name == "" {
		return refuse(http.StatusBadRequest, `"name" is missing; send {"name": TOOL, "arguments": {...}}`)
	}
	result, err := s.opts.MCP.Call(r.Context(), caller, call.Name, call.Arguments)
	if err != nil {
		return refuse(http.StatusNotFound, "%.200v; POST /mcp/list_tools lists the tools", err)
	}
	return reply(w, result)
}

// register answers an MCP client that has no token, and so tries to register for
// OAuth. Such a client shows its user this reply, and not the 401 before it.
func (s *Server) register(http.ResponseWriter, *http.Request, gateway.Caller) error {
	return refuse(http.StatusNotFound, "termgate registers no OAuth clients. Ask its operator for a token, and add the server "+
		"again with the header Authorization: Bearer TOKEN (--header in Claude Code and Gemini CLI, --bearer-token-env-var in Codex)")
}
