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
	mu    sync.Mutex
	known knownSecrets
}

// knownSecrets is never changed in place, so it may be kept.
type knownSecrets struct {
	variables []secret
	own       redact.Masker // the usual forms, and termgate's own secrets
	all       redact.Masker // also the values that are not ordinary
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
		g.secrets[caller.Name] = &secrets{known: knownSecrets{own: own, all: own}}
	}
	return g.secrets[caller.Name]
}

// learn notes the secrets among env, and returns all that are known.
func (s *secrets) learn(env map[string]string) knownSecrets {
	var learnt []secret
	for name, value := range env {
		if redact.SecretName(name) {
			// A longer one is masked by its lines, as far as the context reaches.
			value = strings.Clone(value[:min(len(value), redact.Context)])
			learnt = append(learnt, secret{strings.Clone(name), value, redact.Ordinary(value)})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if k := &s.known; len(learnt) > 0 {
		learnt = learnt[:min(len(learnt), maxSecrets)]
		older := slices.DeleteFunc(slices.Clone(k.variables), func(v secret) bool { return slices.Contains(learnt, v) })
		anyNew := len(older)+len(learnt) > len(k.variables)
		k.variables = slices.Concat(older[max(0, len(older)+len(learnt)-maxSecrets):], learnt)
		if anyNew {
			k.all = k.own.With(k.values(func(v secret) bool { return !v.ordinary })...)
		}
	}
	return s.known
}

func (s *secrets) current() knownSecrets {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

func (k knownSecrets) values(of func(secret) bool) (values []string) {
	for _, v := range k.variables {
		if of(v) {
			values = append(values, v.value)
		}
	}
	return values
}

// masker returns what masks a run's output. Its plan is masked by what was known
// when it was asked for, so that no later call can change what a person is shown.
func (r *run) masker() redact.Masker {
	k := r.job.secrets.current()
	return k.all.With(k.values(func(v secret) bool { return v.ordinary && strings.Contains(r.job.mentions, v.name) })...)
}

// maskPlan masks text of a run's plan.
func (r *run) maskPlan(text string) string { return r.job.known.all.Command(text) }

// maskPlace masks the name of a host or directory, which no value of the
// caller's choosing may hide.
func (r *run) maskPlace(name string) string { return r.job.known.own.String(name) }

// checkShown refuses what a person is to approve if a value of the caller's
// choosing would obscure it. The value cannot be shown, since the question goes
// through the ledger.
func (r *run) checkShown(texts ...string) error {
	k := r.job.known
	for _, v := range k.variables {
		if !v.ordinary && slices.ContainsFunc(texts, func(text string) bool { return k.own.Obscures(text, v.value) }) {
			return refuse("it spells out the value of %s, which would be hidden from the person who must approve it: "+
				`leave that out, or use a command that gets it in env and says "$%[1]s"`, v.name)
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
