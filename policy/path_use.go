package policy

import (
	"cmp"
	"path"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

func shows(r table.Role) bool {
	return r == table.Read || r == table.Scan || r == table.Digest || r == table.Search || r == table.Follow || r == table.Maybe
}

func changes(r table.Role) bool {
	return r == table.Write || r == table.Overwrite || r == table.Create || r == table.Rewrite || removes(r)
}

func removes(r table.Role) bool { return r == table.Remove || r == table.Move || r == table.Purge }

func verb(r table.Role) string {
	switch {
	case r == table.Move:
		return "moves"
	case removes(r):
		return "removes"
	case changes(r):
		return "writes"
	case r == table.Maybe:
		return "names"
	case shows(r):
		return "reads"
	}
	return "looks at"
}

// within reports whether a clean path is dir or lies below it.
func within(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// dirsFor returns the directories against which a path may be resolved.
func (a *analysis) dirsFor(v word.Value) []word.Value {
	if strings.HasPrefix(v.Text, "/") {
		return []word.Value{word.Text("/")}
	}
	return a.state.dirs
}

// join makes a path absolute. The result has a pattern if either part has one.
func join(dir, v word.Value) word.Value {
	switch {
	case v.Kind != word.Literal && v.Pattern == "":
		return word.Value{}
	case strings.HasPrefix(v.Text, "/") && (v.Pattern == "" || v.Pattern[0] == '/'):
		v.At = word.Position{}
		return v
	case dir.Kind == word.Unknown, strings.HasPrefix(v.Text, "/"):
		return word.Value{}
	}
	place := word.Text(strings.TrimSuffix(dir.Text, "/") + "/" + v.Text)
	if dir.Pattern != "" || v.Pattern != "" {
		place.Pattern = strings.TrimSuffix(asPattern(dir), "/") + "/" + asPattern(v)
	}
	return place
}

func asPattern(v word.Value) string {
	return cmp.Or(v.Pattern, string(appendEscaped(nil, v.Text, specialInPatterns)))
}

// usePath judges what a command does with a path.
func (a *analysis) usePath(role table.Role, v word.Value) {
	if !a.charge(1) {
		return
	}
	if a.remote {
		a.useRemotePath(role, v)
		return
	}
	if role == table.Maybe {
		if _, value, ok := strings.Cut(v.Text, "="); ok && v.Kind == word.Literal {
			v = word.Text(value)
		}
		v.Text = strings.TrimPrefix(v.Text, "@")
		if v.Kind != word.Literal && v.Kind != word.Matched || !word.Like("*/*|.*", v.Text) && !isSecret(v.Text) || word.Like("*://*|*\n*|-*", v.Text) {
			return
		}
	}
	switch {
	case v.Kind == word.Pipe && !removes(role), v.Is(""):
		return
	case v.Is("-") && shows(role): // standard input
		return
	case v.Kind == word.Found:
		a.useFound(role, v)
		return
	case word.Like("/dev/tcp/*|/dev/udp/*|/inet/*|/inet4/*|/inet6/*", v.Text): // bash's and gawk's
		a.note(Network, "connects to", v.Text)
		if role != table.Search { // as after "<", which only connects
			a.note(Execute, "can send anything to", v.Text)
		}
		return
	case v.Kind == word.Literal && a.isHarmlessDevice(role, v.Text):
		return
	}
	if changes(role) {
		a.note(Write, verb(role), cmp.Or(v.Text, "a file"))
	}
	for _, dir := range a.dirsFor(v) {
		a.usePlace(role, join(dir, v), v.Text)
	}
}

// useRemotePath judges a path of another machine, of which only the spelling is known.
func (a *analysis) useRemotePath(role table.Role, v word.Value) {
	at := path.Clean(strings.TrimRight(v.Text, "*"))
	isTop := path.IsAbs(at) && strings.Count(at, "/") <= 2 && !within(at, "/tmp") && !isDisposable(path.Base(at))
	if role == table.Purge && (isTop || isInSystemDir(v.Text+"/")) {
		a.note(Destructive, "removes what the system depends on:", v.Text)
	}
}

// readableDevices can be opened and read with no effect, unlike a watchdog, a tape or a terminal.
const readableDevices = "/dev/null|/dev/zero|/dev/random|/dev/urandom|/dev/kmsg|/dev/shm/*|/dev/mqueue/*"

// isHarmlessDevice goes by the name, since /dev/stdout would mean something else
// to the process that looks paths up.
func (a *analysis) isHarmlessDevice(role table.Role, name string) bool {
	switch {
	case !strings.HasPrefix(name, "/"):
		return false
	case removes(role) || role == table.Rewrite:
		return false
	case name == "/dev/null":
		return true
	case changes(role):
		return !a.closed && word.Like("/dev/stdout|/dev/stderr|/dev/fd/1|/dev/fd/2", name)
	}
	return word.Like("/dev/stdin|/dev/fd/0|/dev/zero|/dev/random|/dev/urandom", name)
}

// dependsOnProcess reports whether a path may lead through the descriptors or the
// directories of whichever process opens it.
func dependsOnProcess(name string) bool {
	if !strings.Contains(name, "proc") && !strings.Contains(name, "dev") {
		return false
	}
	if strings.Count(name, "/") > maxDepth {
		return true
	}
	// Each prefix counts, since a later ".." does not undo a link.
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		prefix := strings.Replace(path.Clean(name[:end]), "/proc/thread-self/", "/proc/self/", 1)
		if word.Like("/dev/fd/*|/dev/stdin|/dev/stdout|/dev/stderr|/proc/self/fd/*|/proc/self/cwd|/proc/self/task/*|/proc/self/map_files/*", prefix) {
			return true
		}
	}
	return false
}

// usePlace judges an absolute path or pattern, which the line spells as shown.
func (a *analysis) usePlace(role table.Role, place word.Value, shown string) {
	// If mktemp fails, what was meant to lie below its directory lies somewhere else.
	if place.Kind == word.Unknown || role == table.Purge && strings.Contains(place.Text, freshName+"/") {
		a.unresolved(role, word.Value{Text: shown})
		return
	}
	if !a.charge(len(place.Text)) {
		return
	}
	if len(a.lookups.query.Paths) > MaxMatches || len(a.lookups.query.Globs) > MaxMatches {
		a.exceed(tooManyPaths)
	}
	a.lookups.query.AsRoot = a.lookups.query.AsRoot || a.sudoRead && shows(role)
	// The spelling counts even for a glob: it says where a new file would be.
	entry, known := a.lookups.path(place.Text)
	if role == table.Search || role == table.Follow || removes(role) {
		a.lookups.paths(a.facts.Protected) // for holdsOwnFiles
	}
	if known {
		a.judgeEntry(role, entry, shown, false)
	} else {
		a.unresolved(role, word.Value{Text: shown})
	}
	if a.sudoRead && shows(role) {
		a.checkVisible(place.Text, entry, shown)
	}
	if role == table.Follow || role == table.Walk {
		a.checkLinks(role, place, shown)
	}
	if place.Pattern == "" {
		return
	}
	if dir, name := path.Split(entry.Link); known && role == table.Purge && strings.Trim(name, "*") == "" {
		a.judgeEmptying(path.Clean(dir), shown)
	}
	a.useMatches(role, place.Pattern, shown)
	if parent := path.Dir(strings.TrimRight(place.Pattern, "/")); changes(role) && hasWildcard(parent) {
		a.useMatches(table.List, parent, shown)
	}
}

func (a *analysis) useMatches(role table.Role, pattern, shown string) {
	matches, known := a.lookups.glob(pattern)
	if !known {
		a.unresolved(role, word.Value{Text: shown})
	}
	for _, match := range matches {
		if a.charge(1) {
			a.judgeEntry(role, match, lastComponents(match.Path, shown), true)
		}
	}
}

// unresolved judges a path of which nothing is known.
func (a *analysis) unresolved(role table.Role, v word.Value) {
	switch {
	case role == table.Maybe, !a.lookups.answered && a.lookups.hasQuestions():
	case role == table.Purge:
		// An allow rule cannot vouch for what may turn out to be / or the home.
		allowedByRule := a.allowedByRule
		a.allowedByRule = false
		a.record(finding{effect: Destructive, what: "removes, with all below it, a path that cannot be resolved beforehand", hint: "write the path out"})
		a.allowedByRule = allowedByRule
	case shows(role) || changes(role) || a.facts.Workspace != "":
		a.unproven(verb(role)+" a path that cannot be resolved beforehand", v.Text, "write the path out")
	}
}

// judgeEntry judges what a command does with one resolved path. A matched one
// came from a glob.
func (a *analysis) judgeEntry(role table.Role, e Entry, shown string, matched bool) {
	at := e.Real
	if (role == table.Link || removes(role)) && !word.Like("*/|*/.|*/..", e.Path) {
		at = e.Link
	}
	if at == "" || dependsOnProcess(e.Path) {
		a.unresolved(role, word.Value{Text: shown})
		if at == "" {
			return
		}
	}
	at = path.Clean(at)
	touches := shows(role) || changes(role)
	does := verb(role)
	switch {
	case a.facts.protects(at) && (touches || !matched):
		a.note(Forbidden, does+" termgate's own state, configuration or program:", shown)
	case touches && isSecretEntry(e, at, changes(role)):
		a.note(Secret, does+" a file that holds secrets:", shown)
	case changes(role) && isDevice(at):
		a.note(Destructive, does+" a device or a control of the kernel:", shown)
	case shows(role) && role != table.Maybe && !e.Dir && within(at, "/dev") && !word.Like(readableDevices, at):
		a.unproven("opens a device, which may act on that or hold what people type:", shown, "")
	case !e.Dir && isArchive(at) && (role == table.Read || role == table.Follow || role == table.Search && !matched):
		a.unproven("can show any file in an archive, a secret one too:", shown, "list it with tar -t or unzip -l")
	}
	if changes(role) {
		a.judgeSystemFile(role, e, at, shown)
		a.judgeLoginFile(role, e, shown)
	}
	if !a.inScope(at) && (role != table.Maybe || a.isLikelyPath(e, at, shown)) {
		a.record(finding{effect: Outside, what: does + " a path outside the workspace:", object: shown, hint: a.directoryHint(shown)})
	}
	switch tree := e.Dir && at == path.Clean(e.Real); {
	case removes(role) && a.isRootOrHome(at):
		a.note(Forbidden, does+" the root or the home directory:", shown)
	case role == table.Purge, role == table.Move && tree:
		a.judgeTreeContents(at, shown)
		if role == table.Purge {
			a.judgeRemoval(at, shown)
		}
		if role == table.Purge && (tree || !e.Exists && !strings.Contains(strings.TrimPrefix(path.Base(at), "."), ".") && !hasWildcard(at)) {
			a.judgeEmptying(at, shown)
		}
	case role == table.Rewrite && tree && (!a.isWorkArea(at) || a.isRootOrHome(at)):
		a.note(Destructive, "changes everything below a directory that is not the workspace's:", shown)
	case role == table.Search, role == table.Follow:
		if a.holdsOwnFiles(at) || tree && a.facts.holdsSecrets(at) {
			a.record(finding{effect: Secret, what: "reads everything below a directory that holds secrets:", object: shown, hint: "name the subdirectory that you need"})
		}
	}
}

// isLikelyPath tells a file that an unknown program may use or make from a word
// such as /api/users.
func (a *analysis) isLikelyPath(e Entry, at, shown string) bool {
	return e.Exists && at != "/" || strings.HasPrefix(shown, "../") || within(at, a.facts.Home) || word.Like("/etc/*|/opt/*|/srv/*|/usr/*|/var/*", at)
}

// directoryHint is the way out for a path that may be at fault only because the
// shell could be in one of several directories.
func (a *analysis) directoryHint(shown string) string {
	if len(a.dirsFor(word.Text(shown))) == 1 {
		return ""
	}
	return "if that happens only when a step fails, join the steps with &&"
}
