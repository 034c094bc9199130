package advisor

import (
	"context"
	"slices"

	"github.com/sashabaranov/go-openai"

	"termgate/gateway"
)

const (
	keptTurns = 20
	keptBytes = 64 << 10
	// keptPlans bounds the proposals whose outcome is still to be reported.
	keptPlans = 2 * mostPlans
)

// A conversation is what the model is reminded of for one caller.
type conversation struct {
	// lock is held for a whole turn, so that turns never interleave. It is a channel
	// so that a caller can give up waiting.
	lock    chan struct{}
	turns   []Turn
	pending []gateway.Plan
}

// A Turn is a question and its answer, masked.
type Turn struct {
	Question string         `json:"question"`
	Answer   string         `json:"message"`
	Plans    []gateway.Plan `json:"plans,omitempty"`

	report string // the outcomes that went before the question
}

// acquire takes the lock, unless ctx ends first.
func (c *conversation) acquire(ctx context.Context) error {
	select {
	case c.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *conversation) release() { <-c.lock }

func (c *conversation) messages(instructions, question string) []openai.ChatCompletionMessage {
	messages := []openai.ChatCompletionMessage{{Role: openai.ChatMessageRoleSystem, Content: instructions}}
	for _, past := range c.turns {
		messages = append(messages,
			openai.ChatCompletionMessage{Role: openai.ChatMessageRoleUser, Content: past.report + past.Question},
			openai.ChatCompletionMessage{Role: openai.ChatMessageRoleAssistant, Content: past.Answer})
	}
	return append(messages, openai.ChatCompletionMessage{Role: openai.ChatMessageRoleUser, Content: question})
}

// record adds a turn, and forgets the oldest of what no longer fits. The newest
// turn always stays, since the next question is likely to be about it.
func (c *conversation) record(latest Turn, pending []gateway.Plan) {
	c.turns = append(c.turns, latest)
	for len(c.turns) > keptTurns || (len(c.turns) > 1 && c.size() > keptBytes) {
		c.turns = slices.Delete(c.turns, 0, 1)
	}
	c.pending = pending[max(0, len(pending)-keptPlans):]
}

func (c *conversation) size() (bytes int) {
	for _, each := range c.turns {
		bytes += len(each.report) + len(each.Question) + len(each.Answer)
	}
	return bytes
}
