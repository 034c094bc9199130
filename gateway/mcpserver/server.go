// Package mcpserver offers the gateway as MCP tools, resources and a prompt,
// over stdio, streamable HTTP and SSE. It can put a plan before a person, and
// has no way to approve one.
package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/gateway/reason"
	"termgate/gateway/reciperun"
	"termgate/recipes"
)

const (
	serverName   = "termgate"
	instructions = "termgate runs shell commands on this machine and on SSH hosts, in sessions that keep their directory and variables. " +
		"Reads run at once; other commands may be denied or need a person's approval, as reason and notice then explain. " +
		"Do not try to get around a denial. list_targets shows the hosts."
)

// Options configure a [Server].
type Options struct {
	Gateway      *gateway.Gateway
	Cluster      *cluster.Cluster // nil for a gateway that stands alone
	Version      string
	Recipes      func() ([]recipes.Recipe, error)
	RequestBytes int64 // the largest message that a client may send
	Log          *slog.Logger
}

// A Server serves any number of clients, on any of the transports.
type Server struct {
	options   Options
	gateway   *gateway.Gateway
	mcp       *server.MCPServer
	tools     []tool
	recipes   *reciperun.Runner
	questions questions
	inFlight  inFlight

	streamable     *server.StreamableHTTPServer
	sessions       *sessionTable
	sseConnections sync.Map // *connection by sessionKey
	remotePrompts  sync.Map // where the answers go to the prompts of forwarded calls, by sessionKey
	closing        atomic.Bool
}

// New returns a server.
func New(options Options) *Server {
	s := &Server{options: options, gateway: options.Gateway, recipes: reciperun.New(options.Gateway), sessions: newSessionTable()}
	hooks := new(server.Hooks)
	hooks.AddAfterInitialize(noteHandshake)
	s.mcp = server.NewMCPServer(serverName, options.Version,
		server.WithInstructions(instructions), server.WithToolCapabilities(false), server.WithResourceCapabilities(false, false),
		server.WithPromptCapabilities(false), server.WithLogging(), server.WithElicitation(), server.WithHooks(hooks))
	s.streamable = newStreamable(s)
	s.tools = s.catalog()
	for _, t := range s.tools {
		s.mcp.AddTool(t.describe(), func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return s.callTool(ctx, &t, request.Params), nil
		})
	}
	s.addResources()
	return s
}

// An origin is what a transport knows of a message.
type origin struct {
	caller    gateway.Caller
	message   *message
	handshake *handshake // nil for a call without a transport
	// cancelled ends if the client cancels the request.
	cancelled context.Context
	// submitted, if set, lets the client's next call go ahead.
	submitted func()
	// initialized, if set, is called once the handshake is known, and before the client is told.
	initialized func()
}

type originKey struct{}

// withOrigin carries an origin through mcp-go to the handlers.
func withOrigin(ctx context.Context, o origin) context.Context {
	return context.WithValue(ctx, originKey{}, o)
}

func originOf(ctx context.Context) origin { return ctx.Value(originKey{}).(origin) }

// callContext tells the gateway a cancellation from a dropped connection.
func callContext(ctx context.Context) (context.Context, func()) {
	cancelled := originOf(ctx).cancelled
	call, cancel := context.WithCancelCause(ctx)
	if cancelled.Err() != nil {
		cancel(gateway.ErrCancelled)
	}
	stop := context.AfterFunc(cancelled, func() { cancel(gateway.ErrCancelled) })
	return call, func() {
		stop()
		cancel(nil)
	}
}

// awaitCancellation cancels the run of a call whose client has hung up, if the
// client goes on to say that it meant that.
func (s *Server) awaitCancellation(ctx context.Context, result *mcp.CallToolResult) {
	o := originOf(ctx)
	if run, ok := result.StructuredContent.(gateway.Result); ok && !run.Over() {
		context.AfterFunc(o.cancelled, func() { s.gateway.Control(context.WithoutCancel(ctx), o.caller, run.ID, gateway.Cancel) })
	}
}

