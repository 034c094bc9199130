package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/time/rate"
)

const (
	attemptTimeout = 10 * time.Second
	firstDelay     = time.Second
	longestDelay   = time.Minute
	giveUpAfter    = 15 * time.Minute
)

// A sender delivers the messages of one endpoint, in order.
type sender struct {
	Endpoint
	log     *slog.Logger
	client  *http.Client
	pace    *rate.Limiter
	queue   chan Message
	closing <-chan struct{}
	stop    context.CancelFunc
}

func newSender(e Endpoint, log *slog.Logger, closing <-chan struct{}, stop context.CancelFunc) *sender {
	pace := rate.Inf
	if e.Slack {
		pace = rate.Every(time.Second)
	}
	if address, err := url.Parse(e.URL); err == nil {
		log = log.With("webhook_host", address.Host)
	}
	// A redirect could lead to plain HTTP, and would lose the body.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &sender{e, log, &http.Client{Timeout: attemptTimeout, CheckRedirect: stay}, rate.NewLimiter(pace, 1), make(chan Message, maxQueued), closing, stop}
}

func (s *sender) run(ctx context.Context) {
	defer s.stop()
	for {
		select {
		case <-ctx.Done():
			return
		case m, open := <-s.queue:
			if !open {
				return
			}
			if err := s.deliver(ctx, m); err != nil {
				s.log.Warn("gave up on a notification", "type", m.kind, "id", m.ID, "error", err)
			}
		}
	}
}

// deliver tries until the endpoint has taken m or refused it, or m is stale.
func (s *sender) deliver(ctx context.Context, m Message) error {
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		err := s.post(ctx, m)
		refusal, answered := errors.AsType[statusError](err)
		wait := max(delay, refusal.retryAfter)
		if err == nil || answered && !refusal.passing() || time.Since(m.time)+wait > giveUpAfter {
			return err
		}
		if delay == firstDelay {
			s.log.Warn("sending a notification, which is tried again", "type", m.kind, "id", m.ID, "error", err)
		}
		select {
		case <-time.After(wait):
		case <-s.closing:
			return err
		case <-ctx.Done():
			return err
		}
	}
}

func (s *sender) post(ctx context.Context, m Message) error {
	if err := s.pace.Wait(ctx); err != nil {
		return err
	}
	request, err := s.request(ctx, m)
	if err != nil {
		return withoutURL(err)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32) // for a date, the back-off has to do
	return statusError{response.StatusCode, time.Duration(seconds) * time.Second}
}

func (s *sender) request(ctx context.Context, m Message) (*http.Request, error) {
	var content any = envelope{m.kind, m.time.UTC(), m}
	if s.Slack {
		content = forSlack(m)
	}
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	id, now := m.ID+"-"+string(m.kind), time.Now()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if s.Secret == "" {
		return request, nil
	}
	signer, err := webhooks.NewWebhook(s.Secret)
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(id, now, body)
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	return request, err
}

func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e statusError) Error() string {
	return fmt.Sprintf("the endpoint answered with status %d", e.status)
}

// passing reports whether the same message may get through later.
func (e statusError) passing() bool {
	return e.status >= http.StatusInternalServerError || e.status == http.StatusTooManyRequests || e.status == http.StatusRequestTimeout
}
