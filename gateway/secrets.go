package gateway

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"termgate/receipt/redact"
)

// secrets are the values of the secret-looking variables that a session has
// been given. They stay masked after their run, since a file may hold them.
type secrets struct {
	mu     sync.Mutex
	values []string
}

func (s *secrets) learn(env map[string]string) {
	const most = 256
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range secretValues(env) {
		if !slices.Contains(s.values, value) {
			s.values = append(slices.Clip(s.values[max(0, len(s.values)-most):]), value)
		}
	}
}

func (s *secrets) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values
}

func secretValues(env map[string]string) []string {
	var values []string
	for name, value := range env {
		if redact.SecretName(name) {
			values = append(values, value)
		}
	}
	return values
}

// checkUnmasked refuses text that would store a mask over the real thing.
func checkUnmasked(texts ...string) error {
	if slices.ContainsFunc(texts, redact.HasMark) {
		return refuse("the text holds %s, which stands for a secret that was not shown, and would replace it: "+
			"change only the other parts, as write_file does with old_text", redact.Mark)
	}
	return nil
}

// checkShowable refuses text in which a mask could hide shell code from the
// person who approves it. The agent chooses both the text and the values.
func checkShowable(values []string, texts ...string) error {
	for _, value := range values {
		hides := strings.ContainsAny(value, " \t\n;&|<>()`$'\"") && redact.Masker{}.With(value).String(value) != value
		if hides && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, value) }) {
			return errors.New("the command spells out the value of a secret variable, so it cannot be shown for approval: write \"$NAME\" in its place")
		}
	}
	return nil
}
