package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

var (
	// ErrIsDir means that a file was wanted, and a directory is there.
	ErrIsDir = errors.New("is a directory")
	// ErrNotDir means the opposite.
	ErrNotDir = errors.New("is not a directory")
	// ErrSpecial means a device, pipe or socket, which may block or never end.
	ErrSpecial = errors.New("is not a regular file")

	errMoved   = errors.New("leads elsewhere than it did a moment ago, through a symbolic link")
	errBlocked = errors.New("lies below a file that is not a directory")
	errGarbled = errors.New("the target's shell gave an answer that does not fit the question: the file tools need ls, dd, head and readlink there")
)

// Files reads a target's files through a shell of its own, so it sees what
// commands see. Paths are real: one that passes through a symbolic link is refused.
//
// It is for one goroutine. Each call returns when its context ends, even on a
// mount that has hung, and all later ones then fail.
type Files struct {
	loan *loan
	err  error // why the shell cannot be asked again
}

// OpenFiles returns the files of the session's target, also while it is busy. With
// sudo they are read as root.
func (s *Session) OpenFiles(ctx context.Context, sudo *Sudo) (*Files, error) {
	loan, err := s.borrow(ctx, s.host.resolvers, sudo)
	if err != nil {
		return nil, err
	}
	return &Files{loan: loan}, nil
}

// Close gives up the shell.
func (f *Files) Close() {
	if f.err == nil {
		f.loan.link.write("exec 3<&-\n")
	}
	f.loan.giveBack(f.err == nil)
}

// Err returns the failure that has made f unusable, if any.
func (f *Files) Err() error { return f.err }

// ask calls a function of scripts/files.sh.
func (f *Files) ask(ctx context.Context, function string, args ...string) ([]byte, error) {
	if f.err != nil {
		return nil, f.err
	}
	var out []byte
	out, f.err = f.loan.askUntimed(ctx, "LC_ALL=C; "+call(function, args...))
	return out, f.err
}

// call returns the code that calls a function with literal arguments.
func call(function string, args ...string) string {
	var b strings.Builder
	b.WriteString(function)
	for _, arg := range args {
		b.WriteString(" " + quote(arg))
	}
	return b.String()
}

// kindError returns what keeps a path from being used as a regular file. kind is
// what examine in scripts/files.sh has set.
func kindError(path, kind string) error {
	causes := map[string]error{
		"regular": nil, "directory": ErrIsDir, "special": ErrSpecial,
		"missing": fs.ErrNotExist, "denied": fs.ErrPermission, "moved": errMoved, "blocked": errBlocked,
	}
	cause, known := causes[kind]
	if !known {
		return errGarbled
	} else if cause == nil {
		return nil
	}
	return &PathError{path, cause}
}

// A PathError says what is wrong with a path.
type PathError struct {
	Path string
	Err  error
}

func (e *PathError) Error() string { return e.Path + " " + e.Err.Error() }
func (e *PathError) Unwrap() error { return e.Err }

// CheckDir reports a path that is no directory.
func (f *Files) CheckDir(ctx context.Context, path string) error {
	out, err := f.ask(ctx, call("examine", path)+`; printf %s "$kind"`)
	switch kind := string(out); {
	case err != nil, kind == "directory":
		return err
	case kind == "regular", kind == "special":
		return &PathError{path, ErrNotDir}
	default:
		return kindError(path, kind)
	}
}

// CheckWritable reports why [Session.WriteFile] would refuse a path.
func (f *Files) CheckWritable(ctx context.Context, path string) error {
	out, err := f.ask(ctx, call("examine_for_writing", path)+`; printf %s "$kind"`)
	if err != nil || string(out) == "missing" {
		return err
	}
	return kindError(path, string(out))
}

// A File is a regular file that is being read. The next Open, or Close, ends it.
type File struct {
	Size int64 // zero for most files of /proc
	Perm fs.FileMode

	ctx    context.Context
	files  *Files
	path   string
	unread []byte
	blocks int // asked for last
	err    error
}

// Most files take one round trip. Longer ones are fetched in growing pieces.
const (
	blockSize   = 64 << 10 // as in read_blocks
	firstBlocks = 2
	mostBlocks  = 64
)

// Open opens a file. ctx bounds its reading too.
func (f *Files) Open(ctx context.Context, path string) (*File, error) {
	out, err := f.ask(ctx, "open_file", path, strconv.Itoa(firstBlocks))
	if err != nil {
		return nil, err
	}
	kind, out, _ := bytes.Cut(out, []byte{'\n'})
	if err := kindError(path, string(kind)); err != nil {
		return nil, err
	}
	line, out, _ := bytes.Cut(out, []byte{0})
	file := &File{ctx: ctx, files: f, path: path, blocks: firstBlocks}
	var ok bool
	file.Perm, file.Size, ok = parseLongListing(string(line))
	if !ok {
		return nil, errGarbled
	}
	file.take(out)
	return file, nil
}

// take takes what read_blocks has printed.
func (f *File) take(out []byte) {
	data, ok := bytes.CutSuffix(out, []byte{'+'})
	switch {
	case !ok:
		f.err = fmt.Errorf("reading %s failed on the target: `cat` shows why", f.path)
		return
	case len(data) == 0, f.Size > 0 && len(data) < f.blocks*blockSize: // in /proc, a short read is not the last
		f.err = io.EOF
	}
	f.unread = data
}

func (f *File) Read(p []byte) (int, error) {
	if len(f.unread) == 0 && f.err == nil {
		f.blocks = min(4*f.blocks, mostBlocks)
		out, err := f.files.ask(f.ctx, "read_blocks", strconv.Itoa(f.blocks))
		if err != nil {
			return 0, err
		}
		f.take(out)
	}
	if len(f.unread) == 0 {
		return 0, f.err
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

// parseLongListing reads a line of `ls -ln`, the one way to a file's size that
// every system has.
func parseLongListing(line string) (perm fs.FileMode, size int64, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 5 || len(fields[0]) < 10 {
		return 0, 0, false
	}
	for _, letter := range fields[0][1:10] {
		perm <<= 1
		if !strings.ContainsRune("-ST", letter) {
			perm |= 1
		}
	}
	if line[0] == '-' { // a device has its numbers there
		size, _ = strconv.ParseInt(fields[4], 10, 64)
	}
	return perm, size, true
}
