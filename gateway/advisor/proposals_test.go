package advisor

import (
	"slices"
	"testing"
)

func TestProposals(t *testing.T) {
	for reply, want := range map[string][]string{
		"Try this.\nCMD: ls -l":                  {"ls -l"},
		"CMD: a\r\n\r\n  CMD:b  \r\nCMD: a":      {"a", "b"},
		"```sh\nCMD: ls\n```":                    {"ls"},
		"- CMD: `a`\n2. **CMD:** b\n`CMD: c`":    {"a", "b", "c"},
		"CMD: echo `date` `id`":                  {"echo `date` `id`"},
		"CMD: ls \\\n-l \\\r\n-a\r\nDone.":       {"ls -l -a"},
		"CMD: ls *":                              {"ls *"},
		"Do not use CMD: rm x\nCMD:\nCMD: ``\n":  nil,
		"> CMD: quoted from some file\ncmd: dir": nil,
	} {
		if got := proposals(reply); !slices.Equal(got, want) {
			t.Errorf("proposals(%q) = %q, want %q", reply, got, want)
		}
	}
}
