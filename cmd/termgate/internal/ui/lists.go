package ui

import (
	"strings"
	"time"

	"termgate/gateway"
	"termgate/receipt/ledger"
)

// ShowWaiting lists the plans that wait for a person.
func ShowWaiting(out *Stream, waiting []ledger.Request) {
	if len(waiting) == 0 {
		out.Printf("Nothing waits for approval.\n")
		return
	}
	var rows [][]string
	for _, request := range waiting {
		where := Count(len(request.Targets), "host")
		if len(request.Targets) == 1 {
			where = request.Targets[0].Host
		}
		left := time.Until(request.ExpiresAt).Round(time.Second).String()
		rows = append(rows, []string{request.ID, request.Caller, where, request.Risk, left, request.Command})
	}
	out.Table("ID CALLER HOST RISK LAPSES COMMAND", rows)
}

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
