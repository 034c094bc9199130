package main

import (
	"fmt"
	"strings"
	"time"

	"termgate/receipt"
)

// showReceipt sets apart what ran, what came of it, who allowed it and who
// vouches for it.
func showReceipt(out *stream, r receipt.Signed) {
	heading := func(title string) { out.styledf(bold, "\n%s\n", title) }
	out.styledf(bold, "Receipt %s\n", oneLine(r.ID))
	if r.SharingRedacted {
		out.field("Redacted", "for sharing; command, names and output were removed")
	}
	out.field("Action", r.Action)
	out.field("Caller", r.Caller)
	out.field("Host", r.Host)
	out.field("User", r.User)
	out.field("Session", r.Session)
	out.field("Directory", r.Cwd)
	out.field("Variables", strings.Join(r.EnvNames, ", "))
	if r.Command != "" {
		heading("Command")
		out.quote(r.Command)
	}

	for _, s := range []struct {
		title, text string
		size        int64
	}{{"Output", r.Stdout, r.StdoutBytes}, {"Error output", r.Stderr, r.StderrBytes}} {
		if s.text != "" {
			heading(fmt.Sprintf("%s (%s)", s.title, count(s.size, "byte")))
			out.quote(s.text)
		}
	}

	heading("Outcome")
	out.field("Status", string(r.Status))
	out.field("Exit code", codeText(r.ExitCode))
	out.field("Signal", r.Signal)
	out.field("Reason", r.Reason)
	out.field("Started", timeText(r.StartedAt))
	out.field("Took", (time.Duration(r.DurationMS) * time.Millisecond).String())
	out.field("Content", r.ContentSHA256)
	if r.OutputTruncated {
		out.field("Output", "only excerpts are kept; sizes and hashes are of the whole")
	}

	heading("Permission")
	out.field("Mode", r.Mode)
	out.field("Decision", r.Decision)
	out.field("Effects", strings.Join(r.Effects, ", "))
	out.field("Risk", r.Risk)
	if a := r.Approval; a != nil {
		out.field("Decided by", strings.TrimSpace(fmt.Sprintf("%s through %s, %s", a.Who, a.How, timeText(a.When))))
	}
	out.field("Confinement", r.Confinement)

	heading("Signature")
	out.field("Valid", "signed with key "+r.Signature.KeyID)
	if r.Seq > 0 {
		out.field("Chain", fmt.Sprintf("number %d", r.Seq))
	}
}

func timeText(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
