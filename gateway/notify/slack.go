package notify

import (
	"fmt"
	"strings"

	"termgate/receipt/redact"
)

// maxSlackText is the most characters that Slack takes in a text object.
const maxSlackText = 3000

// A slackMessage is the body of an incoming webhook. Slack finds mentions and
// links in Text and in mrkdwn, so what an agent chose goes only in plain_text.
type slackMessage struct {
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji *bool  `json:"emoji,omitempty"`
}

var escapeSlack = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func forSlack(m Message) slackMessage {
	headline, detail := "A plan waits for approval", "Risk: "+m.Risk
	switch {
	case m.kind == Decision && *m.Approved:
		headline, detail = "A plan was approved", "By: "+m.Who
	case m.kind == Decision:
		headline, detail = "A plan was denied", "By: "+m.Who
	case m.kind == Failure && m.ExitCode != nil:
		headline, detail = "A change has failed", fmt.Sprintf("Status: %s, exit code %d", m.Status, *m.ExitCode)
	case m.kind == Failure:
		headline, detail = "A change has failed", "Status: "+string(m.Status)
	}
	who := m.Caller
	if m.Owner != "" && m.Owner != who {
		who += " (" + m.Owner + ")"
	}
	body := slackMessage{Text: "termgate: " + headline}
	body.addPlain(fmt.Sprintf("%s\nCaller: %s\n%s\nOn: %s", headline, who, detail, strings.Join(m.Hosts, ", ")))
	body.addQuoted("Command:", m.Command)
	body.addQuoted("Intent, in the agent's own words:", m.Intent)
	body.addQuoted("Reason:", m.Reason)
	body.Blocks = append(body.Blocks, slackBlock{"section", slackText{Type: "mrkdwn", Text: "<" + escapeSlack.Replace(m.URL) + "|Open the console>"}})
	return body
}

// addQuoted puts each line of text behind a bar, so that none can pose as ours.
func (body *slackMessage) addQuoted(label, text string) {
	if text != "" {
		body.addPlain(label + strings.ReplaceAll("\n"+text, "\n", "\n| "))
	}
}

func (body *slackMessage) addPlain(text string) {
	var fitted strings.Builder
	for _, r := range redact.Visible(text) {
		escaped := escapeSlack.Replace(string(r))
		if fitted.Len()+len(escaped) >= maxSlackText {
			fitted.WriteString("…")
			break
		}
		fitted.WriteString(escaped)
	}
	body.Blocks = append(body.Blocks, slackBlock{"section", slackText{"plain_text", fitted.String(), new(false)}})
}
