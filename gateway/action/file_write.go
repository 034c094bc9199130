package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"termgate/gateway/files"
	"termgate/gateway/inventory"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/shell"
)

// Write stores Content as a file or, with OldText, in place of the one
// occurrence of that in the file.
type Write struct {
	Path    string
	Content string
	OldText *string
	Sudo    bool
}

func (w Write) oldText() string { return *cmp.Or(w.OldText, new("")) }

func (w Write) Summary() Summary {
	return Summary{Kind: "write", Text: withSudo(w.Sudo, "write_file "+w.Path), Content: []string{w.Content, w.oldText(), strconv.FormatBool(w.OldText == nil)}, Weight: len(w.Content) + len(w.oldText())}
}

func (w Write) Check(limits inventory.Limits) error {
	if size := max(len(w.Content), len(w.oldText())); size > limits.InputBytes {
		return reason.LimitReached.Errorf("content or old_text has %d bytes, and the limit is %d: copy_file moves files of any size", size, limits.InputBytes)
	}
	if strings.HasSuffix(w.Path, "/") {
		return invalid("path ends in /, and so names a directory: add the name of a file")
	}
	return cmp.Or(checkPath("path", w.Path), checkUnmasked(w.Content, w.oldText()))
}

func (w Write) Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error) {
	at = at.asRoot(w.Sudo)
	ruling, err := at.judgePath(ctx, policy.WriteFile, w.Path, earlier)
	if err != nil || ruling.Verdict != policy.Ask {
		return ruling, err
	}
	if err := at.Masks.CheckShown(w.Content); err != nil {
		return ruling, err
	}
	resolved := ruling.paths[0].Real
	// Until a person agrees, the agent may not learn what such a file holds, even
	// from whether old_text is in it.
	hidden := slices.Contains(ruling.Effects, policy.Secret) || slices.Contains(ruling.Effects, policy.Outside) || w.Sudo && !at.Destination.SudoReads
	err = at.beforeAsking(ctx, resolved, func(ctx context.Context, fsys *shell.Files) error {
		change, err := files.Edit(ctx, fsys, resolved, w.Content, w.OldText, at.Inventory.Limits.InputBytes)
		switch {
		case err != nil && (!hidden || fsys.Err() != nil):
			return err
		case err != nil:
			ruling.Diff, ruling.StateDigest = "(no change can be made: "+err.Error()+")\n", err.Error()
		case earlier != nil:
			ruling.StateDigest = receipt.Hash([]byte(change.Old))
		default:
			ruling.Diff, ruling.StateDigest = shownDiff(change.Diff(resolved, at.Masks.Plan())), receipt.Hash([]byte(change.Old))
		}
		return nil
	})
	return ruling, err
}

// shownDiff cuts a diff that is longer than anyone reads, and says so first.
func shownDiff(diff string) string {
	const most = 2 << 20
	if len(diff) <= most {
		return diff
	}
	return fmt.Sprintf("(ONLY THE START IS SHOWN: the diff has %d bytes, and a yes is for all of it)\n%s\n", len(diff), output.Clip(diff, most))
}

// beforeAsking refuses a write that the account may not make, so that no one is
// asked for it. Otherwise it calls examine, which decides what else the agent may learn.
func (at Site) beforeAsking(ctx context.Context, resolved string, examine func(context.Context, *shell.Files) error) error {
	timeout := at.Inventory.Limits.Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, reason.TimedOut.Errorf("%s could not be read within %v", resolved, timeout))
	defer cancel()
	return at.explainFileError(at.useFiles(ctx, func(fsys *shell.Files) error {
		if err := fsys.CheckWritable(ctx, resolved); errors.Is(err, fs.ErrPermission) || fsys.Err() != nil {
			return err
		}
		return examine(ctx, fsys)
	}))
}

func (w Write) Start(_ context.Context, at Site, ruling Ruling) (Started, error) {
	at = at.asRoot(w.Sudo)
	resolved := ruling.paths[0].Real
	return at.startFileWork(ruling, nil, func(ctx context.Context) (files.Report, error) {
		unlock, err := at.LockFile(ctx, resolved)
		if err != nil {
			return files.Report{}, err
		}
		defer unlock()
		var change files.Change
		err = at.useFiles(ctx, func(fsys *shell.Files) (err error) {
			change, err = files.Edit(ctx, fsys, resolved, w.Content, w.OldText, at.Inventory.Limits.InputBytes)
			return err
		})
		if err != nil {
			return files.Report{}, err
		}
		diff := change.Diff(resolved, at.Masks.Record()) // first, so that nothing delays the news of a write that is done
		report, err := files.Write(ctx, at.storeFile, resolved, change)
		report.Diff = diff
		if w.OldText == nil && change.New != w.Content {
			report.More = "the file kept its line ends and byte order mark, which content did not have: to change those, use execute_command"
		}
		return report, err
	})
}
