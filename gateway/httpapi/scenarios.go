package httpapi

import (
	"net/http"

	"termgate/gateway"
)

// A scenario is a command that shows one side of the gateway. It has no outcome
// of its own: the console plans and runs it like any other command.
type scenario struct {
	ID          string `json:"id"`
	Title       string `json:"title"`
	Description string `json:"description"`
	Command     string `json:"command"`
}

// scenarios need no key, and do no harm even in a mode that lets all of them run.
var scenarios = []scenario{
	{"read", "Look around", "A pipeline of reads is allowed in every mode, and ends in a signed receipt.",
		"pwd && ls -la | head -n 20"},
	{"streams", "Output, errors and exit status", "The two streams stay apart, and a failure is an outcome like any other.",
		"echo 'this is output'; ls no-such-file"},
	{"live", "Watch, pause and cancel", "A line a second, for long enough to try the controls.",
		"for n in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do echo \"tick $n\"; sleep 1; done"},
	{"write", "A change to the workspace", "Denied in inspect mode, put to a person in confirm mode, allowed in trusted mode.",
		"mkdir termgate-demo && rmdir termgate-demo"},
	{"data", "Words that are only data", "The command is parsed and not searched, so a scary word in quotes is still a read.",
		"echo 'sudo reboot is only text here'"},
	{"masking", "A secret in the output", "A made-up password is masked before it reaches a reply, an event or a receipt.",
		"printf '%s=%s\\n' DB_PASSWORD \"$(date +%s)-made-up\""},
}

func (s *Server) listScenarios(w http.ResponseWriter, _ *http.Request, _ gateway.Caller) error {
	return replyList(w, "scenarios", scenarios)
}
