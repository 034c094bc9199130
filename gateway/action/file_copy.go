package action

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"termgate/gateway/files"
	"termgate/gateway/inventory"
	"termgate/policy"
	"termgate/targets/shell"
)

// Copy copies a file to the run's target, from that or another. If To is a
// directory, the file goes into it.
type Copy struct {
	FromHost, From string
	To             string
	// Sudo acts as root at each end that is on an SSH host, or at both if none is.
	Sudo bool
}

// ends returns the sites that are written and read. The lease of the second must be released.
func (c Copy) ends(ctx context.Context, at Site) (to, from Site, err error) {
	from, err = at.visit(ctx, c.FromHost)
	if err != nil {
		return to, from, err
	}
	toLocal, fromLocal := at.Destination.Local(), from.Destination.Local()
	return at.asRoot(c.Sudo && (!toLocal || fromLocal)), from.asRoot(c.Sudo && (!fromLocal || toLocal)), nil
}

func (c Copy) Summary() Summary {
	return Summary{Kind: "copy", Text: withSudo(c.Sudo, "copy_file "+cmp.Or(c.FromHost, inventory.LocalHost)+":"+c.From+" to "+c.To)}
}

func (c Copy) Check(inventory.Limits) error {
	return cmp.Or(checkPath("from", c.From), checkPath("to", c.To))
}

func (c Copy) Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error) {
	at, source, err := c.ends(ctx, at)
	if err != nil {
		return Ruling{}, err
	}
	defer source.Release()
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
	if !path.IsAbs(c.From) {
		if err := source.Reset(true); err != nil {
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
		Text: withSudo(c.Sudo, fmt.Sprintf("copy_file %s:%s to %s", source.Destination.Name, read.paths[0].Real, write.paths[0].Real)),
	}
	if read.Verdict == policy.Ask {
		both.Source = &source.Key
	}
	if write.paths[0].Exists {
		both.Diff = "(the copy replaces the file that is there)\n"
	}
	if both.Verdict != policy.Ask {
		return both, nil
	}
	return both, at.beforeAsking(ctx, write.paths[0].Real, func(context.Context, *shell.Files) error { return nil })
}

func (c Copy) Start(ctx context.Context, at Site, ruling Ruling) (Started, error) {
	at, source, err := c.ends(ctx, at)
	if err != nil {
		return Started{}, err
	}
	to, from := ruling.paths[0].Real, ruling.paths[1].Real
	return at.startFileWork(ruling, source.Release, func(ctx context.Context) (report files.Report, err error) {
		unlock, err := at.LockFile(ctx, to)
		if err != nil {
			return report, err
		}
		defer unlock()
		err = source.useFiles(ctx, func(fsys *shell.Files) error {
			report, err = files.Copy(ctx, fsys, from, at.storeFile, to)
			return err
		})
		return report, err
	})
}
