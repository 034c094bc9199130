package gateway

import (
	"slices"
	"strings"
	"sync"

	"termgate/receipt/redact"
)

// secrets are the values of the secret-looking variables that a caller has passed
// or exported. They stay masked after their run and outside their session, since
// a file may hold them.
type secrets struct {
	mu     sync.Mutex
	fixed  redact.Masker // termgate's own
	values []string
	all    redact.Masker
}

// maxSecrets bounds the values of one caller; the oldest make way.
const maxSecrets = 256

func (g *Gateway) secretsOf(caller Caller) *secrets {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.secrets[caller.Name] == nil {
		own := redact.Masker{}.With(g.options.Secrets...)
		g.secrets[caller.Name] = &secrets{fixed: own, all: own}
	}
	return g.secrets[caller.Name]
}

func (s *secrets) learn(env map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := false
	for name, value := range env {
		if !redact.SecretName(name) {
			continue
		}
		// A longer one is masked by its lines, as far as the context reaches.
		value = strings.Clone(value[:min(len(value), redact.Context)])
		i := slices.Index(s.values, value)
		if i >= 0 {
			s.values = slices.Delete(s.values, i, i+1)
		}
		s.values, changed = append(s.values, value), changed || i < 0
	}
	if changed {
		s.values = slices.Delete(s.values, 0, max(0, len(s.values)-maxSecrets))
		s.all = s.fixed.With(s.values...)
	}
}

// masker returns what masks a run's replies.
func (r *run) masker() redact.Masker {
	s := r.job.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all
}

// recordMasker returns what masks a run's receipt and events: also what was
// typed into it unseen.
func (r *run) recordMasker() redact.Masker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.masker().With(r.typed.hidden...)
}

// checkUnmasked refuses text that would store a mask over the real thing.
func checkUnmasked(texts ...string) error {
	if slices.ContainsFunc(texts, redact.HasMark) {
		return refuse("the text holds %s, which stands for a secret that was not shown, and would replace it: "+
			"change only the other parts, as write_file does with old_text", redact.Mark)
	}
	return nil
}
