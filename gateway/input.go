package gateway

import (
	"context"
	"errors"
	"strings"

	"termgate/gateway/action"
	"termgate/gateway/reason"
)

// Type types text into the session's running terminal command. With nothing
// running, text is a command. The request needs no action.
func (g *Gateway) Type(ctx context.Context, caller Caller, request Request, text string, wait Wait) Result {
	target, err := g.latestRun(ctx, caller, request.Place)
	if err == nil && (target == nil || target.look().endReported) {
		if strings.HasSuffix(text, "\r\n") || strings.HasSuffix(text, "\r") {
			text = strings.TrimRight(text, "\r\n") // the Enter key, not part of the last word
		}
		request.Action = action.Command{Line: text}
		return g.Run(ctx, caller, request, wait)
	}
	return g.typeInto(ctx, caller, request, action.Input{Text: text}, target, err, wait)
}

// Key presses Ctrl and a letter in the session's running terminal command.
// Ctrl-C cancels a command that has no terminal.
func (g *Gateway) Key(ctx context.Context, caller Caller, request Request, letter string, wait Wait) Result {
	input, err := action.ControlKey(letter)
	if err != nil {
		return errorResult(err)
	}
	target, err := g.latestRun(ctx, caller, request.Place)
	if err == nil && (target == nil || target.look().state == over) {
		err = reason.NotFound.Errorf("nothing is running in that session: list_targets shows what runs where")
	}
	if err == nil && input.Key == "Ctrl-C" && target.awaitStart(ctx).keyboard == nil {
		return g.Control(ctx, caller, target.id, Cancel)
	}
	return g.typeInto(ctx, caller, request, input, target, err, wait)
}

// typeInto runs an input, which gets its receipt even if notFound says that it
// has no target.
func (g *Gateway) typeInto(ctx context.Context, caller Caller, request Request, input action.Input, target *run, notFound error, wait Wait) Result {
	input.Keyboard = func(ctx context.Context) (*action.Keyboard, error) {
		if notFound != nil {
			return nil, notFound
		}
		return target.awaitKeyboard(ctx)
	}
	request.Action, request.typedInto = input, target
	if target != nil {
		request.ParentID = target.id
	}
	return g.Run(ctx, caller, request, wait)
}

func (r *run) awaitStart(ctx context.Context) snapshot {
	r.batch.await(ctx, all([]*run{r}, not(judging, starting)))
	return r.look()
}

// awaitKeyboard returns a command's keyboard, if it can take input.
func (r *run) awaitKeyboard(ctx context.Context) (*action.Keyboard, error) {
	s := r.awaitStart(ctx)
	var problem error
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case s.state == paused:
		problem = errors.New("is paused, and nothing was typed: resume it with terminal_control first")
	case s.state != running:
		problem = errors.New("has ended, and the input was neither typed nor run, since it may have been a password for that run: read_terminal_output shows how it ended")
	case s.keyboard == nil:
		problem = errors.New("has no terminal, and nothing was typed: cancel it, and run it again with tty: true, or with stdin")
	default:
		return s.keyboard, nil
	}
	return nil, reason.InvalidRequest.Errorf("run %s %w", r.id, problem)
}
