package policy

import (
	"fmt"
	"slices"
)

// Mode says how much an agent may do without a person.
type Mode string

// The modes, strictest first. Any other value is treated as Inspect.
const (
	Inspect Mode = "inspect"
	Confirm Mode = "confirm"
	Trusted Mode = "trusted"
)

// Stricter returns the mode that permits less. An empty mode has no opinion.
func Stricter(a, b Mode) Mode {
	order := []Mode{Inspect, Confirm, Trusted, ""}
	if slices.Index(order, b) < slices.Index(order, a) {
		return b
	}
	return a
}

// Verdict is what may happen to a command. The zero value refuses it, and a
// smaller verdict is a stricter one.
type Verdict int

// The verdicts, strictest first.
const (
	Deny Verdict = iota
	Ask
	Allow
)

func (v Verdict) String() string {
	switch v {
	case Allow:
		return "allow"
	case Ask:
		return "ask"
	default:
		return "deny"
	}
}

// MarshalText writes the verdict as "deny", "ask" or "allow".
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (v *Verdict) UnmarshalText(text []byte) error {
	for _, known := range []Verdict{Deny, Ask, Allow} {
		if known.String() == string(text) {
			*v = known
			return nil
		}
	}
	return fmt.Errorf("%q is not allow, ask or deny", text)
}

// Effect is one kind of thing that a command does.
type Effect string

// The effects, mildest first.
const (
	Read        Effect = "read"
	Write       Effect = "write"
	Execute     Effect = "execute"
	Network     Effect = "network"
	Outside     Effect = "outside"
	Secret      Effect = "secret"
	Privileged  Effect = "privileged"
	Destructive Effect = "destructive"
	Forbidden   Effect = "forbidden"
)

// Decision is the policy's answer.
type Decision struct {
	Verdict Verdict
	// Effects lists what the command does, mildest first.
	Effects []Effect
	// Risk is "low", "medium" or "high".
	Risk string
	// Reason tells the agent the part at fault, its effect and the way out.
	Reason string
	// Reasons holds one sentence per finding, gravest first, for an approver.
	Reasons []string
	// ReadOnly reports that every effect is Read, whatever the rules say.
	ReadOnly bool
	// Inert reports that the line changes no variable, function, alias or
	// option of the shell that runs it. It may change the directory.
	Inert bool
	// Foreground reports that the line only reads, and waits for every process
	// that it starts.
	Foreground bool
	// Defines names the functions that the line defines.
	Defines []string
	// Env holds variables that the run must get for the verdict to hold. Only
	// ReadOnly lines have any.
	Env map[string]string
	// Line, if set, must run in place of the line that was judged. It is the same
	// with words added that make its searches leave secret files out, and Notice
	// tells the agent so.
	Line, Notice string
	// UsesSudo reports that the line names sudo.
	UsesSudo bool
	// OnlyReadsAndRules reports that the line is made wholly of proven reads and of
	// commands that a rule allows, so that nothing in it rests on the mode.
	OnlyReadsAndRules bool
	// AskedByRule reports that an ask rule matches, so that only a person can answer.
	AskedByRule bool
	// Routine reports that trusted mode would allow the same line or file access.
	// It is false for typed input.
	Routine bool
	// Programs holds a rule's pattern, such as "go test *", for each command that
	// makes a Routine line ask. It is nil if a shell or an interpreter does, or what
	// no rule covers, such as a redirection. See [Decision.Within].
	Programs []string
	// Interactive reports that the line may act on what is typed into it even
	// if it only reads, as a pager does on "!". See [JudgeInput].
	Interactive bool

	takesSQL bool
}
