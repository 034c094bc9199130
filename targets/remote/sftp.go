package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/pkg/sftp"

	"termgate/targets"
)

// files is a host's file system, over one SFTP session that all callers share
// and that is started again when it has ended.
type files struct {
	pool *pool
	// lock guards session. It is a channel so that a wait for it can be cancelled.
	lock    chan struct{}
	session *sftpSession
}

type sftpSession struct {
	client *sftp.Client
	link   *link
	ended  chan struct{}
}

func newFiles(p *pool) *files { return &files{pool: p, lock: make(chan struct{}, 1)} }

func (f *files) connect(ctx context.Context) (*sftp.Client, error) {
	select {
	case f.lock <- struct{}{}:
		defer func() { <-f.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if f.session == nil || isClosed(f.session.ended) || f.session.link.isDead() {
		session, err := startSFTP(ctx, f.pool)
		if err != nil {
			return nil, err
		}
		f.session = session
	}
	return f.session.client, nil
}

func startSFTP(ctx context.Context, p *pool) (*sftpSession, error) {
	c, err := p.open(ctx, sessionChannel, nil, p.timeout)
	if err != nil {
		return nil, err
	}
	s := newStream(c)
	go func() { _, _ = io.Copy(io.Discard, c.Stderr()) }() // unread, it would use up the window
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, timeoutError(p.timeout))
	defer cancel()

	client, err := await(ctx, func() (*sftp.Client, error) {
		if err := c.request(ctx, "subsystem", struct{ Name string }{"sftp"}); err != nil {
			return nil, err
		}
		return sftp.NewClientPipe(&loginOutputSkipper{Reader: bufio.NewReader(s)}, s, sftp.UseConcurrentWrites(true))
	})
	if err != nil {
		s.Close()
		if ctx.Err() != nil {
			return nil, fmt.Errorf("starting SFTP on %s: %w", p.name, err)
		}
		return nil, fmt.Errorf("%s offers no SFTP, which reading and writing files needs (%w); "+
			"use commands such as cat, or give its SSH server an sftp subsystem", p.name, err)
	}
	session := &sftpSession{client: client, link: c.link, ended: make(chan struct{})}
	go func() {
		_ = client.Wait() // the calls in flight report it
		close(session.ended)
	}()
	return session, nil
}

// loginOutputSkipper skips what the login shell prints before it starts the
// SFTP server. That is text, and the server's first byte is zero.
type loginOutputSkipper struct {
	*bufio.Reader
	found bool
}

func (r *loginOutputSkipper) Read(p []byte) (int, error) {
	for !r.found {
		b, err := r.ReadByte()
		if err != nil {
			return 0, err
		}
		if b == 0 {
			r.found = true
			_ = r.UnreadByte() // cannot fail after a ReadByte
		}
	}
	return r.Reader.Read(p)
}

// do runs one operation, and names it and its path in any error.
func (f *files) do(op, path string, operation func(*sftp.Client) error) error {
	client, err := f.connect(context.Background())
	if err != nil {
		return err
	}
	return pathError(op, path, operation(client))
}

func pathError(op, path string, err error) error {
	var named *fs.PathError
	if err == nil || errors.As(err, &named) {
		return err
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

func (f *files) Open(path string) (io.ReadCloser, error) {
	var r io.ReadCloser
	err := f.do("open", path, func(c *sftp.Client) error {
		// The server takes one request at a time, and opening a pipe would hold
		// it for every caller.
		switch info, err := c.Stat(path); {
		case err != nil:
			return err
		case info.Mode()&fs.ModeNamedPipe != 0:
			return errors.New("is a named pipe")
		case info.IsDir():
			return syscall.EISDIR
		}
		file, err := c.Open(path)
		if err == nil {
			r = &fileReader{file: file}
		}
		return err
	})
	return r, err
}

func (f *files) Create(path string) (targets.File, error) {
	var w targets.File
	err := f.do("create", path, func(c *sftp.Client) error {
		file, err := c.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		if err != nil {
			// This version of SFTP has no code for a file that exists.
			if _, statErr := c.Lstat(path); statErr == nil {
				return fs.ErrExist
			}
			return err
		}
		if err := file.Chmod(0o600); err != nil {
			return errors.Join(err, file.Close(), c.Remove(path))
		}
		w = &fileWriter{file: file}
		return nil
	})
	return w, err
}

func (f *files) Lstat(path string) (targets.Info, error) {
	var described targets.Info
	err := f.do("lstat", path, func(c *sftp.Client) error {
		info, err := c.Lstat(path)
		if err == nil {
			described = describe(info)
		}
		return err
	})
	return described, err
}

func (f *files) ReadDir(path string) ([]targets.Info, error) {
	var described []targets.Info
	err := f.do("readdir", path, func(c *sftp.Client) error {
		entries, err := c.ReadDir(path)
		for _, info := range entries {
			described = append(described, describe(info))
		}
		return err
	})
	return described, err
}

func (f *files) Readlink(path string) (string, error) {
	var destination string
	err := f.do("readlink", path, func(c *sftp.Client) (err error) {
		destination, err = c.ReadLink(path)
		return err
	})
	return destination, err
}

func (f *files) MkdirAll(path string) error {
	return f.do("mkdir", path, func(c *sftp.Client) error { return c.MkdirAll(path) })
}

func (f *files) Rename(from, to string) error {
	return f.do("rename", from, func(c *sftp.Client) error {
		if _, ok := c.HasExtension("posix-rename@openssh.com"); ok {
			return c.PosixRename(from, to)
		}
		return c.Rename(from, to) // fails rather than replace in two steps
	})
}

func (f *files) Remove(path string) error {
	return f.do("remove", path, func(c *sftp.Client) error { return c.Remove(path) })
}

// Close leaves the session open for the next caller. It ends with its link.
func (f *files) Close() error { return nil }

func describe(info fs.FileInfo) targets.Info {
	stat := info.Sys().(*sftp.FileStat)
	return targets.Info{FileInfo: info, UID: int(stat.UID), GID: int(stat.GID)}
}
