package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/r3labs/sse/v2"
	"gopkg.in/cenkalti/backoff.v1"

	"termgate/gateway"
)

const reconnectDelay = time.Second

// errRefused marks an answer that trying again would not change.
var errRefused = errors.New("the server refused")

// Watch calls onEvent with each event that the token may see, until ctx ends, and
// then returns nil. A server that cannot be reached at first is an error; one that
// goes away later is waited for, and onLink is told of each coming and going.
func (remote *Remote) Watch(ctx context.Context, onEvent func(gateway.Event), onLink func(up bool)) error {
	base := remote.base
	// The client's own reconnecting outlives its context and skips a clean
	// close, and its default buffer has no room for the largest event's framing.
	client := sse.NewClient(base.JoinPath("stream").String(), sse.ClientMaxBufferSize(1<<20))
	client.ReconnectStrategy = &backoff.StopBackOff{}
	client.Headers["Authorization"] = "Bearer " + remote.token
	var connected, up bool // ever, and now
	client.ResponseValidator = func(_ *sse.Client, response *http.Response) error {
		err := checkStream(response)
		if err == nil {
			connected, up = true, true
			onLink(true)
		}
		return err
	}
	for {
		err := client.SubscribeRawWithContext(ctx, func(message *sse.Event) {
			var event gateway.Event
			if json.Unmarshal(message.Data, &event) == nil {
				onEvent(event)
			}
		})
		if ctx.Err() == nil && (!connected || errors.Is(err, errRefused)) {
			return fmt.Errorf("cannot watch %s: %w; check --url, the token, and that `termgate serve` runs", base.Redacted(), err)
		}
		if up && ctx.Err() == nil {
			up = false
			onLink(false)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reconnectDelay):
		}
	}
}

// checkStream closes a response that is no event stream, and says what it was.
func checkStream(response *http.Response) error {
	if response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return fmt.Errorf("the server answered with status %d", response.StatusCode)
	}
	body := problem{Message: "not an event stream"}
	_ = json.NewDecoder(io.LimitReader(response.Body, 4<<10)).Decode(&body) // another server's page keeps the default
	return fmt.Errorf("%w with status %d: %q", errRefused, response.StatusCode, body.Message)
}
