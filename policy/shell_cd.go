package policy

import (
	"path"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

func (a *analysis) cd(c invocation) outcome {
	call := table.Match(c.name, c.args, a.input)
	a.call(call, stream{})
	before := a.state
	target := a.variable(before, "HOME")
	if len(call.Operands) > 0 {
		target = call.Operands[0]
	}
	certain := false
	switch searched := a.variable(before, "CDPATH").Text != "" && !word.Like("/*|.|..|./*|../*", target.Text); {
	case target.Is("-") && before.previous != nil:
		a.state.dirs = before.previous
	case target.Is("-"), searched, c.name == "pushd" && (len(call.Operands) == 0 || strings.HasPrefix(target.Text, "+")):
		a.enter(word.Value{})
	default:
		certain = a.changeDirectory(target, call.Has("-P")) && len(call.Unproven) == 0
	}
	a.state.previous = before.dirs
	if c.name == "pushd" {
		a.state.pushed = before.dirs
	}
	if certain || a.assumesStepsSucceeded() {
		return outcome{failed: before.asUnreachable()}
	}
	return outcome{failed: before}
}

// changeDirectory follows a cd, and reports whether it is sure to succeed.
// Unless physical is set, ".." undoes the last name, even that of a symlink.
func (a *analysis) changeDirectory(target word.Value, physical bool) (certain bool) {
	if target.Kind != word.Literal || target.Pattern != "" {
		a.enter(target)
		if strings.Contains(target.Text, "..") {
			a.enter(word.Value{})
		}
		return false
	}
	// "missing/.." fails, although what it cleans to exists.
	certain = !strings.Contains(strings.TrimLeft(target.Text, "./"), "..") && !strings.Contains(target.Text, "...")
	var dirs []word.Value
	for _, from := range a.dirsFor(target) {
		to := join(from, target)
		logical := to
		if to.Kind != word.Unknown {
			logical.Text = path.Clean(to.Text)
		}
		if to.Pattern != "" {
			logical.Pattern = path.Clean(to.Pattern)
		}
		a.usePlace(table.List, logical, target.Text)
		// Asking for the dot proves that the directory can be entered.
		entry, known := a.lookAt(logical, "/.")
		certain = certain && entry.Dir
		if strings.Contains(target.Text, "..") || physical {
			// Bash falls back to the kernel's reading of "..".
			other, _ := a.lookAt(to, "")
			if known && (physical && other.Real != logical.Text || !entry.Dir && other.Dir) {
				a.usePlace(table.List, to, target.Text)
				logical = word.Value{}
			}
		}
		dirs = append(dirs, logical)
	}
	a.state.dirs = a.eitherDir(dirs[:1], dirs)
	return certain
}

// lookAt returns the entry for a literal path with a suffix.
func (a *analysis) lookAt(place word.Value, suffix string) (Entry, bool) {
	if place.Kind != word.Literal || place.Pattern != "" {
		return Entry{}, false
	}
	return a.lookups.path(place.Text + suffix)
}

func (a *analysis) popd(c invocation) outcome {
	before := a.state
	a.state.dirs = before.pushed
	if before.pushed == nil || len(c.args) > 0 {
		a.state.dirs = unknownDir
		a.unproven("goes to a directory that is not known beforehand", "", "use cd")
	}
	a.state.previous, a.state.pushed = before.dirs, nil
	if before.pushed != nil && len(c.args) == 0 {
		before = before.asUnreachable()
	}
	return outcome{failed: before}
}

// enter moves as a program does for an option such as git's -C.
func (a *analysis) enter(target word.Value) {
	a.usePath(table.List, target)
	var dirs []word.Value
	for _, from := range a.dirsFor(target) {
		dirs = append(dirs, join(from, target))
	}
	a.state.dirs = dirs
}
