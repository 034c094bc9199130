package advisor

import (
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
	turns   []turn
	pending []gateway.Plan
}

type turn struct{ question, answer string }

func (c *conversation) messages(instructions, question string) []openai.ChatCompletionMessage {
	messages := []openai.ChatCompletionMessage{{Role: openai.ChatMessageRoleSystem, Content: instructions}}
	for _, past := range c.turns {
		messages = append(messages,
			openai.ChatCompletionMessage{Role: openai.ChatMessageRoleUser, Content: past.question},
			openai.ChatCompletionMessage{Role: openai.ChatMessageRoleAssistant, Content: past.answer})
	}
	return append(messages, openai.ChatCompletionMessage{Role: openai.ChatMessageRoleUser, Content: question})
}

// record adds a turn, and forgets the oldest of what no longer fits. The newest
// turn always stays, since the next question is likely to be about it.
func (c *conversation) record(latest turn, pending []gateway.Plan) {
	c.turns = append(c.turns, latest)
	for len(c.turns) > keptTurns || (len(c.turns) > 1 && c.size() > keptBytes) {
		c.turns = slices.Delete(c.turns, 0, 1)
	}
	c.pending = pending[max(0, len(pending)-keptPlans):]
}

func (c *conversation) size() (bytes int) {
	for _, each := range c.turns {
		bytes += len(each.question) + len(each.answer)
	}
	return bytes
}
