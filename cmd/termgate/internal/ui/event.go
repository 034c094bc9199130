package ui

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"termgate/gateway"
)

// ShowEvent prints an event of a running server.
func ShowEvent(out *Stream, e gateway.Event) {
	if e.Type == gateway.EventScreen {
		return // its rows come as output once they are final
	}
	if e.Type == gateway.EventGap {
		out.Styledf(Dim, "%s another gateway was out of reach, and events may be missing\n", e.Time.Local().Format(time.TimeOnly))
		return
	}
	prefix := strings.Join([]string{e.Time.Local().Format(time.TimeOnly), e.ID, OneLine(e.Caller), OneLine(e.Host)}, " ")
	if e.Type == gateway.EventOutput {
		if e.Skipped > 0 {
			out.Styledf(Dim, "%s %s skipped\n", prefix, Count(e.Skipped, "byte"))
		}
		for line := range strings.Lines(e.Text) {
			out.Styledf(Dim, "%s %s │ ", prefix, e.Stream)
			out.Printf("%s\n", strings.TrimSuffix(line, "\n"))
		}
		return
	}
	word, detail := cmp.Or(string(e.Status), e.Decision), e.Command
	if e.Type == gateway.EventLink {
		word, detail = e.Link, e.Reason
	}
	if e.Type == gateway.EventFinish {
		detail = e.Reason
		if e.ExitCode != nil && detail == "" {
			detail = "exit code " + strconv.Itoa(*e.ExitCode)
		}
	}
	out.Styledf(Dim, "%s %s ", prefix, e.Type)
	out.Styledf(StatusStyle(word), "%s", word)
	out.Printf(" %s\n", OneLine(detail))
}
