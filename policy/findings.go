package policy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A finding is one effect of one part of a line.
type finding struct {
	effect Effect
	part   string // the words at fault
	what   string // what they do
	object string // to what, if anything
	hint   string // how to say the same as a read
	// rule, if set, is the operator's rule that gives the verdict.
	rule *Rule
	// allowedByRule reports that an allow rule matched the command.
	allowedByRule bool
	// preventedByEnv reports that Decision.Env prevents this, if the line gets it.
	preventedByEnv bool
	// unproven reports that the part is not known to change anything.
	unproven bool
}

// counts lets a caller tell what a stretch of the walk found, which the findings
// cannot, since repeated ones are dropped.
type counts struct {
	// changes counts all that is more than reading, and unruledChanges the part
	// of it that no rule allows.
	changes, unruledChanges int
	secrets                 int
}

func (c *counts) add(f finding) {
	switch {
	case f.rule != nil, f.effect == Network, f.effect == Outside:
	case f.effect == Secret:
		c.secrets++
	case f.allowedByRule, f.preventedByEnv:
		c.changes++
	default:
		c.changes++
		c.unruledChanges++
	}
}

// keptPerKind bounds the findings that are kept of those with one outcome.
const keptPerKind = 12

func (a *analysis) record(f finding) {
	if a.skipMildEffects && f.rule == nil && (f.effect == Write || f.effect == Execute) {
		return
	}
	if a.remote && f.effect != Destructive {
		return
	}
	f.part, f.allowedByRule = a.part, a.allowedByRule && f.rule == nil && f.effect != Forbidden
	a.counts.add(f)
	if a.facts.Mode == Confirm && f.verdict(a.facts) == Ask {
		a.notePattern()
	}
	alike := 0
	for _, old := range a.findings {
		if old == f {
			return
		}
		if old.effect == f.effect && old.allowedByRule == f.allowedByRule && old.preventedByEnv == f.preventedByEnv && old.rule == f.rule {
			alike++
		}
	}
	if alike < keptPerKind {
		a.findings = append(a.findings, f)
	}
}

// note records an effect of the current part.
func (a *analysis) note(effect Effect, what, object string) {
	a.record(finding{effect: effect, what: what, object: object})
}

// unproven records that the current part cannot be proved to be a read. If it runs
// in the session's own shell, it may have changed that too.
func (a *analysis) unproven(what, object, hint string) {
	a.markShellChanged()
	a.record(finding{effect: Execute, what: what, object: object, hint: hint, unproven: true})
}

// markShellChanged records a change to the variables or settings of the current shell.
func (a *analysis) markShellChanged() { a.changesShell = a.changesShell || !a.forked }

var effectOrder = []Effect{Read, Write, Execute, Network, Outside, Secret, Privileged, Destructive, Forbidden}

func (f finding) verdict(facts *Facts) Verdict {
	switch {
	case f.rule != nil:
		return f.rule.verdict
	case f.allowedByRule:
		return Allow
	case f.effect == Network && facts.AllowNetwork:
		return Allow
	case f.effect == Network, f.effect == Forbidden, facts.Mode != Confirm && facts.Mode != Trusted:
		return Deny
	case facts.Mode == Trusted && (f.effect == Write || f.effect == Execute):
		return Allow
	}
	return Ask
}

