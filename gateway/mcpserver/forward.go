package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/gateway/reason"
	"termgate/receipt"
)

// A call of a tool is answered by the gateway that has what it is about. It goes
// there as one request, whose response is a stream of frames: all that the tool
// would have told the client, and then its result. What the client says meanwhile
// follows in requests of its own, so that a hop that merely breaks says nothing.

const hopHeader = "Termgate-Call"

// maxHops lets a call go to its caller's home, and from there to a run elsewhere.
const maxHops = 2

// A hop is all of a forwarded call but its arguments, which are the request's body.
type hop struct {
	ID, Tool          string
	Count             int
	Prompts           prompts
	Trip              mcp.MultiRoundTripParams
	Progress, Ordered bool // whether those frames are wanted
}

// A frame has one of its fields set.
type frame struct {
	Submitted bool                   `json:",omitempty"`
	Progress  string                 `json:",omitempty"`
	Prompt    string                 `json:",omitempty"` // its id; without a Question, it is withdrawn
	Question  *mcp.ElicitationParams `json:",omitempty"`
	Result    *mcp.CallToolResult    `json:",omitempty"`
}

// A told is the client's answer to a prompt, or else the cancellation of a call.
type told struct {
	ID     string
	Prompt bool
	Answer *mcp.ElicitationResult // nil if the client could not show it
}

// forward returns nil for a call that is to be answered here.
func (s *Server) forward(ctx context.Context, c call, t *tool) (result *mcp.CallToolResult) {
	peers := s.options.Cluster
	if peers == nil || t.anywhere || c.hops >= maxHops || c.id != "" && s.gateway.Holds(c.caller, c.id) {
		return nil
	}
	send := func(p *cluster.Peer) (err error) {
		result, err = s.send(ctx, p, c, t)
		if reason.Of(err) == reason.LinkLost && (c.id != "" || t.looksOnly) {
			return peers.AwaitEnd(ctx, p)
		}
		return err
	}
	var err error
	// An operator's ids are mostly of other callers' runs, and a home may have lost one.
	byHome := c.id == "" || !c.caller.Operator && peers.Agreed() == nil
	here := !byHome
	if byHome {
		if err := peers.Agreed(); err != nil {
			return failure(err)
		}
		here, _, err = peers.AtHome(ctx, cluster.Key{Caller: c.caller.Name}, send)
	}
	if here && c.id != "" && !s.gateway.Holds(c.caller, c.id) {
		if p := peers.Holder(ctx, c.caller, c.id); p != nil {
			c.hops = maxHops
			if err = send(p); p.Ended() {
				return result // If there is none, the ledger knows what became of it.
			}
		}
	}
	if reason.Of(err) == reason.LinkLost {
		return unknownOutcome(err)
	} else if err != nil {
		return failure(err)
	}
	return result
}

func unknownOutcome(err error) *mcp.CallToolResult {
	return result(outcome{receipt.Lost, err.Error(), reason.LinkLost}, "lost: "+err.Error(), true)
}

// send makes a call on another gateway.
func (s *Server) send(ctx context.Context, p *cluster.Peer, c call, t *tool) (*mcp.CallToolResult, error) {
	h := hop{ID: rand.Text(), Tool: t.name, Count: c.hops + 1, Prompts: c.prompts, Trip: c.trip, Progress: c.wait.Progress != nil, Ordered: c.wait.Submitted != nil}
	// The hop outlasts the call: a cancellation needs the other side to know of the
	// call first, and a prompt stays up after the reply.
	link, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	response, err := p.Send(link, cluster.Request{ //nolint:bodyclose // Its reader does.
		Caller: c.caller, Method: http.MethodPost, Path: cluster.CallPath, Header: http.Header{hopHeader: {cluster.Pack(h)}}, Body: c.raw,
	})
	if err != nil {
		hangUp()
		return nil, err
	}
	f := &forwarded{ctx: link, call: c, peer: p, results: make(chan *mcp.CallToolResult, 1), broken: make(chan error, 1)}
	go func() {
		defer hangUp()
		defer response.Body.Close()
		f.broken <- f.read(response)
	}()

	cancel := func() { f.tell(told{ID: h.ID}) }
	for ended := ctx.Done(); ; ended = nil {
		select {
		case result := <-f.results:
			return result, nil
		case err := <-f.broken:
			if len(f.results) > 0 {
				return <-f.results, nil
			}
			return nil, err
		case <-ended:
		}
		if !errors.Is(context.Cause(ctx), gateway.ErrCancelled) {
			hangUp()
			context.AfterFunc(originOf(ctx).cancelled, cancel) // The client may go on to say that it meant that.
			return nil, reason.Cancelled.Wrap(context.Cause(ctx))
		}
		cancel()
	}
}

// forwarded is the client's end of a hop.
type forwarded struct {
	ctx     context.Context
	call    call
	peer    *cluster.Peer
	results chan *mcp.CallToolResult
	broken  chan error
}

