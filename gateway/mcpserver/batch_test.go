package mcpserver

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"termgate/policy"
	"termgate/receipt"
)

const (
	notification = `{"jsonrpc": "2.0", "method": "notifications/initialized"}`
)

func batchOf(members ...string) string { return " [" + strings.Join(members, ", ") + "]" }

func TestBatches(t *testing.T) {
	overEachLink(t, []link{{"stdio", batchVersion}, {"mcp", batchVersion}}, policy.Trusted, func(r *rig, l link) {
		overHTTP, w := r.httpClient(l.version), r.wire()
		w.send(initialize(l.version))
		w.expect("result")
		exchange := func(batch string) string {
			if l.transport == "mcp" {
				return overHTTP.post(r.Context(), batch).Body.String()
			}
			w.send(batch)
			return w.expect()
		}
		for _, c := range []struct{ batch, want string }{
			{
				batchOf(toolCall(1, "sleep 0.1; A=first", ""), notification, "7", toolCall(2, "echo $A", ""), ping, initialize(l.version), batchOf(ping)),
				`^\[.*"id":1.*succeeded.*"id":null.*-32600.*"id":2.*"stdout":"first\\n".*"id":"p".*"id":0.*alone.*"id":null.*\]`,
			},
			{batchOf(toolCall(3, "sleep 300", ""), cancellation(3), ping), `^\[{"jsonrpc":"2.0","id":"p","result":{}}\]`},
			{batchOf(), `^{.*-32600`},
			{batchOf(toolCall(4, "touch made", "") + strings.Repeat(", "+ping, maxBatch)), `^{.*1 to 64`},
			{"[" + toolCall(5, "touch made", "") + ", {", `^{.*-32700`},
		} {
			if got := exchange(c.batch); !regexp.MustCompile(c.want).MatchString(got) || r.exists("made") {
				r.Errorf("%.200s: got %s", c.batch, got)
			}
		}
		r.awaitReceipt(receipt.Cancelled)
	})
}

func TestTheStatusOfABatchOverHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	for c, want := range map[httpClient]int{
		r.httpClient(batchVersion):  http.StatusAccepted,
		r.httpClient("2025-06-18"):  http.StatusBadRequest,
		r.httpClient(modernVersion): http.StatusBadRequest,
		{r, batchVersion, "ended"}:  http.StatusNotFound,
	} {
		got := c.post(t.Context(), batchOf(notification))
		if got.Code != want || want == http.StatusBadRequest && !strings.Contains(got.Body.String(), "batches") {
			t.Errorf("%s: got %d %s", c.version, got.Code, got.Body)
		}
	}
}
