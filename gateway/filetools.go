package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
		err = explainMissing(t.prepare(r, at, &ruled), ruled)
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
	if err != nil {
		return r.failure(explainMissing(err, r.ruling))
	}
	if report.More != "" {
		r.notify(report.More)
	}
	return ending{status: receipt.Succeeded}
}

// explainMissing says what is missing in place of which system call failed. That
// is the last of a tool's paths: its only one, or the source of a copy.
func explainMissing(err error, ruled ruling) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%s does not exist: list_directory shows what does", ruled.paths[len(ruled.paths)-1].Real)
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
		return files.Read(ctx, fsys, resolved, files.Page{First: offset, Lines: limit, Bytes: g.reportBytes()}, r.masker())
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
		return files.Search(ctx, fsys, resolved, files.Query{Pattern: compiled, Glob: glob, Bytes: g.reportBytes(), Skip: skip, Mask: r.masker()})
	}
	dir.Path = cmp.Or(dir.Path, ".")
	return g.runFileTool(ctx, caller, dir, t, wait)
}
