package action

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"termgate/gateway/files"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/targets/shell"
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
	facts.Sudo = at.root
	look := at.lookup(ctx)
	if at.root { // what is refused as the account sees it needs no password
		decision, entry, err := policy.JudgeFile(access, absolute(name, facts), facts, func(q policy.Query) (policy.Found, error) {
			q.AsRoot = false
			return look(q)
		})
		if err == nil && decision.Verdict == policy.Deny {
			return Ruling{Decision: decision, Dir: facts.Dir, paths: []policy.Entry{entry}}, nil
		}
	}
	decision, entry, err := policy.JudgeFile(access, absolute(name, facts), facts, look)
	return Ruling{Decision: decision, Dir: facts.Dir, paths: []policy.Entry{entry}}, reason.InvalidRequest.Wrap(err)
}

// useFiles calls use with the site's files.
func (at Site) useFiles(ctx context.Context, use func(*shell.Files) error) error {
	fsys, err := at.Shell.OpenFiles(ctx, at.sudo(at.root))
	if err != nil {
		return err
	}
	defer fsys.Close()
	return use(fsys)
}

// storeFile is a [files.Store].
func (at Site) storeFile(ctx context.Context, w shell.Write) error {
	w.Sudo = at.sudo(at.root)
	return at.Shell.WriteFile(ctx, w)
}

// reportBytes leaves room in a reply for masks that are longer than their secrets.
func (at Site) reportBytes() int { return at.Inventory.Limits.ReplyBytes / 16 * 15 }

// startFileWork does work, and puts its report into the run's output. cleanUp,
// if set, is called as the run finishes.
func (at Site) startFileWork(ruling Ruling, cleanUp func(), work func(context.Context) (files.Report, error)) (Started, error) {
	return startTask(ruling, cleanUp, func(ctx context.Context) Outcome {
		report, err := work(ctx)
		_, _ = io.WriteString(&at.Output.Stdout, report.Text) // a stream takes every write
		if err != nil {
			return Outcome{Err: at.explainFileError(err)}
		}
		return Outcome{ContentSHA256: report.SHA256, Diff: report.Diff, Notices: []string{report.More}}
	}), nil
}

// startReading is startFileWork for a tool that reads the real path that was judged.
func (at Site) startReading(ruling Ruling, read func(ctx context.Context, fsys *shell.Files, resolved string) (files.Report, error)) (Started, error) {
	return at.startFileWork(ruling, nil, func(ctx context.Context) (report files.Report, err error) {
		err = at.useFiles(ctx, func(fsys *shell.Files) error {
			report, err = read(ctx, fsys, ruling.paths[0].Real)
			return err
		})
		return report, err
	})
}

// explainFileError gives an error its code, and the way out.
func (at Site) explainFileError(err error) error {
	failure, onPath := errors.AsType[*shell.PathError](err)
	switch {
	case errors.Is(err, shell.ErrWriteUnknown):
		return reason.LinkLost.Wrap(err)
	case errors.Is(err, shell.ErrLost):
		return reason.Unreachable.Wrap(err)
	case !onPath:
		return err
	case errors.Is(err, fs.ErrNotExist):
		return reason.NotFound.Errorf("%s does not exist: list_directory shows what does", failure.Path)
	case errors.Is(err, fs.ErrPermission) && at.root:
		return fmt.Errorf("%s: permission denied, even with sudo: it may be immutable, or on a file system that is read-only or does not trust root", failure.Path)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: permission denied, or its file system is read-only: to act as root, pass sudo: true", failure.Path)
	case errors.Is(err, shell.ErrIsDir):
		return fmt.Errorf("%w: name a file in it, or use list_directory", err)
	case errors.Is(err, shell.ErrNotDir):
		return fmt.Errorf("%w: use read_file", err)
	case errors.Is(err, shell.ErrSpecial):
		return fmt.Errorf("%w: use execute_command", err)
	}
	return err
}