// decide turns the findings into a decision. The strictest verdict wins.
func (a *analysis) decide() Decision {
	if a.exceeded != "" {
		return a.exceeded.decision()
	}
	d := Decision{Verdict: Allow, Risk: "low", Inert: !a.changesShell, Defines: a.defines, Interactive: a.interactive}
	d.UsesSudo, d.takesSQL = a.usesSudo, a.takesSQL
	d.Line = a.lineWithExclusions()
	if d.Line != "" {
		d.Notice = exclusionNotice
	}
	findings := a.findings
	if !slices.ContainsFunc(findings, func(f finding) bool { return f.rule == nil && !f.preventedByEnv }) {
		d.ReadOnly, d.Effects, d.Env = true, []Effect{Read}, a.git.env()
		d.Foreground = !a.detaches
		findings = slices.DeleteFunc(findings, func(f finding) bool { return f.preventedByEnv })
	}
	d.OnlyReadsAndRules = !slices.ContainsFunc(findings, func(f finding) bool {
		return !f.allowedByRule && (f.effect != Network || !a.facts.AllowNetwork)
	})
	d.AskedByRule = slices.ContainsFunc(findings, func(f finding) bool { return f.rule != nil && f.rule.verdict == Ask })
	if len(findings) == 0 {
		d.Reason = "It only reads."
		d.Reasons = []string{d.Reason}
		return d
	}
	for _, effect := range effectOrder {
		if slices.ContainsFunc(findings, func(f finding) bool { return f.effect == effect }) {
			d.Effects, d.Risk = append(d.Effects, effect), effect.risk()
		}
	}
	slices.SortStableFunc(findings, func(x, y finding) int {
		return cmp.Or(cmp.Compare(x.verdict(a.facts), y.verdict(a.facts)), cmp.Compare(y.gravity(), x.gravity()))
	})
	for _, f := range findings {
		d.Reasons = append(d.Reasons, f.sentence())
	}
	d.Verdict = findings[0].verdict(a.facts)
	d.Reason = d.Reasons[0] + " " + findings[0].wayOut(a.facts)
	// With the network off, a download can decide the verdict beside something far worse.
	gravest := slices.MaxFunc(findings, func(x, y finding) int { return cmp.Compare(x.gravity(), y.gravity()) })
	if gravest.gravity() > findings[0].gravity() && gravest.effect.risk() == "high" {
		d.Reason = gravest.sentence() + " " + d.Reason
	}
	return d
}

// gravity orders findings with one verdict. What is only unproven tells less than
// any known effect.
func (f finding) gravity() int {
	switch {
	case f.rule != nil:
		return len(effectOrder)
	case f.unproven:
		return 0
	}
	return slices.Index(effectOrder, f.effect)
}

func (e Effect) risk() string {
	switch e {
	case Read:
		return "low"
	case Write, Execute, Network:
		return "medium"
	}
	return "high"
}

func (f finding) sentence() string {
	text := f.what
	if f.part != "" {
		text = quote(f.part) + " " + text
	} else if unicode.IsLower(rune(text[0])) {
		text = "The call " + text
	}
	if f.object != "" {
		text += " " + quote(f.object)
	}
	if f.rule != nil {
		return text + "."
	}
	return text + " (" + string(f.effect) + ")."
}

// wayOut says what follows from the finding, and what the agent can do.
func (f finding) wayOut(facts *Facts) string {
	verdict := f.verdict(facts)
	switch {
	case f.allowedByRule:
		return "An operator's rule allows it."
	case verdict == Allow && f.effect == Network:
		return "The network is allowed here."
	case verdict == Allow:
		return "Trusted mode allows that."
	case verdict == Ask && f.hint != "":
		return "A person must approve it; or " + f.hint + "."
	case verdict == Ask:
		return "A person must approve it."
	case f.rule != nil:
		return "Only the operator can change that rule; do the task another way, or ask them."
	case f.effect == Forbidden && f.hint != "":
		return "No mode allows that; " + f.hint + "."
	case f.effect == Forbidden:
		return "No mode allows that; if it is really wanted, a person must do it by hand."
	case f.effect == Network:
		return "The network is off: ask the operator to set allow_network, or to add an allow rule for this command."
	}
	hint := cmp.Or(f.hint, map[Effect]string{
		Outside:    "stay within " + quote(facts.Workspace),
		Secret:     "leave that out (names and sizes may be listed)",
		Privileged: "try it without privileges",
	}[f.effect], "use a command that only reads")
	return "Inspect mode allows only reads: " + hint + ", or ask the operator for confirm mode."
}

// quote shows text within a reason: short, on one line, and with nothing that
// a terminal would obey. It stops before a --yes, so that no reason can be read
// as advice to approve without a person.
func quote(text string) string {
	const most = 100
	text, _, cut := strings.Cut(text, "--yes")
	if len(text) > most {
		// Half a word could be half a token, which masking would not recognise.
		text, cut = text[:strings.LastIndexAny(text[:most], " /\n")+1], true
	}
	var b strings.Builder
	b.WriteByte('`')
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	if cut {
		b.WriteString("…")
	}
	b.WriteByte('`')
	return b.String()
}
