package ui

import (
	"strings"
	"time"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/receipt/ledger"
)

// ShowWaiting lists the plans that wait for a person.
func ShowWaiting(out *Stream, waiting []approvals.Plan) {
	if len(waiting) == 0 {
		out.Printf("Nothing waits for approval.\n")
		return
	}
	var rows [][]string
	for _, request := range waiting {
		rows = append(rows, []string{request.ID, request.Caller, where(request.Hosts()), request.Risk, timeLeft(request.ExpiresAt), request.Command})
	}
	out.Table("ID CALLER HOST RISK LAPSES COMMAND", rows)
}

// ShowGrants lists the grants that hold.
func ShowGrants(out *Stream, grants []ledger.Grant) {
	if len(grants) == 0 {
		out.Printf("No grant holds.\n")
		return
	}
	var rows [][]string
	for _, g := range grants {
		rows = append(rows, []string{g.ID, g.Caller, where(g.Hosts()), g.By.Who, timeLeft(g.ExpiresAt), g.Scope, g.Covers})
	}
	out.Table("ID CALLER HOST GIVER LAPSES SCOPE COVERS", rows)
}

func where(hosts []string) string {
	if len(hosts) == 1 {
		return hosts[0]
	}
	return Count(len(hosts), "host")
}

func timeLeft(end time.Time) string { return time.Until(end).Round(time.Second).String() }

// ShowTargets lists the targets and their modes.
func ShowTargets(out *Stream, list []gateway.TargetInfo) {
	var rows [][]string
	for _, t := range list {
		network := "off"
		if t.AllowNetwork {
			network = "on"
		}
		rows = append(rows, []string{t.Name, t.Address, t.User, string(t.Mode), network, strings.Join(t.Groups, ","), t.Workspace})
	}
	out.Table("NAME ADDRESS USER MODE NETWORK GROUPS WORKSPACE", rows)
}
