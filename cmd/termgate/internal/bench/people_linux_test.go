package bench

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"termgate/gateway"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/targets/targettest"
)

// approve says yes to a plan, with a grant of the scope if that is offered, and
// executes it.
func (m *machine) approve(c *client, id, scope string) gateway.Result {
	listed, err := m.termgate("approvals", "--json").Output()
	must(m.B, err)
	var waiting []ledger.Request
	must(m.B, json.Unmarshal(listed, &waiting))
	args := []string{"approve", id, "--yes"}
	if slices.Contains(waiting[0].Scopes(), scope) {
		args = append(args, "--for", "1h", "--scope", scope)
	}
	must(m.B, m.termgate(args...).Run())
	c.callTool("terminal_execute", fmt.Sprintf(`{"id":%q}`, id))
	return c.result()
}

type step struct {
	tool, arguments string
	fails           bool
}

func shell(line string) step {
	return step{tool: "execute_command", arguments: fmt.Sprintf(`{"command":%q}`, line)}
}

func failing(line string) step {
	s := shell(line)
	s.fails = true
	return s
}

func read(path string) step {
	return step{tool: "read_file", arguments: fmt.Sprintf(`{"path":%q}`, path)}
}

func write(path, content string) step {
	return step{tool: "write_file", arguments: fmt.Sprintf(`{"path":%q,"content":%q}`, path, content)}
}

func edit(path, old, content string) step {
	return step{tool: "write_file", arguments: fmt.Sprintf(`{"path":%q,"old_text":%q,"content":%q}`, path, old, content)}
}

var shop = map[string]string{
	"README.md":          "# shop\n\nPrices and carts.\n",
	".gitignore":         ".env\nbuild/\n__pycache__/\n",
	".env":               "VAT=20\n",
	"shop/__init__.py":   "",
	"shop/cart.py":       "def total(prices):\n    return sum(prices)  # TODO: discounts\n",
	"tests/__init__.py":  "",
	"tests/test_cart.py": "import unittest\nfrom shop.cart import total\n\nclass Total(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(total([1, 2]), 3)\n",
}

// codingSession adds a feature to shop. Two of its steps are no routine: reading
// a secret file, and discarding all changes.
var codingSession = []step{
	{tool: "list_directory", arguments: `{"depth":2}`}, read("README.md"), shell("git status --short"), shell("git log --oneline | head"),
	shell("grep -rn TODO ."), read("shop/cart.py"), read("tests/test_cart.py"), {tool: "search_files", arguments: `{"pattern":"total"}`},
	shell("python3 -m unittest"), shell("git checkout -b discounts"), read(".env"),

	write("tests/test_discount.py", "import unittest\nfrom shop.cart import total\n\nclass Discount(unittest.TestCase):\n    def test_tenth(self):\n        self.assertEqual(total([10, 10], 10), 18)\n"),
	failing("python3 -m unittest"), edit("shop/cart.py", "total(prices):", "total(prices, percent=0):"),
	edit("shop/cart.py", "sum(prices)  # TODO: discounts", "sum(prices) - percent"), failing("python3 -m unittest tests.test_discount"),
	shell(`python3 -c 'from shop.cart import total; print(total([10, 10], 10))'`),
	edit("shop/cart.py", "- percent", "* (100 - percent) / 100"), shell("python3 -m unittest 2>&1 | tail -3"),
	shell("git diff"), shell("git add -A"), shell("git commit -qm 'Add discounts'"),

	shell("sed -i 's/percent/rate/g' shop/cart.py"), shell("git diff --stat"), shell("git reset --hard"),
	shell("mkdir -p build docs"), write("docs/discounts.md", "A discount is a percentage.\n"), shell("echo 'See docs/.' >> README.md"),
	write("build.sh", "#!/bin/sh\npython3 -m compileall -q shop && tar czf build/shop.tgz shop\n"), shell("chmod +x build.sh"),
	shell("./build.sh"), shell("tar tzf build/shop.tgz"), shell("ls -l build"), shell("rm -rf build"),
	shell("python3 -m unittest"), shell("git status --short"), shell("git add -A"), shell("git commit -qm 'Document and package discounts'"),
	shell("git log --stat -2"), shell("git checkout -q -"),
}

