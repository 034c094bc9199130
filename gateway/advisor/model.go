package advisor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sashabaranov/go-openai"
)

const (
	// Thinking counts against the tokens of a reply, and takes a while.
	replyTokens  = 8192
	replyTimeout = 2 * time.Minute

	attempts     = 3
	firstBackoff = 250 * time.Millisecond
)

// An Error says why there is no advice, and what to do about it.
type Error struct {
	status  int
	message string
}

func (e Error) Error() string { return e.message }

// HTTPStatus is the status with which a server should pass the error on.
func (e Error) HTTPStatus() int { return e.status }

func fail(status int, format string, args ...any) error {
	return Error{status, fmt.Sprintf(format, args...)}
}

var errNoKey = fail(http.StatusServiceUnavailable,
	"the advisor has no key: set DEEPSEEK_API_KEY and start termgate again; everything else works without it")

// Check asks the model for a single token, which tests the address, the key,
// the model's name and the account's balance.
func (a *Advisor) Check(ctx context.Context) error {
	if !a.Configured() {
		return errNoKey
	}
	_, err := a.complete(ctx, []openai.ChatCompletionMessage{{Role: openai.ChatMessageRoleUser, Content: "ping"}}, 1)
	return err
}

// complete asks the model, and asks again while it is only busy.
func (a *Advisor) complete(ctx context.Context, messages []openai.ChatCompletionMessage, tokens int) (openai.ChatCompletionChoice, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	// DeepSeek reads max_tokens, not OpenAI's newer max_completion_tokens.
	request := openai.ChatCompletionRequest{Model: a.opts.Model, Messages: messages, MaxTokens: tokens}
	for attempt := 1; ; attempt++ {
		response, err := a.client.CreateChatCompletion(ctx, request)
		switch {
		case err == nil && len(response.Choices) > 0:
			return response.Choices[0], nil
		case err == nil:
			return openai.ChatCompletionChoice{}, fail(http.StatusBadGateway, "DeepSeek's answer held no reply; check DEEPSEEK_BASE_URL, or ask again")
		case attempt == attempts || !busy(statusOf(err)):
			return openai.ChatCompletionChoice{}, a.explain(err)
		}
		select {
		case <-ctx.Done(): // the next attempt fails at once, and says why
		case <-time.After(firstBackoff << (attempt - 1)):
		}
	}
}

func busy(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusInternalServerError || status == http.StatusServiceUnavailable
}

// statusOf returns the status with which the service refused, or zero.
func statusOf(err error) int {
	if plain, ok := errors.AsType[*openai.RequestError](err); ok {
		return plain.HTTPStatusCode
	}
	if described, ok := errors.AsType[*openai.APIError](err); ok {
		return described.HTTPStatusCode
	}
	return 0
}

// explain never passes a 401 on as one: the caller's own token was good.
func (a *Advisor) explain(err error) error {
	status := statusOf(err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fail(http.StatusGatewayTimeout, "DeepSeek did not answer before the timeout; ask again in a moment")
	case status == http.StatusUnauthorized:
		return fail(http.StatusBadGateway, "DeepSeek rejected the key (401); check DEEPSEEK_API_KEY")
	case status == http.StatusPaymentRequired:
		return fail(http.StatusBadGateway, "the DeepSeek account has no balance left (402); top it up")
	case status == http.StatusTooManyRequests:
		return fail(status, "DeepSeek's rate limit was reached (429); ask again in a moment")
	case status >= http.StatusInternalServerError:
		return fail(http.StatusBadGateway, "DeepSeek is overloaded or down (%d); ask again in a moment", status)
	case status != 0:
		return fail(http.StatusBadGateway, "DeepSeek refused the request; check DEEPSEEK_MODEL and DEEPSEEK_BASE_URL: %.300s", a.masker.String(err.Error()))
	default:
		return fail(http.StatusBadGateway, "no answer from DeepSeek; check the network and DEEPSEEK_BASE_URL: %.300s", a.masker.String(err.Error()))
	}
}
