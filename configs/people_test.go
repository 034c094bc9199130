package configs

import (
	"strings"
	"testing"
)

func TestPeople(t *testing.T) {
	const (
		oidc  = "oidc: {issuer: 'https://id.example.com', client_id: console, audience: api}\n"
		hosts = "hosts: [{name: web-1, groups: [web]}, {name: 'db-*', peer_approval: true}]\n"
	)
	tokens := strings.NewReplacer("T1", "token_sha256: "+strings.Repeat("a", 64), "T2", "token_sha256: "+strings.Repeat("B", 64))
	paths := scratch(t)
	for text, want := range map[string]string{
		"operators: [{name: a, T1, role: Viewer}]\nclients: [{name: b, T2, owner: A}]":                      "",
		hosts + "operators: [{name: a, T1, hosts: [db-1]}]":                                                 "",
		oidc + hosts + "operators: [{name: a, group: sre}]\nclients: [{name: b, T2, owner: d@example.com}]": "",

		"operators: [{name: a, T1, role: admin}]":                                       `"admin" is not one of operator, viewer`,
		"operators: [{name: a, T1, hosts: ['@web']}]":                                   "group @web",
		"operators: [{name: a, T1}]\nclients: [{name: b, T1}]":                          "a and b have the same token",
		"operators: [{name: a, T1}]\nclients: [{name: A, T2}]":                          "listed twice",
		"clients: [{name: b, T2, owner: alcie}]":                                        `"alcie" is not among the operators`,
		"operators: [{name: a, group: sre}]":                                            "oidc names none",
		hosts:                                                                           "no one could approve on db-*",
		hosts + "operators: [{name: a, T1, role: viewer}]":                              "no one could approve",
		hosts + "operators: [{name: a, T1, hosts: ['@web', local]}]":                    "no one could approve",
		hosts + "operators: [{name: a, T1}]\nclients: [{name: b, T2, owner: a}]":        "owns every client",
		oidc + hosts + "operators: [{name: a, T1}]":                                     "email: missing",
		oidc + "operators: [{name: a, T1, group: sre}]":                                 "remove one",
		oidc + "clients: [{name: d@example.com, T1}]":                                   "without @",
		oidc + "operators: [{name: a, group: x}]\nclients: [{name: b, T2, owner: a}]":   "is a group",
		strings.Replace(oidc, "https", "http", 1):                                       "not an https address",
		strings.Replace(oidc, "api", "console", 1):                                      "must differ",
		"notify: [{url: 'http://[::1]/x', format: Slack, events: 'Decision, failure'}]": "",
		"notify: [{url: 'http://hooks.example.com/x'}]":                                 "not an https address",
		"notify: [{url: 'https://hooks.example.com', events: [done]}]":                  `"done" is not one of`,
		"notify: [{url: 'https://hooks.example.com', secret: 'my secret'}]":             "base64",
		"oidc: {client_id: console}":                                                    "issuer: missing",
	} {
		write(t, paths.File, tokens.Replace(text))
		if want == "" {
			load(t, paths)
		} else {
			_, err := Load(paths, nil)
			wantError(t, err, want)
		}
	}
}
