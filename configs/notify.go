package configs

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Webhook is told that a plan waits, and of what its Events add.
type Webhook struct {
	URL    string   `key:"url"`
	Format Format   `key:"format"`
	Secret string   `key:"secret"`
	Events []string `key:"events"`
}

// A Format is "json" or "slack".
type Format string

// Slack is the format of Slack's incoming webhooks.
const Slack Format = "slack"

// Wants reports whether Events names an event.
func (w Webhook) Wants(event string) bool {
	return slices.ContainsFunc(w.Events, func(listed string) bool { return strings.EqualFold(listed, event) })
}

// validate repeats neither the address nor the secret, which are both secrets.
func (w Webhook) validate() error {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(w.Secret, "whsec_"))
	switch {
	case w.URL == "":
		return errors.New("url: missing")
	case !isSafeURL(w.URL):
		return errors.New("url: not an https address; http will do only on loopback")
	case w.Secret != "" && w.Format == Slack:
		return errors.New("secret: Slack checks no signature; remove it")
	case w.Secret != "" && (err != nil || len(key) == 0):
		return errors.New("secret: want whsec_ and a key in base64, as `echo whsec_$(openssl rand -base64 32)` prints")
	}
	for _, event := range w.Events {
		if _, err := oneOf[string](event, "waiting", "decision", "failure"); err != nil {
			return fmt.Errorf("events: %w", err)
		}
	}
	return nil
}