// tool returns the tool of that name, or nil.
func (s *Server) tool(name string) *tool {
	for i := range s.tools {
		if s.tools[i].name == name {
			return &s.tools[i]
		}
	}
	return nil
}

// callTool is where the calls of every transport arrive.
func (s *Server) callTool(ctx context.Context, t *tool, params mcp.CallToolParams) *mcp.CallToolResult {
	c := call{trip: params.MultiRoundTripParams, prompts: promptsOf(ctx), elicit: s.elicit}
	c.wait.Progress = s.progress(ctx, params.Meta)
	return s.answer(ctx, c, t)
}

// answer has a call answered, here or by another gateway.
func (s *Server) answer(ctx context.Context, c call, t *tool) (result *mcp.CallToolResult) {
	defer func() {
		if fault := recover(); fault != nil {
			s.options.Log.Error("a tool panicked", "tool", t.name, "panic", fault, "stack", string(debug.Stack()))
			result = failure(errors.New("termgate met a fault of its own, which its log describes: list_targets shows whether anything runs"))
		}
	}()
	ctx, done := callContext(ctx)
	defer done()
	o := originOf(ctx)
	if o.submitted != nil && (!t.ordered || c.trip.RequestState != "") {
		o.submitted()
	}
	c.caller, c.raw = o.caller, o.message.takeArguments()
	if err := t.parse(c.raw, &c.arguments); err != nil {
		return failure(reason.InvalidRequest.Wrap(err))
	}
	c.wait.For, c.wait.Submitted = s.gateway.Inventory().Limits.Wait, o.submitted
	if forwarded := s.forward(ctx, c, t); forwarded != nil {
		return forwarded
	}
	c.raw = nil
	if c.waitFor != nil {
		c.wait.For = *c.waitFor
	}
	if c.trip.RequestState != "" {
		result = s.resume(ctx, c, t)
	} else {
		result = s.withPrompt(ctx, c, t)
	}
	if ctx.Err() != nil && t.executes {
		s.awaitCancellation(ctx, result)
	}
	return result
}

// progress returns what sends progress notifications, if the client wants them.
func (s *Server) progress(ctx context.Context, meta *mcp.Meta) func(string) {
	if meta == nil || meta.ProgressToken == nil {
		return nil
	}
	count := 0
	return func(message string) {
		count++
		// Progress may be dropped: the reply has all that matters.
		_ = s.mcp.SendNotificationToClient(ctx, "notifications/progress", map[string]any{"progressToken": meta.ProgressToken, "progress": count, "message": message})
	}
}

// Call calls a tool without a transport, and returns its MCP result. An error
// means that there is no such tool.
func (s *Server) Call(ctx context.Context, caller gateway.Caller, name string, arguments json.RawMessage) (json.RawMessage, error) {
	t := s.tool(name)
	if t == nil {
		return nil, fmt.Errorf("there is no tool %.100q: the catalog lists them", name)
	}
	ctx = withOrigin(ctx, origin{caller: caller, message: &message{arguments: jsontext.Value(arguments)}, cancelled: context.Background()})
	return json.Marshal(s.callTool(ctx, t, mcp.CallToolParams{}))
}

// Catalog returns the result of tools/list.
func (s *Server) Catalog() json.RawMessage {
	var list mcp.ListToolsResult
	for _, t := range s.tools {
		list.Tools = append(list.Tools, t.describe())
	}
	return encode(list)
}

// Info returns the server's name, version and protocol versions.
func (s *Server) Info() json.RawMessage {
	return encode(struct {
		Name     string   `json:"name"`
		Version  string   `json:"version"`
		Protocol []string `json:"protocol_versions"`
	}{serverName, s.options.Version, mcp.ValidProtocolVersions})
}

// encode is for our own types, which always encode.
func encode(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
