package policy

import (
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/word"
)

func (a *analysis) inScope(at string) bool {
	f := a.facts
	if f.Workspace == "" && !f.Local || within(at, f.Workspace) || at == "/dev/null" {
		return true
	}
	return (f.Local || strings.Contains(at, freshName)) && (f.Mode == Confirm || f.Mode == Trusted) && f.isTemporary(at)
}

func (f *Facts) isTemporary(at string) bool {
	return slices.ContainsFunc(f.TempDirs, func(dir string) bool { return within(at, dir) })
}

// isWorkArea reports whether trees may be removed at a path as a matter of course.
func (a *analysis) isWorkArea(at string) bool {
	f := a.facts
	if strings.Contains(at, freshName) {
		return true
	}
	if f.Workspace != "" || f.Local {
		return within(at, f.Workspace)
	}
	return within(at, f.Home) || f.isTemporary(path.Dir(at))
}

// isRootOrHome reports whether a path is the root, the home, or between the two.
func (a *analysis) isRootOrHome(at string) bool { return at == "/" || within(a.facts.Home, at) }

// ownDirs returns where termgate keeps its files by default, on any target.
func (f *Facts) ownDirs() [2]string {
	home := strings.TrimSuffix(f.Home, "/")
	return [2]string{home + "/.config/termgate", home + "/.local/state/termgate"}
}

// runDirPrefix starts the name of a directory in which a change keeps its output
// on the target, unmasked.
const runDirPrefix = "/.termgate-run."

// sudoDirPrefix starts that of one through which sudo gets its password, and
// stageDirPrefix that of one with a write's new content and its backup.
const (
	sudoDirPrefix  = "/.termgate-sudo."
	stageDirPrefix = "/.termgate-write."
)

// protects ignores letter case, as the file system of a Mac does.
func (f *Facts) protects(at string) bool {
	inside := func(own string) bool {
		return len(at) >= len(own) && strings.EqualFold(at[:len(own)], own) && within(at, at[:len(own)])
	}
	own := f.ownDirs()
	return slices.ContainsFunc(f.Protected, inside) || inside(own[0]) || inside(own[1]) ||
		strings.Contains(strings.ToLower(at), runDirPrefix) || strings.Contains(strings.ToLower(at), sudoDirPrefix)
}

// holdsOwnFiles reports whether a directory of termgate's lies below a path.
// Its binary does not count: that may well be built in the workspace.
func (a *analysis) holdsOwnFiles(at string) bool {
	own := a.facts.ownDirs()
	return within(own[0], at) || within(own[1], at) || slices.ContainsFunc(a.facts.Protected, func(name string) bool {
		if !within(name, at) {
			return false
		}
		entry, known := a.lookups.path(name)
		return entry.Dir || !known
	})
}

// isOwnProgram reports whether a path runs termgate under another name.
func (a *analysis) isOwnProgram(v word.Value) (own bool) {
	for _, dir := range a.dirsFor(v) {
		entry, known := a.lookAt(join(dir, v), "")
		own = own || known && slices.Contains(a.facts.Protected, entry.Real)
		if known && entry.Link != "" && !strings.HasPrefix(v.Text, "/") && !a.inScope(entry.Link) {
			a.note(Outside, "runs a program outside the workspace:", v.Text)
		}
	}
	return own
}
