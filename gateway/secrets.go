package gateway

import (
	"slices"
	"strings"
	"sync"

	"termgate/receipt/redact"
)

// secrets are the secret-looking variables that a caller has passed or exported.
// Their values stay masked after their run and outside their session, since a
// file may hold them.
type secrets struct {
	mu        sync.Mutex
	fixed     redact.Masker // termgate's own
	variables []secret
	// distinct adds the values that are not ordinary text.
	distinct redact.Masker
}

type secret struct {
	name, value string
	// An ordinary value, such as "postgres", is masked only in the output of
	// runs that name its variable. Elsewhere it is just a word.
	ordinary bool
}

// maxSecrets bounds the values of one caller; the oldest make way.
const maxSecrets = 256

func (g *Gateway) secretsOf(caller Caller) *secrets {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.secrets[caller.Name] == nil {
		own := redact.Masker{}.With(g.options.Secrets...)
		g.secrets[caller.Name] = &secrets{fixed: own, distinct: own}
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
		learnt := secret{strings.Clone(name), value, redact.Ordinary(value)}
		i := slices.Index(s.variables, learnt)
		if i >= 0 {
			s.variables = slices.Delete(s.variables, i, i+1)
		}
		s.variables, changed = append(s.variables, learnt), changed || i < 0
	}
	if changed {
		s.variables = slices.Delete(s.variables, 0, max(0, len(s.variables)-maxSecrets))
		s.distinct = s.fixed.With(s.values(func(v secret) bool { return !v.ordinary })...)
	}
}

// values returns those of some variables. s.mu is held.
func (s *secrets) values(of func(secret) bool) (values []string) {
	for _, v := range s.variables {
		if of(v) {
			values = append(values, v.value)
		}
	}
	return values
}

// masker returns what masks a run's output.
func (r *run) masker() redact.Masker {
	s := r.job.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.distinct.With(s.values(func(v secret) bool { return v.ordinary && strings.Contains(r.job.mentions, v.name) })...)
}

// planMasker returns what masks the text of a run's plan.
func (r *run) planMasker() redact.Masker {
	s := r.job.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.distinct
}

// maskPlace masks the name of a host, directory or file. No value of the
// caller's choosing can hide where a run acts.
func (r *run) maskPlace(name string) string { return r.job.secrets.fixed.String(name) }

// checkShown refuses what a person is to approve if a value of the caller's
// choosing would mask part of it. It could be any text, and the ledger, through
// which the question goes, may not hold it.
func (r *run) checkShown(texts ...string) error {
	s := r.job.secrets
	s.mu.Lock()
	variables := slices.Clone(s.variables)
	s.mu.Unlock()
	for _, text := range texts {
		shown := s.fixed.Command(text)
		if r.planMasker().Command(text) == shown {
			continue
		}
		for _, v := range slices.Backward(variables) {
			if !v.ordinary && s.fixed.With(v.value).Command(text) != shown {
				return refuse("it spells out the value of %s, which would be hidden from the person who must approve it: "+
					`use a command that says "$%[1]s" instead`, v.name)
			}
		}
	}
	return nil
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
