package policy

// Facts describes the target and the session in which a command would run.
type Facts struct {
	Mode         Mode
	AllowNetwork bool
	// SudoReads makes sudo before a proven read a read.
	SudoReads bool
	// Sudo reports that a file tool acts as root. Only [JudgeFile] heeds it.
	Sudo bool
	// Rules holds the operator's rules that apply to this target.
	Rules []Rule
	// Local is true for this machine and false for an SSH host.
	Local bool
	// Workspace is a real path, or empty on a host that has none.
	Workspace string
	// Home is a real path.
	Home string
	// TempDirs holds the real paths of /tmp and $TMPDIR.
	TempDirs []string
	// Protected holds the real paths of termgate's own state, configuration
	// and binary.
	Protected []string
	// Dir is the logical $PWD in which the command starts. It may pass through
	// symbolic links.
	Dir string
	// Bash is false when the session runs a POSIX sh, such as dash or ash.
	Bash bool
	// Vars holds the session's exported variables. Any other is unknown.
	Vars map[string]string
	// Functions names the session's functions, which shadow programs.
	Functions []string
	// Attributed names the session's variables that declare has made integers or
	// references, or that change the case of their values.
	Attributed []string
}

// Command is a line of shell with the arguments of the call that carries it.
type Command struct {
	Line string
	// Env holds variables for this run alone.
	Env map[string]string
	// Stdin reports that the call supplies text on standard input.
	Stdin bool
	// Moves reports that the call first moves the session to Facts.Dir.
	Moves bool
}

// Lookup answers questions about the target's files. A decision calls it at
// most once, and not at all for a command without paths.
type Lookup func(Query) (Found, error)

// Query is all that one decision needs to know about the target.
type Query struct {
	// Paths are absolute and not cleaned: ".." is resolved on the target.
	Paths []string
	// Globs are absolute shell patterns, in which a backslash makes the next
	// character literal.
	Globs []string
	// Repos are absolute directories in which git would run.
	Repos []string
	// Submodules asks for the settings of their submodules too.
	Submodules bool
	// AsRoot asks for Paths and Globs as root sees them, for a sudo read or with
	// Facts.Sudo. If a line gets the account's view, what that lacks is not proved a read.
	AsRoot bool
}

// MaxMatches is the most files that the globs of one command may match.
const MaxMatches = 10000

// Found answers a Query. Each slice is parallel to the query's.
type Found struct {
	Paths []Entry
	// Globs holds the matches of each pattern, if any.
	Globs [][]Entry
	// TooMany reports that the globs matched more than MaxMatches files.
	TooMany bool
	Repos   []Repo
}

// Entry says where a path is and where it leads.
type Entry struct {
	// Path is the path as it was asked for, or as the glob matched it.
	Path string
	// Link is the path with its parent resolved and a last symlink kept.
	Link string
	// Real is the path with every symlink followed. A missing tail is appended
	// to the part that exists. It is empty if the path cannot be resolved.
	Real        string
	Dir, Exists bool
}

// Repo describes the git repository that contains a directory.
type Repo struct {
	// Top is the real path of the work tree, or of a bare repository. It is
	// empty if there is no repository.
	Top string
	// Keys names the settings that the repository makes itself, as git prints
	// them: those of local and worktree scope, their includes, and any
	// submodules that were asked for.
	Keys []string
}
