package redact

import "bytes"

// tokenForm is a kind of token that its issuer marks with a prefix.
type tokenForm struct {
	prefix   string
	body     class
	shortest int
	// plausible, if set, tells a token from a name that starts the same way.
	plausible func(body []byte) bool
}

var tokenForms = [...]tokenForm{
	{"ghp_", alnum, 20, nil}, // GitHub
	{"gho_", alnum, 20, nil},
	{"ghu_", alnum, 20, nil},
	{"ghs_", alnum, 20, nil},
	{"ghr_", alnum, 20, nil},
	{"github_pat_", identifier, 30, nil},
	{"glpat-", urlSafe | dot, 20, nil}, // GitLab
	{"glrt-", urlSafe | dot, 20, nil},
	{"gldt-", urlSafe | dot, 20, nil},
	{"AKIA", upper | digit, 16, isAWSKey},
	{"ASIA", upper | digit, 16, isAWSKey},
	{"AIza", urlSafe, 35, nil}, // Google
	{"ya29.", urlSafe | dot, 30, nil},
	{"GOCSPX-", urlSafe, 20, nil},
	{"xoxb-", urlSafe, 15, nil}, // Slack
	{"xoxp-", urlSafe, 15, nil},
	{"xoxa-", urlSafe, 15, nil},
	{"xoxr-", urlSafe, 15, nil},
	{"xoxs-", urlSafe, 15, nil},
	{"xapp-", urlSafe, 20, hasLongWord},
	{"hooks.slack.com/services/", base64Text, 30, nil},
	{"sk-", urlSafe, 20, hasLongWord}, // OpenAI, Anthropic, DeepSeek
	{"sk_live_", alnum, 16, nil},      // Stripe
	{"sk_test_", alnum, 16, nil},
	{"rk_live_", alnum, 16, nil},
	{"whsec_", base64Text, 24, nil},
	{"npm_", alnum, 36, nil},
	{"pypi-AgE", urlSafe, 40, nil},
	{"hf_", alnum, 30, nil},                // Hugging Face
	{"SG.", urlSafe | dot, 60, nil},        // SendGrid
	{"dop_v1_", alnum, 40, nil},            // DigitalOcean
	{"dckr_pat_", urlSafe, 20, nil},        // Docker Hub
	{"shpat_", alnum, 32, nil},             // Shopify
	{"glsa_", identifier, 32, nil},         // Grafana
	{"hvs.", urlSafe, 24, hasLongWord},     // Vault
	{"tskey-", urlSafe, 20, hasLongWord},   // Tailscale
	{"AGE-SECRET-KEY-1", alnum, 40, nil},   // age
	{"eyJ", urlSafe | dot, 30, isWebToken}, // {" in base64
	{"Bearer ", urlSafe | dot | plusSlash | equals, 20, digit.any},
}

func isAWSKey(body []byte) bool { return len(body) == 16 }

func isWebToken(body []byte) bool { return bytes.Count(body, []byte(".")) >= 2 }

// hasLongWord tells random text from words with dashes between them.
func hasLongWord(body []byte) bool {
	for i := 0; i < len(body); {
		end := alnum.skip(body, i)
		if end-i >= 20 || end-i >= 12 && !lower.all(body[i:end]) {
			return true
		}
		i = end + 1
	}
	return false
}

// tokenResume holds, for each form, where its last body ended. A prefix inside
// that body needs no second look, which keeps "sk-sk-sk-…" linear.
type tokenResume [len(tokenForms)]int

// token masks the token, if any, whose prefix ends at i.
func (s *scanner) token(i int, resume *tokenResume) {
	for n := range tokenForms {
		form := &tokenForms[n]
		start := i - len(form.prefix)
		if start < resume[n] || s.data[start] != form.prefix[0] || !hasPrefix(s.data[start:], form.prefix) || !startsWord(s.data, start) {
			continue
		}
		end := form.body.skip(s.data, i)
		resume[n] = end
		if form.prefix[len(form.prefix)-1] == ' ' {
			start = i // The prefix is a word of its own, and no part of the token.
		}
		if end == len(s.data) {
			s.hold(start)
		}
		end = dot.skipBack(s.data, end, i) // a full stop
		if end-i >= form.shortest && (form.plausible == nil || form.plausible(s.data[i:end])) {
			s.mask(start, end)
		}
	}
}

// startsWord reports whether a word starts at i, even if an escape, a percent
// code or a colour ends with a letter or digit just before it.
func startsWord(data []byte, i int) bool {
	if !alnum.has(at(data, i-1)) || isEscape(data, i-2) || at(data, i-3) == '%' {
		return true
	}
	return oneOf(data[i-1], "mK") && bytes.IndexByte(data[max(0, i-12):i], '\x1b') >= 0
}
