package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"termgate/gateway"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/inventory"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/targettest"
)

// startShop starts one of the guide's hosts, whose nginx has a typo in its root, and
// returns its address. The hosts share a loopback, so each one's curl is led to its own port.
func startShop(t *testing.T, user *targettest.User, alias string) string {
	port := targettest.FreePort(t)
	server := user.OpenSSHWithAccount(t, alias, targettest.Account{
		Password: "open sesame", Sudoers: "Defaults secure_path=/usr/sbin:/usr/bin\ndeploy ALL=(ALL) ALL",
		Setup: fmt.Sprintf(`for dir in /etc/nginx /var/log/nginx /var/lib/nginx /srv; do mount -t tmpfs -o mode=755 none $dir; done
chmod 700 /var/log/nginx; mkdir -p /srv/shop/public; echo shop >/srv/shop/public/index.html; chmod -R a+rX /srv/shop
echo 'connect-to = 127.0.0.1:8080:127.0.0.1:%[1]d' >.curlrc
echo "user sshd root; pid $PWD/nginx.pid; error_log /var/log/nginx/error.log; events {}
http { access_log off; server { listen 127.0.0.1:%[1]d;
root /srv/shop/pubic; } }" >/etc/nginx/nginx.conf; chmod 600 /etc/nginx/nginx.conf
%[2]s`, port, targettest.Need(t, "nginx")),
	})
	t.Cleanup(func() {
		text, _ := os.ReadFile(server.Home + "/nginx.pid")
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		must(t, err)
		must(t, syscall.Kill(pid, syscall.SIGTERM))
	})
	return fmt.Sprint("http://127.0.0.1:", port)
}

func TestTheGuide(t *testing.T) {
	t.Parallel()
	targettest.Need(t, "curl")
	user := targettest.NewUser(t)
	shops := []string{startShop(t, user, "web-1"), startShop(t, user, "web-2")}
	wantStatus := func(want int) {
		for _, shop := range shops {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, shop, nil)
			must(t, err)
			request.Close = true
			response, err := http.DefaultClient.Do(request)
			must(t, err)
			if response.Body.Close(); response.StatusCode != want {
				t.Fatalf("%s answers %s", shop, response.Status)
			}
		}
	}
	f := gatewaytest.NewAt(t, user.Home, func(o *gateway.Options) {
		o.Hosts = []inventory.Host{{Name: "web-*", Groups: []string{"web"}, Mode: policy.Confirm, SudoPasswordCommand: "echo open sesame", SudoReads: true}}
	})
	r := &rig{t, f, New(Options{Gateway: f.Gateway, Version: "test", RequestBytes: 1 << 20, Log: slog.New(slog.DiscardHandler)})}
	var approvals atomic.Int32
	client := r.connect(link{"stdio", "2025-11-25"}, &sdk.ClientOptions{ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		approvals.Add(1)
		return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}, nil
	}})

	wantStatus(http.StatusNotFound)
	guide, err := os.ReadFile("../../docs/guide.md")
	must(t, err)
	shows := []string{"pubic/index.html", "root /srv/shop/pubic", "succeeded", "shop\n"}
	for i, block := range regexp.MustCompile("(?s)```json\n(.*?)```").FindAllSubmatch(guide, -1) {
		var step sdk.CallToolParams
		must(t, json.Unmarshal(block[1], &step))
		result, err := client.CallTool(t.Context(), &step)
		must(t, err)
		if got := r.decode(encode(result)); got.Status != receipt.Succeeded || !strings.Contains(got.Text, shows[i]) {
			t.Fatalf("%s: %s", block[1], got.Text)
		}
	}
	if wantStatus(http.StatusOK); approvals.Load() != 2 {
		t.Errorf("it took %d approvals", approvals.Load())
	}
}
