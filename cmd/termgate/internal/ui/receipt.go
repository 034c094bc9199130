package ui

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"termgate/receipt"
)

// ShowReceipt sets apart what ran, what came of it, who allowed it and who
// signed it.
func ShowReceipt(out *Stream, r receipt.Signed) {
	heading := func(title string) { out.Styledf(Bold, "\n%s\n", title) }
	out.Styledf(Bold, "Receipt %s\n", OneLine(r.ID))
	if r.SharingRedacted {
		out.Field("Redacted", "for sharing; command, names and output were removed")
	}
	out.Field("Action", r.Action)
	out.Field("Caller", r.Caller)
	out.Field("Its intent", r.Intent)
	out.Field("Part of", r.ParentID)
	out.Field("Gateway", r.Gateway)
	out.Field("Host", r.Host)
	out.Field("User", r.User)
	out.Field("Session", r.Session)
	out.Field("Directory", r.Cwd)
	out.Field("Variables", strings.Join(r.EnvNames, ", "))
	for _, part := range [][2]string{{"Command", r.Command}, {"Input", r.Stdin}, {"Changes", r.Diff}} {
		if title, text := part[0], part[1]; text != "" {
			heading(title)
			out.Quote(text)
		}
	}

	for _, s := range []struct {
		title, text string
		size        int64
	}{{"Output", r.Stdout, r.StdoutBytes}, {"Error output", r.Stderr, r.StderrBytes}} {
		if s.text != "" {
			heading(fmt.Sprintf("%s (%s)", s.title, Count(s.size, "byte")))
			out.Quote(s.text)
		}
	}

	heading("Outcome")
	out.Field("Status", string(r.Status))
	out.Field("Exit code", codeText(r.ExitCode))
	out.Field("Signal", r.Signal)
	out.Field("Reason", r.Reason)
	out.Field("Code", r.ReasonCode)
	out.Field("Started", timeText(r.StartedAt))
	out.Field("Took", (time.Duration(r.DurationMS) * time.Millisecond).String())
	out.Field("Content", r.ContentSHA256)
	if r.StdoutKeptSHA256 != "" || r.StderrKeptSHA256 != "" {
		out.Field("Output", "these are excerpts; `termgate receipt output` has more, for a time")
	} else if r.OutputTruncated {
		out.Field("Output", "only excerpts are kept; sizes and hashes are of the whole")
	}

	heading("Permission")
	out.Field("Mode", r.Mode)
	out.Field("Decision", r.Decision)
	out.Field("Effects", strings.Join(r.Effects, ", "))
	out.Field("Risk", r.Risk)
	if a := r.Approval; a != nil {
		out.Field("Decided by", strings.TrimSpace(fmt.Sprintf("%s through %s, %s", a.Who, a.How, timeText(a.When))))
		out.Field("Grant", a.Grant)
	}
	out.Field("Confinement", r.Confinement)

	heading("Signature")
	out.Field("Valid", "signed with key "+r.Signature.KeyID)
	if r.Seq > 0 {
		out.Field("Chain", fmt.Sprintf("number %d", r.Seq))
	}
}

func timeText(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// ShowReceipts lists receipts, one on each line.
func ShowReceipts(out *Stream, found []receipt.Signed) {
	if len(found) == 0 {
		out.Printf("No receipts.\n")
		return
	}
	var rows [][]string
	for _, r := range found {
		rows = append(rows, []string{r.ID, r.StartedAt.Local().Format(time.DateTime), r.Caller, r.Host, string(r.Status), codeText(r.ExitCode), r.Command})
	}
	out.Table("ID STARTED CALLER HOST STATUS EXIT COMMAND", rows)
}

func codeText(code *int) string {
	if code == nil {
		return ""
	}
	return strconv.Itoa(*code)
}
