package policy

import (
	"path"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// This file finds the changes to files that cannot be undone, or that lock people out.

const (
	// systemDirs hold what the machine needs in order to start, and the files of databases.
	systemDirs = "/etc/*|/private/etc/*|/boot/*|/usr/*|/bin/*|/sbin/*|/lib/*|/lib64/*|/var/spool/cron/*|" +
		"/var/lib/mysql/*|/var/lib/postgresql/*|/var/lib/pgsql/*|/var/lib/mongo*/*|/var/lib/redis/*|/var/lib/etcd/*|/var/lib/docker/*|/var/lib/dpkg/*|/var/lib/rpm/*|" +
		"/var/lib/elasticsearch/*|/var/lib/opensearch/*|/var/lib/kafka/*|/var/lib/zookeeper/*|/var/lib/cassandra/*|/var/lib/clickhouse/*|/var/lib/rabbitmq/*|" +
		"/var/lib/prometheus/*|/var/lib/influxdb/*|/var/lib/ceph/*|/var/lib/containerd/*|/var/lib/kubelet/*|/var/lib/libvirt/images/*"
	// loginFiles are what people write by hand at the top of a home.
	loginFiles = ".bashrc|.bash_profile|.bash_login|.bash_aliases|.profile|.zshrc|.zshenv|.zprofile|.gitconfig|.vimrc|.tmux.conf"
	// In accessDirs even a new file can lock people out.
	accessDirs = "/etc/ssh/*|/etc/sudoers.d/*|/etc/pam.d/*|/etc/security/*|/etc/netplan/*|/etc/network/*|/etc/systemd/network/*|/etc/iptables/*"
	// disposableNames are those of directories that a build or a program makes again.
	disposableNames = "build*|*-build|*_build|dist|out|output|target|obj|node_modules|vendor|venv|.venv*|env|coverage|htmlcov|*.egg-info|" +
		"*cache*|tmp*|.tmp*|temp|*-tmp|*_tmp|scratch|.npm|.pnpm-store|.tox|.nox|.next|.nuxt|.turbo|.gradle|.terraform|.nyc_output"
)

var (
	isInSystemDir = word.Compile(systemDirs)
	isDisposable  = word.Compile(disposableNames)
)

// judgeSystemFile judges a change to a path that may be the system's. Adding a
// file to a program's own directory, as to /etc/nginx/conf.d, loses nothing.
func (a *analysis) judgeSystemFile(role table.Role, e Entry, at, shown string) {
	inHome := a.facts.Home != "/" && within(at, a.facts.Home)
	if role == table.Create || !isInSystemDir(at+"/") || within(at, a.facts.Workspace) && a.facts.Workspace != "/" || inHome {
		return
	}
	replaces := e.Exists && (!e.Dir || !within(at, "/usr/local"))
	if removes(role) || replaces || path.Dir(at) == "/etc" || word.Like(accessDirs, at) {
		a.note(Destructive, verb(role)+" what the system depends on:", shown)
	}
}

// judgeLoginFile judges the loss of all that a file such as ~/.bashrc holds.
func (a *analysis) judgeLoginFile(role table.Role, e Entry, shown string) {
	loses := role == table.Overwrite || role == table.Remove || role == table.Purge
	if loses && e.Exists && path.Dir(e.Link) == a.facts.Home && word.Like(loginFiles, path.Base(e.Link)) {
		a.record(finding{effect: Destructive, what: "discards the account's settings in", object: shown, hint: "append with >>"})
	}
}

// judgeTreeContents judges what goes away with a whole tree.
func (a *analysis) judgeTreeContents(at, shown string) {
	switch {
	case a.holdsOwnFiles(at):
		a.note(Forbidden, "takes away termgate's own state or configuration with", shown)
	case at == a.facts.Workspace:
		a.note(Destructive, "takes away the whole workspace:", shown)
	case a.facts.holdsSecrets(at) && !isDisposable(path.Base(at)):
		a.note(Secret, "takes away a directory that holds secrets:", shown)
	}
}

// judgeRemoval judges where files are removed recursively.
func (a *analysis) judgeRemoval(at, shown string) {
	if !a.isWorkArea(at) {
		a.record(finding{
			effect: Destructive, what: "removes files recursively outside the workspace or, without one, outside the home and /tmp:",
			object: shown, hint: a.directoryHint(shown),
		})
	}
}

// judgeEmptying judges the removal of all that a directory holds.
func (a *analysis) judgeEmptying(dir, shown string) {
	switch {
	case a.isRootOrHome(dir):
		a.note(Forbidden, "removes everything in", dir)
	case dir == a.facts.Workspace:
		a.note(Destructive, "takes away the whole workspace:", shown)
	case word.Like("*/.git|*/.git/objects|*/.git/refs", dir) && !a.facts.isScratch(dir):
		a.note(Destructive, "removes a repository's history:", shown)
	case path.Dir(dir) == a.facts.Home && !isDisposable(strings.ToLower(path.Base(dir))):
		a.note(Destructive, "removes a whole directory at the top of the home:", shown)
	}
}

// isScratch reports whether a path is a temporary one, and in no place where people keep work.
func (f *Facts) isScratch(at string) bool {
	return f.isTemporary(at) && !within(at, f.Home) && !within(at, f.Workspace)
}
