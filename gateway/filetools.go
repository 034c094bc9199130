package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"termgate/gateway/files"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets"
)

// A File is a path on a target. A relative one is taken from the directory of
// the caller's default session there.
type File struct{ Host, Path string }

// fileTool is the action of a tool that works on one path.
type fileTool struct {
	kind, text string
	path       string
	access     policy.Access
	weight     int
	err        error
	// prepare, if set, adds to a ruling that is not a denial.
	prepare func(r *run, at site, ruled *ruling) error
	work    func(ctx context.Context, r *run, fsys targets.Files, resolved string, facts policy.Facts) (files.Report, error)
}

func (t *fileTool) outline() outline {
	return outline{kind: t.kind, text: t.text, weight: t.weight, err: t.err}
}

func (t *fileTool) judge(r *run, at site, earlier *ruling) (ruling, error) {
	ruled, err := r.judgePath(at, t.access, t.path, earlier)
	if err == nil && ruled.Verdict != policy.Deny && t.prepare != nil {
		err = t.prepare(r, at, &ruled)
	}
	return ruled, err
}

// judgePath rules on one access to a path.
func (r *run) judgePath(at site, access policy.Access, name string, earlier *ruling) (ruling, error) {
	facts := r.facts(at, at.session.shell.State())
	if earlier != nil {
		facts.Dir = earlier.dir
	}
	decision, entry, err := policy.JudgeFile(access, absolute(name, facts), facts, r.lookup(at))
	if err == nil && decision.Verdict != policy.Deny && entry.Real == "" {
		err = fmt.Errorf("%s cannot be resolved: its symbolic links go round in a circle", name)
	}
	return ruling{Decision: decision, dir: facts.Dir, paths: []policy.Entry{entry}}, err
}

// openFiles returns a site's files, held to the workspace if resolved lies in it.
func (r *run) openFiles(at site, resolved string) (targets.Files, error) {
	root := at.session.shell.Workspace
	if !within(resolved, root) {
		root = ""
	}
	return at.session.connection.Target().Files(r.ctx, root)
}

func (t *fileTool) perform(r *run, at site) ending {
	resolved := r.ruling.paths[0].Real
	fsys, err := r.openFiles(at, resolved)
	if err != nil {
		return r.failure(err)
	}
	defer fsys.Close()
	ctx, cancel := context.WithTimeoutCause(r.ctx, r.g.options.Limits.Timeout, errTimeout)
	defer cancel()
	report, err := t.work(ctx, r, fsys, resolved, r.facts(at, at.session.shell.State()))
	_, _ = io.WriteString(&r.output.Stdout, report.Text) // a stream takes every write
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: list_directory shows what there is, and a relative path starts at %s", err, r.ruling.dir)
	}
	if err != nil {
		return r.failure(err)
	}
	if report.More != "" {
		r.notify(report.More)
	}
	return ending{status: receipt.Succeeded}
}

func (g *Gateway) runFileTool(ctx context.Context, caller Caller, file File, t *fileTool, wait Wait) Result {
	t.path = file.Path
	t.text = strings.TrimSpace(t.text + " " + file.Path)
	if file.Path == "" {
		t.err = cmp.Or(t.err, errors.New("a path is empty: name a file"))
	}
	return g.newJob(caller, Narrowing{}, false, task{Place{Host: file.Host}, t}).perform(ctx, wait)
}

// reportBytes leaves room in a reply for masks that are longer than their secrets.
func (g *Gateway) reportBytes() int { return g.options.Limits.ReplyBytes / 16 * 15 }

// List names what a directory holds, to a depth; zero means one.
func (g *Gateway) List(ctx context.Context, caller Caller, dir File, depth int, wait Wait) Result {
	t := &fileTool{kind: "list", text: "list_directory", access: policy.List}
	if depth < 0 {
		t.err = errors.New("depth must be 1 or more")
	}
	t.work = func(ctx context.Context, _ *run, fsys targets.Files, resolved string, facts policy.Facts) (files.Report, error) {
		own := func(dir string) bool { return slices.Contains(facts.Protected, dir) }
		return files.List(ctx, fsys, resolved, depth, g.reportBytes(), own)
	}
	dir.Path = cmp.Or(dir.Path, ".")
	return g.runFileTool(ctx, caller, dir, t, wait)
}

