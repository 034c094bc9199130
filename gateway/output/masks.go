package output

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"termgate/gateway/reason"
	"termgate/receipt/redact"
)

// maxSecrets bounds the values of one caller; the oldest make way.
const maxSecrets = 256

// Secrets are the secret-looking variables that a caller has passed or exported.
// Their values stay masked after their run and outside their session, since a
// file may hold them.
type Secrets struct {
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

// A Vault holds the secrets of each caller. It is safe for concurrent use.
type Vault struct {
	mu       sync.Mutex
	own      redact.Masker
	byCaller map[string]*Secrets
}

// NewVault returns a vault in which every caller's secrets begin as termgate's own.
func NewVault(own []string) *Vault {
	return &Vault{own: redact.Masker{}.With(own...), byCaller: map[string]*Secrets{}}
}

// AddOwn adds to termgate's own secrets.
func (v *Vault) AddOwn(values []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.own = v.own.With(values...)
	for _, s := range v.byCaller {
		s.mu.Lock()
		s.known.own, s.known.all = v.own, s.known.all.With(values...)
		s.mu.Unlock()
	}
}

// Of returns a caller's secrets.
func (v *Vault) Of(caller string) *Secrets {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byCaller[caller] == nil {
		v.byCaller[caller] = &Secrets{known: knownSecrets{own: v.own, all: v.own}}
	}
	return v.byCaller[caller]
}

// Learn notes the secrets among env.
func (s *Secrets) Learn(env map[string]string) {
	var learnt []secret
	for name, value := range env {
		if redact.SecretName(name) && len(learnt) < maxSecrets {
			// A longer one is masked by its lines, as far as the context reaches.
			value = strings.Clone(value[:min(len(value), redact.Context)])
			learnt = append(learnt, secret{strings.Clone(Abridge(name)), value, redact.Ordinary(value)})
		}
	}
	if len(learnt) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k := &s.known
	older := slices.DeleteFunc(slices.Clone(k.variables), func(v secret) bool { return slices.Contains(learnt, v) })
	anyNew := len(older)+len(learnt) > len(k.variables)
	k.variables = slices.Concat(older[max(0, len(older)+len(learnt)-maxSecrets):], learnt)
	if anyNew {
		k.all = k.own.With(k.values(func(v secret) bool { return !v.ordinary })...)
	}
}

func (s *Secrets) current() knownSecrets {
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

// Masks say what is masked in the texts of one request.
type Masks struct {
	*Secrets
	// The plan is masked by what was known when it was asked for, so that no later
	// call can change what a person is shown.
	atRequest knownSecrets
	mentions  string // the request's text, and the names of its variables

	mu     sync.Mutex
	hidden []string
}

// For learns the secrets of a request, and returns its masks. They keep at most
// limit bytes of it.
func (s *Secrets) For(text string, env map[string]string, limit int) *Masks {
	s.Learn(env)
	mentions := strings.Join(append(slices.Collect(maps.Keys(env)), text), " ")
	return &Masks{Secrets: s, atRequest: s.current(), mentions: Clip(mentions, limit)}
}

// Weight is about the memory that the request's text takes, here and in its record.
func (m *Masks) Weight() int { return 2 * len(m.mentions) }

// HasValues reports whether the output is masked by values of the caller's, or
// will be once the request has set them.
func (m *Masks) HasValues() bool { return len(m.current().variables) > 0 || m.SetsSecret() }

// SetsSecret reports whether the request assigns to a variable with a secret's
// name, whose value is learnt only from the shell, after the run.
func (m *Masks) SetsSecret() bool {
	words := strings.FieldsFunc(m.mentions, func(r rune) bool { return r != '_' && r != '=' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		name, _, assigns := strings.Cut(word, "=")
		return assigns && redact.SecretName(name)
	})
}

// Plan masks what an approver is shown.
func (m *Masks) Plan() redact.Masker { return m.atRequest.all }

// Place masks the name of a host or directory, which no value of the caller's
// choosing may hide.
func (m *Masks) Place() redact.Masker { return m.atRequest.own }

// Reply masks output for the caller.
func (m *Masks) Reply() redact.Masker {
	k := m.current()
	return k.all.With(k.values(func(v secret) bool { return v.ordinary && strings.Contains(m.mentions, v.name) })...)
}

// Record masks output for receipts and events: also what [Masks.Hide] was given.
func (m *Masks) Record() redact.Masker {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.Reply().With(m.hidden...)
}

// Hide keeps a password, or text that was typed unseen, out of the record.
func (m *Masks) Hide(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hidden = append(m.hidden, text)
}

// CheckShown refuses what a person is to approve if a value of the caller's
// choosing would obscure it. The value cannot be shown, since the question goes
// through the ledger.
func (m *Masks) CheckShown(texts ...string) error {
	k := m.atRequest
	for _, v := range k.variables {
		if !v.ordinary && slices.ContainsFunc(texts, func(text string) bool { return k.own.Obscures(text, v.value) }) {
			return reason.PolicyDenied.Errorf("it spells out the value of %s, which would be hidden from the person who must approve it: "+
				`leave that out, or use a command that gets it in env and says "$%[1]s"`, v.name)
		}
	}
	return nil
}
