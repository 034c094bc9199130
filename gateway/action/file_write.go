package action

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"termgate/gateway/files"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets"
)

// Write stores Content as a file or, with OldText, in place of the one
// occurrence of that in the file.
type Write struct {
	Path    string
	Content string
	OldText *string
}

func (w Write) oldText() string { return *cmp.Or(w.OldText, new("")) }

func (w Write) Summary() Summary {
	return Summary{Kind: "write", Text: "write_file " + w.Path, Weight: len(w.Content) + len(w.oldText())}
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
	ruling, err := at.judgePath(ctx, policy.WriteFile, w.Path, earlier)
	if err != nil || ruling.Verdict != policy.Ask {
		return ruling, err
	}
	if err := at.Masks.CheckShown(w.Content); err != nil {
		return ruling, err
	}
	resolved, limits := ruling.paths[0].Real, at.Inventory.Limits
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Timeout, reason.TimedOut.Errorf("%s could not be read within %v", resolved, limits.Timeout))
	defer cancel()
	change, err := interruptibly(ctx, func() (files.Change, error) {
		fsys, err := at.openFiles(ctx, resolved)
		if err != nil {
			return files.Change{}, err
		}
		defer fsys.Close()
		return files.Edit(fsys, resolved, w.Content, w.OldText, limits.InputBytes)
	})
	// Until a person agrees, the agent may not learn what such a file holds, even
	// from whether old_text is in it.
	hidden := slices.Contains(ruling.Effects, policy.Secret) || slices.Contains(ruling.Effects, policy.Outside)
	switch {
	case err != nil && (!hidden || ctx.Err() != nil):
		return ruling, explainMissing(err, ruling)
	case err != nil:
		ruling.Diff, ruling.StateDigest = "(no change can be made: "+err.Error()+")\n", err.Error()
	case earlier != nil:
		ruling.StateDigest = receipt.Hash([]byte(change.Old))
	default:
		ruling.Diff, ruling.StateDigest = change.Diff(resolved, at.Masks.Plan()), receipt.Hash([]byte(change.Old))
	}
	return ruling, nil
}

func (w Write) Start(_ context.Context, at Site, ruling Ruling) (Started, error) {
	return at.startFileWork(ruling, func(ctx context.Context, fsys targets.Files, resolved string) (files.Report, error) {
		unlock, err := at.LockFile(ctx, resolved)
		if err != nil {
			return files.Report{}, err
		}
		defer unlock()
		change, err := files.Edit(fsys, resolved, w.Content, w.OldText, at.Inventory.Limits.InputBytes)
		if err != nil {
			return files.Report{}, err
		}
		report, err := files.Write(ctx, fsys, resolved, strings.NewReader(change.New), 0o644)
		if err != nil {
			return report, err
		}
		report.Diff = change.Diff(resolved, at.Masks.Record())
		if w.OldText == nil && change.New != w.Content {
			report.More = "the file kept its line ends and byte order mark, which content did not have: to change those, use execute_command"
		}
		return report, nil
	})
}

// Copy copies a file to the run's target, from that or another. If To is a
// directory, the file goes into it.
type Copy struct {
	FromHost, From string
	To             string
}

func (c Copy) Summary() Summary {
	return Summary{Kind: "copy", Text: "copy_file " + cmp.Or(c.FromHost, inventory.LocalHost) + ":" + c.From + " to " + c.To}
}

func (c Copy) Check(inventory.Limits) error {
	return cmp.Or(checkPath("from", c.From), checkPath("to", c.To))
}

func (c Copy) Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error) {
	write, err := at.judgePath(ctx, policy.WriteFile, c.To, earlier)
	if err != nil || write.Verdict == policy.Deny {
		return write, err
	}
	if write.paths[0].Dir || strings.HasSuffix(c.To, "/") {
		write, err = at.judgePath(ctx, policy.WriteFile, strings.TrimSuffix(c.To, "/")+"/"+path.Base(c.From), &write)
		if err != nil {
			return write, err
		}
	}
	source, err := at.visit(ctx, c.FromHost)
	if err != nil {
		return write, err
	}
	defer source.Release()
	if !path.IsAbs(c.From) {
		if err := source.Reset(); err != nil {
			return write, fmt.Errorf("on %s, %w; nothing was copied: send it again", source.Destination.Name, err)
		}
	}
	if earlier != nil {
		earlier = &Ruling{Dir: earlier.sourceDir}
	}
	read, err := source.judgePath(ctx, policy.ReadFile, c.From, earlier)
	if err != nil {
		return write, err
	}
	// Whether a path that needs approval exists is not for the agent to learn before.
	if read.Verdict == policy.Allow {
		if read.paths[0].Dir {
			return write, invalid("%s is a directory, and copy_file copies one file: pack it with tar first", c.From)
		}
		read.Reasons = nil // "it only reads" is not true of the copy
	}
	both := Ruling{
		Decision: stricter(write.Decision, read.Decision), Dir: write.Dir, sourceDir: read.Dir, paths: append(write.paths, read.paths...),
		Text: fmt.Sprintf("copy_file %s:%s to %s", source.Destination.Name, read.paths[0].Real, write.paths[0].Real),
	}
	if write.paths[0].Exists {
		both.Diff = "(the copy replaces the file that is there)\n"
	}
	return both, nil
}

func (c Copy) Start(ctx context.Context, at Site, ruling Ruling) (Started, error) {
	source, err := at.visit(ctx, c.FromHost)
	if err != nil {
		return Started{}, err
	}
	from := ruling.paths[1].Real
	return startTask(ruling, source.Release, func(ctx context.Context) Outcome {
		return at.doFileWork(ctx, ruling, func(ctx context.Context, fsys targets.Files, resolved string) (files.Report, error) {
			sourceFiles, err := source.openFiles(ctx, from)
			if err != nil {
				return files.Report{}, err
			}
			defer sourceFiles.Close()
			return files.Copy(ctx, sourceFiles, from, fsys, resolved)
		})
	}), nil
}
