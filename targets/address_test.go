package targets

import (
	"strings"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for _, test := range []struct {
		host, username string
		want           Address
	}{
		{"Web.One", "", Address{Host: "Web.One"}},
		{" web_1\r\n", " deploy ", Address{Host: "web_1", User: "deploy"}},
		{"deploy@web:2222", "deploy", Address{Host: "web", Port: 2222, User: "deploy"}},
		{"ssh://ann@corp.example@10.0.0.1", "", Address{Host: "10.0.0.1", User: "ann@corp.example"}},
		{"web", `CORP\ann`, Address{Host: "web", User: `CORP\ann`}},
		{"::1", "", Address{Host: "::1"}},
		{"[2001:db8::22]", "", Address{Host: "2001:db8::22"}},
		{"root@[fe80::1%eth0]:22", "", Address{Host: "fe80::1%eth0", Port: 22, User: "root"}},
	} {
		got, err := ParseAddress(test.host, test.username)
		if got != test.want || err != nil {
			t.Errorf("ParseAddress(%q, %q) = %#v, %v", test.host, test.username, got, err)
		}
		if again, err := ParseAddress(got.String(), ""); again != got {
			t.Errorf("%q reads back as %#v, %v", got, again, err)
		}
	}
}

func TestParseAddressRefuses(t *testing.T) {
	for _, test := range []struct{ host, username, reason string }{
		{"", "", "not a host name"},
		{"-oProxyCommand=true", "", "not a host name"},
		{"a b", "", "not a host name"},
		{"a\nb", "", "not a host name"},
		{"$(true)", "", "not a host name"},
		{"web*", "", "not a host name"},
		{"fe80::1%`true`", "", "not a host name"},
		{strings.Repeat("a", 254), "", "not a host name"},
		{"web:", "", "port"},
		{"web:0", "", "port"},
		{"web:65536", "", "port"},
		{"@web", "", "not a user name"},
		{"web", "-l", "not a user name"},
		{"web", "a;b", "not a user name"},
		{"web", `a\`, "not a user name"},
		{"ann@web", "bob", "only one"},
		{"ann:hunter2@web", "", "passwords"},
	} {
		_, err := ParseAddress(test.host, test.username)
		if err == nil || !strings.Contains(err.Error(), test.reason) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseAddress(%q, %q): %v, want %q", test.host, test.username, err, test.reason)
		}
	}
}
