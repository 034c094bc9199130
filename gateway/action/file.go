package action

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"termgate/gateway/files"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/targets"
)

// The paths of the file tools are absolute, or are taken from the directory of
// the caller's default session on their target.

func checkPath(argument, name string) error {
	switch {
	case name == "":
		return invalid("%s is empty: name a file", argument)
	case len(name) > maxPath || strings.ContainsRune(name, 0):
		return invalid("%s is no path: it is over %d bytes, or holds a NUL", argument, maxPath)
	}
	return nil
}

// judgePath rules on one access to a path.
func (at Site) judgePath(ctx context.Context, access policy.Access, name string, earlier *Ruling) (Ruling, error) {
	facts := at.facts(at.Shell.State())
	if earlier != nil {
		facts.Dir = earlier.Dir
	}
	decision, entry, err := policy.JudgeFile(access, absolute(name, facts), facts, at.lookup(ctx))
	return Ruling{Decision: decision, Dir: facts.Dir, paths: []policy.Entry{entry}}, reason.InvalidRequest.Wrap(err)
}

// openFiles returns the site's files, held to the workspace if resolved lies in it.
func (at Site) openFiles(ctx context.Context, resolved string) (targets.Files, error) {
	root := at.Shell.Workspace
	if !within(resolved, root) {
		root = ""
	}
	return at.Target().Files(ctx, root)
}

// reportBytes leaves room in a reply for masks that are longer than their secrets.
func (at Site) reportBytes() int { return at.Inventory.Limits.ReplyBytes / 16 * 15 }

// fileWork is what a file tool does with the real path that was judged.
type fileWork func(ctx context.Context, fsys targets.Files, resolved string) (files.Report, error)

// doFileWork does work, and puts its report into the run's output.
func (at Site) doFileWork(ctx context.Context, ruling Ruling, work fileWork) Outcome {
	resolved := ruling.paths[0].Real
	fsys, err := at.openFiles(ctx, resolved)
	if err != nil {
		return Outcome{Err: err}
	}
	defer fsys.Close()
	report, err := work(ctx, fsys, resolved)
	_, _ = io.WriteString(&at.Output.Stdout, report.Text) // a stream takes every write
	if err != nil {
		return Outcome{Err: explainMissing(err, ruling)}
	}
	return Outcome{ContentSHA256: report.SHA256, Diff: report.Diff, Notices: []string{report.More}}
}

func (at Site) startFileWork(ruling Ruling, work fileWork) (Started, error) {
	return startTask(ruling, nil, func(ctx context.Context) Outcome { return at.doFileWork(ctx, ruling, work) }), nil
}

// explainMissing says what is missing in place of which system call failed. That
// is the last of a tool's paths: its only one, or the source of a copy.
func explainMissing(err error, ruling Ruling) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return reason.NotFound.Errorf("%s does not exist: list_directory shows what does", ruling.paths[len(ruling.paths)-1].Real)
}