// ReadFile returns lines of a text file, from line offset on; the first is 1.
// A limit of zero means as many as fit a reply.
func (g *Gateway) ReadFile(ctx context.Context, caller Caller, file File, offset, limit int, wait Wait) Result {
	t := &fileTool{kind: "read", text: "read_file", access: policy.ReadFile}
	if offset < 0 || limit < 0 {
		t.err = errors.New("offset and limit count lines, and cannot be negative: `tail` shows the end of a file")
	}
	t.work = func(ctx context.Context, r *run, fsys targets.Files, resolved string, _ policy.Facts) (files.Report, error) {
		return files.Read(ctx, fsys, resolved, files.Page{First: offset, Lines: limit, Bytes: g.reportBytes()}, r.masker)
	}
	return g.runFileTool(ctx, caller, file, t, wait)
}

// Search finds the lines that match a regular expression, in the files below a
// directory that glob selects. It opens no secret file.
func (g *Gateway) Search(ctx context.Context, caller Caller, dir File, pattern, glob string, wait Wait) Result {
	t := &fileTool{kind: "search", text: fmt.Sprintf("search_files %q %q", pattern, cmp.Or(glob, "*")), access: policy.Search}
	const maxPattern = 4 << 10
	var compiled *regexp.Regexp
	if pattern == "" || len(pattern)+len(glob) > maxPattern {
		t.err = fmt.Errorf("pattern must not be empty, or with glob over %d bytes", maxPattern)
	} else if compiled, t.err = regexp.Compile(pattern); t.err != nil {
		t.err = fmt.Errorf(`%w; pattern is an RE2 expression, in which \ makes the next character literal`, t.err)
	}
	t.err = cmp.Or(t.err, files.CheckGlob(glob))
	t.work = func(ctx context.Context, r *run, fsys targets.Files, resolved string, facts policy.Facts) (files.Report, error) {
		skip := func(name string) bool { return policy.Private(name, facts) }
		return files.Search(ctx, fsys, resolved, files.Query{Pattern: compiled, Glob: glob, Bytes: g.reportBytes(), Skip: skip, Mask: r.masker})
	}
	dir.Path = cmp.Or(dir.Path, ".")
	return g.runFileTool(ctx, caller, dir, t, wait)
}

// WriteFile stores content as a file or, with oldText, in place of the one
// occurrence of that in the file.
func (g *Gateway) WriteFile(ctx context.Context, caller Caller, file File, content string, oldText *string, wait Wait) Result {
	limit := g.options.Limits.InputBytes
	t := &fileTool{kind: "write", text: "write_file", access: policy.WriteFile, weight: len(content), err: checkUnmasked(content)}
	if len(content) > limit {
		t.err = fmt.Errorf("content has %d bytes, and the limit is %d: copy_file moves files of any size", len(content), limit)
	}
	if oldText != nil {
		t.err = cmp.Or(t.err, checkUnmasked(*oldText))
	}
	t.prepare = func(r *run, at site, ruled *ruling) error {
		if ruled.Verdict != policy.Ask {
			return nil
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
		ruled.diff, ruled.premise = change.Diff(resolved, r.masker), receipt.Hash([]byte(change.Old))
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
		if ruled.paths[0].Dir {
			if *ruled, err = r.judgePath(at, policy.WriteFile, to.Path+"/"+path.Base(from.Path), ruled); err != nil {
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

// stricter is the decision on doing both.
func stricter(a, b policy.Decision) policy.Decision {
	if b.Verdict < a.Verdict {
		a, b = b, a
	}
	a.Effects, a.Reasons = union(slices.Clone(a.Effects), b.Effects), union(slices.Clone(a.Reasons), b.Reasons)
	a.Risk, a.ReadOnly = higherRisk(a.Risk, b.Risk), a.ReadOnly && b.ReadOnly
	return a
}
