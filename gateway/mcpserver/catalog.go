package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/reason"
	"termgate/gateway/reciperun"
	"termgate/gateway/sessions"
	"termgate/receipt"
	"termgate/recipes"
)

// A call is one call of a tool.
type call struct {
	arguments
	caller gateway.Caller
	wait   gateway.Wait

	raw     []byte // the arguments, for as long as the call may be forwarded
	hops    int    // how often it has been
	trip    mcp.MultiRoundTripParams
	prompts prompts
	elicit  func(context.Context, mcp.ElicitationParams) (*mcp.ElicitationResult, error)
}

// A tool is an entry of the catalog. Every word of it costs each agent context,
// and the whole must stay within 12 KB.
type tool struct {
	name, description string
	parameters        []parameter
	readOnly          bool
	executes          bool // cancelling the call cancels the run that it answers for
	ordered           bool // calls that are sent together run in that order
	outlivesCall      bool // its prompts cannot be answered in a later call
	awaitsApproval    bool // it waits for an approval from elsewhere
	looksOnly         bool // it makes no run and no plan
	anywhere          bool // any gateway can answer it
	run               func(ctx context.Context, c call) *mcp.CallToolResult
}

func (t *tool) describe() mcp.Tool {
	input := schema{Type: "object", Properties: map[string]schema{}}
	for _, p := range t.parameters {
		if input.Properties[p.name] = p.schema(); p.required {
			input.Required = append(input.Required, p.name)
		}
	}
	described := mcp.NewToolWithRawSchema(t.name, t.description, encode(input))
	described.Annotations = mcp.ToolAnnotation{ReadOnlyHint: &t.readOnly, DestructiveHint: new(!t.readOnly)}
	return described
}

func param(name, description string, field func(*arguments) any) parameter {
	return parameter{name: name, description: description, field: field}
}

func oneOf(p parameter, values ...string) parameter {
	p.enum = values
	return p
}

var (
	host        = param("host", "SSH host; default: this machine", func(a *arguments) any { return &a.Host })
	hosts       = param("hosts", "Run on all of these hosts and @groups", func(a *arguments) any { return &a.hosts })
	batchSize   = param("batch_size", "Roll out: take hosts in order, this many at a time", func(a *arguments) any { return &a.BatchSize })
	maxFailures = param("max_failures", "Skip the remaining batches once more hosts than this have failed; default 0", func(a *arguments) any { return &a.MaxFailures })
	username    = param("username", "SSH user", func(a *arguments) any { return &a.User })
	session     = param("session", "Session name; default: default", func(a *arguments) any { return &a.Session })
	id          = param("id", "", func(a *arguments) any { return &a.id })
	wait        = param("wait_seconds", "How long to wait; default 25", func(a *arguments) any { return &a.waitFor })
	path        = param("path", "Absolute, or from the default session's directory", func(a *arguments) any { return &a.path })
	intent      = param("intent", "Why, in a sentence, for whoever approves", func(a *arguments) any { return &a.intent })
	offset      = param("offset", "", func(a *arguments) any { return &a.offset })
	sudo        = param("sudo", "As root", func(a *arguments) any { return &a.sudo })

	commandParameters = []parameter{
		param("command", "A shell command line", func(a *arguments) any { return &a.command }).needed(),
		host.described("ssh config alias or user@name:port; default: this machine"), username,
		session.described("Each name is a shell of its own; default: default"),
		param("env", "Variables for this command alone", func(a *arguments) any { return &a.env }),
		param("cwd", "Move the session to this directory first", func(a *arguments) any { return &a.cwd }),
		param("stdin", "Standard input; default: empty", func(a *arguments) any { return &a.stdin }),
		param("tty", "Run on a terminal, for prompts, REPLs and full-screen programs", func(a *arguments) any { return &a.tty }),
		param("timeout_seconds", "End the command after this long; default 1800", func(a *arguments) any { return &a.timeout }),
		hosts, batchSize, maxFailures, intent,
	}
)

func (a arguments) request(what action.Action) gateway.Request {
	return gateway.Request{Place: a.Place, Hosts: a.hosts, Rollout: a.Rollout, Action: what, Intent: a.intent}
}

func (a arguments) asCommand() action.Action {
	return action.Command{Line: a.command, Env: a.env, Dir: a.cwd, Stdin: a.stdin, TTY: a.tty, Timeout: *cmp.Or(a.timeout, new(time.Duration))}
}

func (s *Server) catalog() []tool {
	return slices.Concat(s.runTools(), s.sessionTools(), s.fileTools())
}

// answering adapts a gateway call that ends in a run.
func answering(run func(ctx context.Context, c call) gateway.Result) func(context.Context, call) *mcp.CallToolResult {
	return func(ctx context.Context, c call) *mcp.CallToolResult { return runResult(run(ctx, c)) }
}

