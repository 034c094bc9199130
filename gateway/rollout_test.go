package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/targettest"
)

// rolloutWorld is the hosts h0 to h4 of the group all, each with a directory of its own, and one that is down.
func rolloutWorld(t *testing.T, change func(*gateway.Options)) *world {
	return sshWorld(t, func(u *targettest.User) *targettest.Server { return u.OpenSSH(t, "box") }, func(w *world, o *gateway.Options) {
		for i := range 5 {
			name := fmt.Sprint("h", i)
			targettest.AppendFile(t, w.server.Home+"/"+name+"/name", name+"\n")
			o.Hosts = append(o.Hosts, inventory.Host{Name: name, Address: "127.0.0.1", Port: w.server.Port, Groups: []string{"all"}, Workspace: "~/" + name})
		}
		o.Hosts = append(o.Hosts, inventory.Host{Name: "down", Address: "127.0.0.1", Port: targettest.FreePort(t)})
		if change != nil {
			change(o)
		}
	})
}

func inBatches(line string, size, maxFailures int, hosts ...string) gateway.Request {
	request := across(line, hosts...)
	request.Rollout = gateway.Rollout{BatchSize: &size, MaxFailures: maxFailures}
	return request
}

// ended checks the status in each host's result and receipt.
func (w *world) ended(r gateway.Result, want string) {
	w.Helper()
	var got []string
	for _, each := range r.Results {
		got = append(got, string(each.Status))
		if signed := w.receipt(each.ID); signed.Status != each.Status || signed.ParentID != r.ID {
			w.Errorf("%s has the receipt %s", each.Status, signed.JSON)
		}
	}
	if strings.Join(got, " ") != want {
		w.Errorf("want %s, got %+v", want, r)
	}
}

func TestARolloutStopsAfterTooManyFailures(t *testing.T) {
	w := rolloutWorld(t, nil)
	w.write("h2/broken", "")
	const line = `python3 -c 'open("../order", "a").write(open("name").read())'; test ! -e broken`
	w.ended(w.submit(inBatches(line, 2, 0, "@all"), patient), "succeeded succeeded failed succeeded skipped")
	w.write("order", "")
	r := w.submit(inBatches(line, 1, 1, "h3", "down", "h1", "h2", "h0"), patient)
	w.ended(r, "succeeded error succeeded failed skipped")
	w.refused(r.Results[4], reason.Skipped, "max_failures")
	if order := w.content("order"); order != "h3\nh1\nh2\n" || r.Status != receipt.Failed {
		t.Errorf("they ran as %q, and the call is %s", order, r.Status)
	}
	w.refused(w.submit(inBatches("true", 0, 0, "@all"), patient), reason.InvalidRequest, "batch_size")
	w.refused(w.submit(inBatches("true", 1, 0), patient), reason.InvalidRequest, "batch_size")
	w.refused(w.submit(inBatches("true", 1, -1, "@all"), patient), reason.InvalidRequest, "max_failures")
}

func TestOneApprovalCoversARollout(t *testing.T) {
	const lifetime = 3 * time.Second
	w := rolloutWorld(t, func(o *gateway.Options) {
		o.Mode, o.Limits.Approval, o.Limits.SessionIdle = policy.Confirm, lifetime, lifetime
	})
	request := inBatches("touch made; until [ -e go ]; do sleep 0.05; done", 2, 0, "@all")
	w.ended(w.submit(request, answering(false, nil)), "denied denied denied denied denied")

	w.ended(w.submit(inBatches("touch made", 1, 0, "down", "h0"), hasty), "error skipped")

	r := w.want(w.submit(request, hasty), receipt.AwaitingApproval)
	shown, err := w.Ledger.Request(r.ID)
	must(t, err)
	w.contains(shown.Describe(), "3 batches", "h4, in batch 3")
	r = w.want(w.approve(r, hasty), receipt.Running)
	time.Sleep(lifetime + time.Second) // for the approval and the idle sessions to be too old
	w.contains(w.want(w.execute(r.ID, hasty), receipt.Running).Notice, "batch 1 of 3")
	w.absent("h2/made")
	for i := range 5 {
		w.write(fmt.Sprint("h", i, "/go"), "")
	}
	w.ended(w.execute(r.ID, patient), "succeeded succeeded succeeded succeeded succeeded")
}

func TestWhatHasNotStartedIsSkipped(t *testing.T) {
	w := rolloutWorld(t, nil)
	start := func() gateway.Result {
		r := w.submit(inBatches("touch made; echo ready; until [ -e go ]; do sleep 0.05; done", 1, 9, "h0", "h1", "h2"), hasty)
		w.readUntil(r.Results[0], "ready")
		return r
	}
	w.ended(w.control(start(), gateway.Cancel), "cancelled skipped skipped")

	r := start()
	must(t, w.Restart(t))
	w.write("h0/go", "")
	w.refused(w.execute(r.ID, patient), reason.HostsFailed, "skipped on 2, succeeded on 1")
	w.refused(w.execute(r.Results[2].ID, patient), reason.Skipped)
	w.absent("h1/made", "h2/made")

	must(t, w.Restart(t))
	w.ended(w.execute(r.ID, patient), "skipped skipped succeeded")
	w.refused(w.Gateway.Execute(t.Context(), gateway.Caller{Name: "other"}, r.ID, hasty), reason.NotFound)
}