// BenchmarkPeopleCodingSession counts the approvals that confirm mode takes, from
// a person who gives a grant of one scope wherever it is offered.
func BenchmarkPeopleCodingSession(b *testing.B) {
	for _, scope := range []string{"once", "command", "program", "routine"} {
		b.Run(scope, func(b *testing.B) {
			m := newMachine(b)
			targettest.AppendFile(m, filepath.Join(m.user.Home, ".gitconfig"), "[user]\nname = Agent\nemail = agent@example.com\n")
			approvals := 0
			for b.Loop() {
				approvals = m.code(scope)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(codingSession)), "steps")
			b.ReportMetric(float64(approvals), "approvals")
		})
	}
}

func (m *machine) code(scope string) (approvals int) {
	m.workspace = m.TempDir()
	for name, content := range shop {
		targettest.AppendFile(m, filepath.Join(m.workspace, name), content)
	}
	first := exec.Command("sh", "-c", "git init -q && git add -A && git commit -qm Start")
	first.Dir, first.Env = m.workspace, m.termgate().Env
	must(m.B, first.Run())
	c := m.client("APPROVAL_MODE=confirm", "PYTHONDONTWRITEBYTECODE=1")
	defer c.close()
	for _, s := range codingSession {
		c.callTool(s.tool, s.arguments)
		r := c.result()
		if r.Status == receipt.AwaitingApproval {
			approvals++
			r = m.approve(c, r.ID, scope)
		}
		if !r.Over() || r.IsError() || s.fails != (r.Status == receipt.Failed) {
			m.Fatalf("%s: %+v", s.arguments, r)
		}
	}
	return approvals
}

// BenchmarkPeopleGranted has the same command in trusted mode as its baseline.
func BenchmarkPeopleGranted(b *testing.B) {
	for _, scope := range []string{"command", "routine"} {
		b.Run(scope, func(b *testing.B) {
			const command = "echo x >> log"
			m := newMachine(b)
			granted, trusted := m.client("APPROVAL_MODE=confirm"), m.client()
			granted.begin(command, "")
			m.approve(granted, granted.result().ID, scope)
			trusted.run(command, "")
			compare(b, 1, func() { granted.run(command, "") }, func() { trusted.run(command, "") })
		})
	}
}

// BenchmarkPeopleReload times `termgate reload` with 1,000 sessions open.
func BenchmarkPeopleReload(b *testing.B) {
	const sessions = 1000
	m := newMachine(b)
	m.configure("rules:\n")
	c := m.client()
	for i := range sessions {
		c.begin("true", fmt.Sprintf(`,"session":"s%d"`, i))
	}
	for range sessions {
		c.succeeded()
	}
	var reloads timings
	for i := 0; b.Loop(); i++ {
		m.configure("- {action: deny, command: 'echo %d'}\n", i)
		reloads.add(func() { must(b, m.termgate("reload").Run()) })
		c.begin(fmt.Sprint("echo ", i), `,"session":"s0"`)
		if r := c.result(); r.Status != receipt.Denied {
			b.Fatalf("%+v", r)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(reloads.ms(0.5), "ms")
	b.ReportMetric(reloads.ms(1), "worst-ms")
}

// BenchmarkPeopleDeadWebhook times a change that fails, which is announced to an
// endpoint that never answers. Its baseline has no endpoint.
func BenchmarkPeopleDeadWebhook(b *testing.B) {
	m := newMachine(b)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	defer silent.Close()
	config := filepath.Join(b.TempDir(), "config.yaml")
	must(b, os.WriteFile(config, fmt.Appendf(nil, "notify: [{url: 'http://%s', events: [failure]}]", silent.Addr()), 0o600))
	fail := func(c *client) func() {
		return func() {
			c.begin("echo x >> log; false", "")
			if r := c.result(); r.Status != receipt.Failed {
				b.Fatalf("%+v", r)
			}
		}
	}
	compare(b, 1, fail(m.client("TERMGATE_CONFIG="+config)), fail(m.client()))
}