// running adapts an action, which is planned and executed.
func (s *Server) running(what func(arguments) action.Action) func(context.Context, call) *mcp.CallToolResult {
	return answering(func(ctx context.Context, c call) gateway.Result {
		return s.gateway.Run(ctx, c.caller, c.request(what(c.arguments)), c.wait)
	})
}

func (s *Server) runTools() []tool {
	g := s.gateway
	return []tool{{
		name: "execute_command",
		description: "Run a shell command on this machine or an SSH host. A session keeps its directory, variables and functions between calls. " +
			"Returns exit_code, stdout and stderr. A command that outlasts wait_seconds goes on, with status running: follow it with read_terminal_output. " +
			"A change also goes on if its link is down or termgate restarts, as notice then says: never send it again, follow its id. " +
			"With status awaiting_approval, tell the user, then call terminal_execute.",
		parameters: append(slices.Clip(commandParameters), wait.described("How long to wait; default 25. Some clients cancel a call after 60")), executes: true, ordered: true,
		run: s.running(arguments.asCommand),
	}, {
		name:        "terminal_plan",
		description: "Ask whether a command would be allowed, denied or need approval, and why. Runs nothing; terminal_execute runs the plan.",
		parameters:  commandParameters, readOnly: true,
		run: func(ctx context.Context, c call) *mcp.CallToolResult {
			plan, err := g.Plan(ctx, c.caller, c.request(c.asCommand()))
			if err != nil {
				return failure(err)
			}
			return result(plan, planText(plan), false)
		},
	}, {
		name:        "terminal_execute",
		description: "Run a plan once, waiting for its approval if it needs one. Called again, it returns the same run.",
		parameters:  []parameter{id.needed(), wait.described("How long to wait; default: as the first call asked")}, executes: true, awaitsApproval: true,
		run: s.execute,
	}, {
		name:        "terminal_control",
		description: "Pause, resume or cancel a run and all of its processes.",
		parameters:  []parameter{id.needed(), oneOf(param("action", "", func(a *arguments) any { return &a.action }).needed(), "pause", "resume", "cancel")},
		run: answering(func(ctx context.Context, c call) gateway.Result {
			return g.Control(ctx, c.caller, c.id, gateway.Control(strings.ToLower(c.action)))
		}),
	}, {
		name:        "terminal_receipt",
		description: "Get the signed receipt of a run that is over.",
		parameters:  []parameter{id.needed()}, readOnly: true, anywhere: true,
		run: func(_ context.Context, c call) *mcp.CallToolResult {
			signed, err := g.Receipt(c.caller, c.id)
			if err != nil {
				return failure(err)
			}
			return result(struct {
				Receipt json.RawMessage `json:"receipt"`
			}{signed.JSON}, string(signed.JSON), false)
		},
	}, {
		name:        "run_recipe",
		description: "Run a ready-made list of commands. Without a name, lists the recipes. If it is not over, the same call waits for the rest.",
		parameters:  []parameter{param("name", "", func(a *arguments) any { return &a.name }), host, intent}, outlivesCall: true,
		run: s.runRecipe,
	}}
}

func (s *Server) execute(ctx context.Context, c call) *mcp.CallToolResult {
	c.wait.For = *cmp.Or(c.waitFor, new(gateway.AsFirstAsked))
	return runResult(s.gateway.Execute(ctx, c.caller, c.id, c.wait))
}

func (s *Server) runRecipe(ctx context.Context, c call) *mcp.CallToolResult {
	all, err := s.options.Recipes()
	if c.name == "" && len(all) > 0 {
		return recipeList(all)
	}
	recipe, notFound := recipes.Find(all, c.name)
	if notFound != nil {
		return failure(reason.NotFound.Wrap(errors.Join(err, notFound)))
	}
	return recipeResult(s.recipes.Run(ctx, c.caller, reciperun.Request{Recipe: recipe, Host: c.Host, Intent: c.intent}, c.wait))
}

