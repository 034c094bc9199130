package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/receipt"
)

const (
	workspaceURI = "workspace:///"
	receiptURI   = "receipt:///"
)

const inspectPrompt = `Inspect this workspace and report what it is, without changing anything.

1. Call list_directory with depth 2, and read the README and the build files with read_file.
2. Call run_recipe without a name, then run the recipes that inspect the repository and find its tests.
3. Use search_files and execute_command for what is still unclear.

Report its purpose, its layout, how it is built and tested, and anything that looks wrong. Name the file or command behind each claim.`

func (s *Server) addResources() {
	s.mcp.AddResource(mcp.NewResource(workspaceURI, "workspace",
		mcp.WithResourceDescription("The names at the top of the workspace"), mcp.WithMIMEType("text/plain")), s.readWorkspace)
	s.mcp.AddResourceTemplate(mcp.NewResourceTemplate(workspaceURI+"{+path}", "workspace file",
		mcp.WithTemplateDescription("A file of the workspace, or with a final / the names in a directory")), s.readWorkspace)
	s.mcp.AddResourceTemplate(mcp.NewResourceTemplate(receiptURI+"{id}", "receipt",
		mcp.WithTemplateDescription("The signed receipt of a run"), mcp.WithTemplateMIMEType("application/json")), s.readReceipt)

	s.mcp.AddPrompt(mcp.NewPrompt("inspect_workspace", mcp.WithPromptDescription("Inspect this workspace, changing nothing")),
		func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return mcp.NewGetPromptResult("Inspect this workspace", []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(inspectPrompt))}), nil
		})
}

// readWorkspace is read_file or list_directory under another name: it is judged
// and recorded as they are.
func (s *Server) readWorkspace(ctx context.Context, request mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
	uri, o := request.Params.URI, originOf(ctx)
	name, err := url.PathUnescape(strings.TrimPrefix(uri, workspaceURI))
	if err != nil {
		return nil, resourceError(ctx, uri, reason.InvalidRequest.Wrap(err))
	}
	o.message = &message{arguments: jsontext.Value(encode(map[string]string{path.name: "/" + name}))}
	var r gateway.Result
	if err := json.Unmarshal(encode(s.answer(withOrigin(ctx, o), call{}, s.workspaceReader()).StructuredContent), &r); err != nil {
		return nil, err
	}
	if r.Status != receipt.Succeeded {
		return nil, resourceError(ctx, uri, r.ReasonCode.Errorf("%s: %s", r.Status, strings.TrimSpace(r.Reason+" "+r.Notice)))
	}
	contents := []mcp.ResourceContents{mcp.TextResourceContents{URI: uri, MIMEType: "text/plain", Text: r.Stdout}}
	if r.Notice != "" {
		contents = append(contents, mcp.TextResourceContents{URI: uri + "#notice", MIMEType: "text/plain", Text: r.Notice})
	}
	return contents, nil
}

const workspaceTool = "workspace"

// workspaceReader is a tool, though not of the catalog, so that it reads the
// workspace of the gateway that has the caller's local sessions.
func (s *Server) workspaceReader() *tool {
	return &tool{name: workspaceTool, parameters: []parameter{path}, run: func(ctx context.Context, c call) *mcp.CallToolResult {
		targets := s.gateway.Targets(c.caller)
		i := slices.IndexFunc(targets, func(t gateway.TargetInfo) bool { return t.Name == inventory.LocalHost })
		if i < 0 {
			return failure(errors.New("this client may not reach the machine that the workspace is on"))
		}
		file := targets[i].Workspace + c.path
		var read action.Action = action.Read{Path: file}
		if strings.HasSuffix(file, "/") {
			read = action.List{Path: file}
		}
		return runResult(s.gateway.Run(ctx, c.caller, gateway.Request{Action: read}, c.wait))
	}}
}

func (s *Server) readReceipt(ctx context.Context, request mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
	signed, err := s.gateway.Receipt(originOf(ctx).caller, strings.TrimPrefix(request.Params.URI, receiptURI))
	if err != nil {
		return nil, resourceError(ctx, request.Params.URI, err)
	}
	return []mcp.ResourceContents{mcp.TextResourceContents{URI: request.Params.URI, MIMEType: "application/json", Text: string(signed.JSON)}}, nil
}

// resourceError gives err the code that the client's version of the protocol has
// for it. mcp-go would call every error an internal one.
func resourceError(ctx context.Context, uri string, err error) error {
	var code int
	switch cause := reason.Of(err); {
	case cause == reason.NotFound && !server.IsModernRequest(ctx):
		code = mcp.RESOURCE_NOT_FOUND
	case cause == reason.NotFound, cause == reason.InvalidRequest:
		code = mcp.INVALID_PARAMS
	default:
		return err
	}
	return server.NewHandlerError(uriError{err, code, uri})
}

// A uriError is an error about one resource.
type uriError struct {
	error
	code int
	uri  string
}

func (e uriError) JSONRPCError() mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.RequestId{}, e.code, e.Error(), map[string]string{"uri": e.uri})
}
