package ui

import (
	"fmt"
	"strings"

	"termgate/gateway"
	"termgate/gateway/reciperun"
	"termgate/receipt/redact"
)

// ShowPlan prints a decision and its reasons, for each host.
func ShowPlan(out *Stream, plan gateway.Plan) {
	if len(plan.Plans) > 0 {
		for _, each := range plan.Plans {
			ShowPlan(out, each)
		}
		return
	}
	decision := plan.Decision.String()
	out.Styledf(StatusStyle(decision), "%s", decision)
	out.Printf(" on %s: %s\n", plan.Host, OneLine(plan.Reason))
	effects := make([]string, len(plan.Effects))
	for i, effect := range plan.Effects {
		effects[i] = string(effect)
	}
	out.Field("Effects", strings.Join(effects, ", "))
	out.Field("Risk", plan.Risk)
	out.Field("Mode", string(plan.Mode))
	out.Field("Directory", plan.Cwd)
	for _, reason := range plan.Reasons {
		out.Field("Reason", reason)
	}
}

// ShowGroups prints each distinct output once, under the hosts that gave it.
func ShowGroups(out, errs *Stream, result gateway.Result) {
	if len(result.Results) == 0 {
		errs.Styledf(Red, "termgate: %s\n", Outcome(result))
	}
	const rule = "---------------"
	for _, group := range result.Groups() {
		hosts := strings.Join(group.Hosts, ",")
		if len(group.Hosts) > 1 {
			hosts += fmt.Sprintf(" (%d)", len(group.Hosts))
		}
		if group.Stdout != "" || ExitCode(group.Result) == 0 {
			out.Styledf(Bold, "%s\n%s\n%s\n", rule, hosts, rule)
			text := out.Relay(redact.Visible)
			for line := range strings.Lines(group.Stdout) {
				fmt.Fprintln(text, strings.TrimSuffix(line, "\n"))
			}
			text.Close()
		}
		for line := range strings.Lines(group.Stderr) {
			errs.Printf("%s: %s\n", hosts, strings.TrimSuffix(line, "\n"))
		}
		if group.Truncated {
			errs.Styledf(Yellow, "termgate: %s: the output is cut; run on one host to get all of it\n", hosts)
		}
		if ExitCode(group.Result) != 0 {
			errs.Styledf(Red, "termgate: %s: %s\n", hosts, Outcome(group.Result))
		}
		if hint := NotFoundHint(group.Result); hint != "" {
			errs.Styledf(Yellow, "termgate: %s: %s\n", hosts, hint)
		}
	}
}

// ShowStep prints a step of a recipe and how it ended.
func ShowStep(out *Stream, step reciperun.Step) {
	if step.Passed {
		out.Styledf(Green, "\nok    ")
	} else {
		out.Styledf(Red, "\nfail  ")
	}
	out.Printf("%s\n", OneLine(step.Name))
	out.Styledf(Dim, "  $ %s\n", Clip(OneLine(step.Command), out.width()-4))
	result := step.Result
	out.Quote(result.Stdout)
	out.Quote(result.Stderr)
	switch {
	case !step.Passed:
		out.Printf("  expected %s, got %s\n", step.Expected, Outcome(result))
	case ExitCode(result) != 0:
		out.Printf("  %s\n", Outcome(result))
	case result.Stdout+result.Stderr == "":
		out.Styledf(Dim, "  (no output)\n")
	}
}

// Outcome says in one line how a run ended.
func Outcome(result gateway.Result) string {
	switch {
	case result.Reason != "":
		return fmt.Sprintf("%s: %s", result.Status, OneLine(result.Reason))
	case result.Signal != "":
		return fmt.Sprintf("%s, by signal %s", result.Status, result.Signal)
	case result.ExitCode != nil:
		return fmt.Sprintf("%s, exit code %d", result.Status, *result.ExitCode)
	default:
		return string(result.Status)
	}
}

// NotFoundHint returns the notice of a run whose program was not found, which may
// say why. Other notices are for agents, and stay out of a command's own stderr.
func NotFoundHint(result gateway.Result) string {
	const notFound = 127
	if ExitCode(result) != notFound {
		return ""
	}
	return OneLine(result.Notice)
}

// ExitCode returns the command's exit code, or on many hosts the highest. A run
// that has none counts as 1.
func ExitCode(result gateway.Result) int {
	results := result.Results
	if len(results) == 0 {
		results = []gateway.Result{result}
	}
	highest := 0
	for _, each := range results {
		if each.ExitCode == nil || each.IsError() {
			highest = max(highest, 1)
		} else {
			highest = max(highest, *each.ExitCode)
		}
	}
	return highest
}