func (s *Server) sessionTools() []tool {
	g := s.gateway
	return []tool{{
		name:        "read_terminal_output",
		description: "Wait for a run's new output, or its end. With offset, return that page of its output, and next_offset.",
		parameters: []parameter{
			id.described("Default: the session's latest run"), host, username, session, wait, offset.described("In bytes"),
			oneOf(param("stream", "The stream that offset is in", func(a *arguments) any { return &a.stream }), "stdout", "stderr"),
		},
		readOnly: true, looksOnly: true,
		run: answering(func(ctx context.Context, c call) gateway.Result {
			return g.Read(ctx, c.caller, gateway.Read{ID: c.id, Place: c.Place, Offset: c.offset, Stream: c.stream}, c.wait)
		}),
	}, {
		name:        "write_to_terminal",
		description: "Type into the session's running tty command, and return what it prints. With nothing running, text is run as a command.",
		parameters:  []parameter{param("text", `Typed exactly; end it with \n to press Enter`, func(a *arguments) any { return &a.text }).needed(), host, username, session, wait, intent},
		run: answering(func(ctx context.Context, c call) gateway.Result {
			return g.Type(ctx, c.caller, c.request(nil), c.text, c.wait)
		}),
	}, {
		name:        "send_control_character",
		description: "Press Ctrl and a letter in the session's running command.",
		parameters:  []parameter{param("letter", "c for Ctrl-C, d for end of input, [ for Esc", func(a *arguments) any { return &a.letter }).needed(), host, username, session, intent},
		run: answering(func(ctx context.Context, c call) gateway.Result {
			return g.Key(ctx, c.caller, c.request(nil), c.letter, c.wait)
		}),
	}, {
		name:        "list_targets",
		description: "List the hosts with their modes and groups, and your open sessions with what runs in them.",
		readOnly:    true, looksOnly: true,
		run: func(ctx context.Context, c call) *mcp.CallToolResult {
			return targetList(g.Targets(c.caller), append(g.Sessions(c.caller), s.options.Cluster.Sessions(ctx, c.caller)...))
		},
	}, {
		name:        "close_session",
		description: "End a session and its processes.",
		parameters:  []parameter{host, username, session},
		run: func(ctx context.Context, c call) *mcp.CallToolResult {
			if err := g.CloseSession(ctx, c.caller, c.Place); errors.Is(err, sessions.ErrStillClosing) {
				return result(outcome{Status: receipt.Running}, err.Error(), false)
			} else if err != nil {
				return failure(err)
			}
			return result(outcome{Status: receipt.Succeeded}, "the session is closed", false)
		},
	}}
}

func (s *Server) fileTools() []tool {
	return []tool{{
		name:        "list_directory",
		description: "List a directory, with sizes in bytes.",
		parameters:  []parameter{path, host, param("depth", "Default 1", func(a *arguments) any { return &a.depth }), sudo, intent}, readOnly: true,
		run: s.running(func(a arguments) action.Action { return action.List{Path: a.path, Depth: a.depth, Sudo: a.sudo} }),
	}, {
		name:        "read_file",
		description: "Read a text file, a page at a time.",
		parameters:  []parameter{path.needed(), host, offset.described("The first line, from 1"), param("limit", "How many lines", func(a *arguments) any { return &a.limit }), sudo, intent},
		readOnly:    true,
		run: s.running(func(a arguments) action.Action {
			return action.Read{Path: a.path, Offset: int(*cmp.Or(a.offset, new(int64))), Limit: a.limit, Sudo: a.sudo}
		}),
	}, {
		name:        "search_files",
		description: "Find matching lines in the files below a directory. Skips secret and binary files, links, .git and node_modules.",
		parameters: []parameter{
			param("pattern", "RE2 expression; (?i) ignores case", func(a *arguments) any { return &a.pattern }).needed(), path, host,
			param("glob", "Only these files, such as *.go or src/**/*.ts", func(a *arguments) any { return &a.glob }), sudo, intent,
		},
		readOnly: true,
		run: s.running(func(a arguments) action.Action {
			return action.Search{Path: a.path, Pattern: a.pattern, Glob: a.glob, Sudo: a.sudo}
		}),
	}, {
		name:        "write_file",
		description: "Create or replace a file, or with old_text edit it. Changes only its content: keeps its mode, owner, encoding and line ends.",
		parameters: []parameter{
			path.needed(), param("content", "", func(a *arguments) any { return &a.content }).needed(), host,
			param("old_text", "Put content in place of this text, which must occur once", func(a *arguments) any { return &a.oldText }),
			hosts.described("Write on all of these hosts and @groups"), batchSize.described("As for execute_command"), maxFailures.described(""), sudo, intent,
		},
		run: s.running(func(a arguments) action.Action {
			return action.Write{Path: a.path, Content: a.content, OldText: a.oldText, Sudo: a.sudo}
		}),
	}, {
		name:        "copy_file",
		description: "Copy a file of any size, on one host or between two. A host that is left out is this machine.",
		parameters: []parameter{
			param("from", "", func(a *arguments) any { return &a.from }).needed(), param("from_host", "", func(a *arguments) any { return &a.fromHost }),
			param("to", "", func(a *arguments) any { return &a.path }).needed(), param("to_host", "", func(a *arguments) any { return &a.Host }),
			sudo.described("As root, at each end that is an SSH host"), intent,
		},
		run: s.running(func(a arguments) action.Action {
			return action.Copy{FromHost: a.fromHost, From: a.from, To: a.path, Sudo: a.sudo}
		}),
	}}
}
