package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"termgate/gateway/files"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets"
)

// WriteFile stores content as a file or, with oldText, in place of the one
// occurrence of that in the file.
func (g *Gateway) WriteFile(ctx context.Context, caller Caller, file File, content string, oldText *string, wait Wait) Result {
	limit := g.options.Limits.InputBytes
	t := &fileTool{kind: "write", text: "write_file", access: policy.WriteFile, weight: len(content), err: checkUnmasked(content)}
	if len(content) > limit {
		t.err = fmt.Errorf("content has %d bytes, and the limit is %d: copy_file moves files of any size", len(content), limit)
	}
	if strings.HasSuffix(file.Path, "/") {
		t.err = errors.New("path ends in /, and so names a directory: add the name of a file")
	}
	if oldText != nil {
		t.err = cmp.Or(t.err, checkUnmasked(*oldText))
	}
	t.prepare = func(r *run, at site, ruled *ruling) error {
		if ruled.Verdict != policy.Ask {
			return nil
		}
		if err := r.checkShown(content); err != nil {
			return err
		}
		resolved := ruled.paths[0].Real
		fsys, err := r.openFiles(at, resolved)
		if err != nil {
			return err
		}
		defer fsys.Close()
		change, err := files.Edit(fsys, resolved, content, oldText, limit)
		// Until a person agrees, the agent may not learn what such a file holds, even
		// from whether old_text is in it.
		if err != nil && (slices.Contains(ruled.Effects, policy.Secret) || slices.Contains(ruled.Effects, policy.Outside)) {
			ruled.diff, ruled.premise = "(no change can be made: "+err.Error()+")\n", err.Error()
			return nil
		}
		ruled.diff, ruled.premise = change.Diff(resolved, r.job.known.all), receipt.Hash([]byte(change.Old))
		return err
	}
	t.work = func(ctx context.Context, r *run, fsys targets.Files, resolved string, _ policy.Facts) (files.Report, error) {
		// Two edits of one file that arrive together must not undo each other.
		r.site.session.connection.editing.Lock()
		defer r.site.session.connection.editing.Unlock()
		change, err := files.Edit(fsys, resolved, content, oldText, limit)
		if err != nil {
			return files.Report{}, err
		}
		if oldText == nil && change.New != content {
			r.notify("the file kept its line ends and byte order mark, which content did not have: to change those, use execute_command")
		}
		stored, err := files.Write(ctx, fsys, resolved, strings.NewReader(change.New), 0o644)
		return r.reportStored(resolved, stored, err)
	}
	return g.runFileTool(ctx, caller, file, t, wait)
}

func (r *run) reportStored(name string, stored files.Stored, err error) (files.Report, error) {
	if err != nil {
		return files.Report{}, err
	}
	r.update(func() { r.record.ContentSHA256 = stored.SHA256 })
	return files.Report{Text: fmt.Sprintf("wrote %d bytes to %s, sha256 %s\n", stored.Bytes, name, stored.SHA256)}, nil
}

// CopyFile copies a file, on one target or between two. If to is a directory,
// the file goes into it. The run belongs to the target that is written.
func (g *Gateway) CopyFile(ctx context.Context, caller Caller, from, to File, wait Wait) Result {
	fromHost := cmp.Or(from.Host, LocalHost)
	t := &fileTool{kind: "copy", text: "copy_file " + fromHost + ":" + from.Path + " to", access: policy.WriteFile}
	if from.Path == "" {
		t.err = errors.New("from is empty: name a file")
	}
	var source *ruling
	t.prepare = func(r *run, at site, ruled *ruling) (err error) {
		if ruled.paths[0].Dir || strings.HasSuffix(to.Path, "/") {
			if *ruled, err = r.judgePath(at, policy.WriteFile, strings.TrimSuffix(to.Path, "/")+"/"+path.Base(from.Path), ruled); err != nil {
				return err
			}
		}
		origin, err := r.enter(Place{Host: from.Host})
		if err != nil {
			return err
		}
		defer g.release(origin.session, r)
		read, err := r.judgePath(origin, policy.ReadFile, from.Path, source)
		if err != nil {
			return err
		}
		// Whether a path that needs approval exists is not for the agent to learn before.
		if read.Verdict == policy.Allow {
			if read.paths[0].Dir {
				return fmt.Errorf("%s is a directory, and copy_file copies one file: pack it with tar first", from.Path)
			}
			read.Reasons = nil // "it only reads" is not true of the copy
		}
		if ruled.paths[0].Exists {
			ruled.diff = "(the copy replaces the file that is there)\n"
		}
		source, ruled.paths, ruled.Decision = &read, append(ruled.paths, read.paths...), stricter(ruled.Decision, read.Decision)
		ruled.text = fmt.Sprintf("copy_file %s:%s to %s", origin.name, read.paths[0].Real, ruled.paths[0].Real)
		return nil
	}
	t.work = func(ctx context.Context, r *run, fsys targets.Files, resolved string, _ policy.Facts) (files.Report, error) {
		origin, err := r.enter(Place{Host: from.Host})
		if err != nil {
			return files.Report{}, err
		}
		defer g.release(origin.session, r)
		sourceFiles, err := r.openFiles(origin, source.paths[0].Real)
		if err != nil {
			return files.Report{}, err
		}
		defer sourceFiles.Close()
		stored, err := files.Copy(ctx, sourceFiles, source.paths[0].Real, fsys, resolved)
		return r.reportStored(resolved, stored, err)
	}
	return g.runFileTool(ctx, caller, to, t, wait)
}