// read acts on each frame, and returns why there are no more.
func (f *forwarded) read(response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return cluster.Refusal(response)
	}
	withdraw := map[string]context.CancelFunc{}
	for in := json.NewDecoder(response.Body); ; {
		var next frame
		if err := in.Decode(&next); err != nil {
			return f.peer.Broken(err)
		}
		switch {
		case next.Result != nil:
			f.results <- next.Result
		case next.Submitted:
			f.call.wait.Submitted()
		case next.Progress != "":
			f.call.wait.Progress(next.Progress)
		case next.Question != nil:
			ctx, cancel := context.WithCancel(f.ctx)
			withdraw[next.Prompt] = cancel
			go func() {
				answer, _ := f.call.elicit(ctx, *next.Question) // An error is no answer.
				f.tell(told{ID: next.Prompt, Prompt: true, Answer: answer})
			}()
		case withdraw[next.Prompt] != nil:
			withdraw[next.Prompt]()
		}
	}
}

func (f *forwarded) tell(what told) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(f.ctx), lateCancellation)
	defer cancel()
	response, err := f.peer.Send(ctx, cluster.Request{Caller: f.call.caller, Method: http.MethodPost, Path: cluster.TellPath, Body: encode(what)})
	if err == nil { // Else the call's own response has broken too, and says so.
		response.Body.Close()
	}
}

// ServeCall answers a call that another gateway has forwarded.
func (s *Server) ServeCall(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte) error {
	h, err := cluster.Unpack[hop](r.Header.Get(hopHeader))
	t := s.tool(h.Tool)
	if h.Tool == workspaceTool {
		t = s.workspaceReader()
	}
	if err != nil || t == nil {
		return reason.NotFound.Errorf("this gateway has no tool %.100q: upgrade all gateways to one version", h.Tool)
	}
	cancelled, remove := s.inFlight.add(hopsOf(caller), json.RawMessage(h.ID))
	defer removeOnceSettled(r.Context(), remove)
	out := &frames{server: s, caller: caller, ctx: r.Context(), w: w}
	defer out.close()
	out.flush() // From now on it can be cancelled.

	o := origin{caller: caller, message: &message{arguments: body}, cancelled: cancelled}
	c := call{hops: h.Count, prompts: h.Prompts, trip: h.Trip, elicit: out.elicit}
	if h.Ordered {
		o.submitted = sync.OnceFunc(func() { out.send(frame{Submitted: true}) })
	}
	if h.Progress {
		c.wait.Progress = func(message string) { out.send(frame{Progress: message}) }
	}
	out.finish(s.answer(withOrigin(r.Context(), o), c, t))
	return nil
}

// hopsOf owns the calls that were forwarded for a caller. No session has its id.
func hopsOf(caller gateway.Caller) sessionKey { return sessionKey{caller.Name, "\nforwarded"} }

// ServeTell takes what a client has said about a forwarded call.
func (s *Server) ServeTell(caller gateway.Caller, body []byte) error {
	var what told
	if err := json.Unmarshal(body, &what); err != nil {
		return err
	}
	if !what.Prompt {
		s.inFlight.cancel(hopsOf(caller), json.RawMessage(what.ID))
	} else if answers, waits := s.remotePrompts.LoadAndDelete(sessionKey{caller.Name, what.ID}); waits {
		answers.(chan *mcp.ElicitationResult) <- what.Answer
	}
	return nil
}

// frames is the tool's end of a hop.
type frames struct {
	server  *Server
	caller  gateway.Caller
	ctx     context.Context
	prompts sync.WaitGroup

	mu       sync.Mutex
	w        http.ResponseWriter // nil once it is closed
	asked    bool
	finished bool
}

func (f *frames) flush() { _ = http.NewResponseController(f.w).Flush() } // A failure ends f.ctx.

func (f *frames) send(next frame) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.w != nil {
		_, _ = f.w.Write(encode(next)) // As above.
		f.flush()
	}
}

// finish sends the result, and waits for the prompts that are up.
func (f *frames) finish(result *mcp.CallToolResult) {
	f.mu.Lock()
	f.finished = true
	_, _ = f.w.Write(encode(frame{Result: result})) // As above.
	if f.asked {
		f.flush()
	}
	f.mu.Unlock()
	f.prompts.Wait()
}

func (f *frames) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.w = nil
}

var errNoPrompt = errors.New("the client could not show the prompt")

func (f *frames) elicit(ctx context.Context, question mcp.ElicitationParams) (*mcp.ElicitationResult, error) {
	f.mu.Lock()
	if f.finished {
		f.mu.Unlock()
		return nil, errNoPrompt
	}
	f.asked = true
	f.prompts.Add(1)
	f.mu.Unlock()
	defer f.prompts.Done()

	key, answers := sessionKey{f.caller.Name, rand.Text()}, make(chan *mcp.ElicitationResult, 1)
	f.server.remotePrompts.Store(key, answers)
	defer f.server.remotePrompts.Delete(key)
	f.send(frame{Prompt: key.id, Question: &question})
	select {
	case answer := <-answers:
		if answer != nil {
			return answer, nil
		}
	case <-ctx.Done():
		f.send(frame{Prompt: key.id})
	case <-f.ctx.Done():
	}
	return nil, errNoPrompt
}
