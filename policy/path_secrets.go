package policy

import (
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/word"
)

// These patterns are in lower case, and so are the paths compared with them.
const (
	secretNames = ".env|.env.*|.env-*|.env_*|.env~|*.env|.envrc|.pgpass|.netrc|_netrc|.my.cnf|.mylogin.cnf|.git-credentials|.npmrc|.pypirc|.htpasswd|" +
		".vault-token|.s3cfg|.boto|.*_history|id_rsa*|id_dsa*|id_ecdsa*|id_ed25519*|ssh_host_*_key|*.key|*key.pem|privkey*.pem|*.p12|*.pfx|*.jks|*.ppk|*.keytab|*.tfstate|" +
		"*.tfstate.backup|.terraformrc|.dockercfg|.msmtprc|kubeconfig|*.kubeconfig|*.nmconnection|*.kdbx|debian.cnf|" +
		"*.keyring|*.keystore|.erlang.cookie|gitlab-secrets.json|sasl_passwd*|*passwd-s3fs|.smbcredentials|.pg_service.conf|.vault_pass*|.dev.vars|acme.json"
	// archiveNames are no secrets, but their bytes are those of the files in them.
	archiveNames   = "*.tar|*.tar.gz|*.tgz|*.tar.bz2|*.tar.xz|*.tar.zst|*.zip"
	publicNames    = "*.pub|*.example|*.sample|*.template|*.dist|*.defaults|*.md"
	publicSSHNames = "*.pub|config|known_hosts*|authorized_keys*"
	secretPaths    = "*/.aws/credentials|*/.kube/config|*/.docker/config.json|*/.config/gh/hosts.yml|*/.cargo/credentials*|*/.gem/credentials|" +
		"*/.config/git/credentials|*/.config/rclone/rclone.conf|*/.terraform.d/credentials*|*/.m2/settings.xml|" +
		"*/.kube/*.yaml|*/.kube/*.yml|*/.kube/config.*|*/.config/containers/auth.json|/run/user/*/containers/auth.json|/run/containers/*/auth.json|*/.composer/auth.json|*/.config/composer/auth.json|*/.gradle/gradle.properties|" +
		"*/.config/hub|*/.config/glab-cli/config.yml|*/.config/sops/age/keys.txt|/users/*/sops/age/keys.txt|*/.cache/huggingface/token|*/.huggingface/token|" +
		"/etc/ipsec.secrets|/etc/ppp/*-secrets|/etc/letsencrypt/accounts/*/private_key.json|/var/lib/kubelet/pki/kubelet-client*|" +
		"/etc/shadow*|/etc/gshadow*|/etc/master.passwd|/private/etc/master.passwd|/etc/security/opasswd|/etc/kubernetes/*.conf|/etc/rancher/k3s/k3s.yaml|/var/backups/*shadow*|" +
		"*/.config/openstack/clouds.yaml|*/.config/doctl/config.yaml|*/.config/hcloud/cli.toml|*/.config/argocd/config|/etc/openstack/clouds.yaml|" +
		"/etc/rancher/rke2/rke2.yaml|/var/lib/rancher/*token|/var/lib/ceph/*/keyring|/var/lib/kubelet/pods/*~secret/*|/var/lib/kubelet/pods/*/token|/var/lib/tailscale/*.state|" +
		"/etc/gitlab/initial_root_password|/etc/gitlab-runner/config.toml|/etc/pgbouncer/userlist.txt|/etc/corosync/authkey|/var/lib/systemd/credential.secret|/swapfile|/swap.img|" +
		"/proc/*/environ|/proc/*/mem|/proc/kcore|/dev/mem|/dev/kmem|" + disks
	// All that lies in one of these is a secret.
	secretDirs = "*" + runDirPrefix + "*/*|*" + stageDirPrefix + "*/*|*/.ssh/*|*/.gnupg/*|*/.password-store/*|*/.aws/sso/*|*/.aws/cli/*|*/.config/gcloud/*|*/.azure/*|/library/keychains/*|/users/*/library/keychains/*|*/.local/share/keyrings/*|" +
		"/etc/ssl/private/*|/etc/wireguard/*|/run/secrets/*|/var/run/secrets/*|/run/credentials/*|/etc/networkmanager/system-connections/*|" +
		"/etc/pki/tls/private/*|/etc/ipsec.d/private/*|/etc/pve/priv/*|/etc/credstore/*|/var/lib/jenkins/secrets/*|/var/lib/etcd/member/*"
	// These hold some secret further down, as do the directories in the two lists above.
	secretParents = "/users/*/library|/users/*/library/application support|/users/*/sops|/users/*/sops/age|/run/user/*|/run/containers/*|/etc/letsencrypt/accounts/*|" +
		"/var/lib/kubelet/pods/*|/var/lib/ceph/*|/var/lib/rancher/k3s|/var/lib/rancher/rke2|/var/lib/rancher/*/server|" +
		"/etc/letsencrypt/live|/etc/letsencrypt/archive|/etc/letsencrypt/archive/*|/etc|/private/etc|/etc/ssh|/etc/ssl|/etc/letsencrypt|/etc/kubernetes|/proc|/dev|/run|/root|/home|/users"
	disks = "/dev/sd*|/dev/hd*|/dev/vd*|/dev/xvd*|/dev/nvme*|/dev/mmcblk*|/dev/md*|/dev/dm-*|/dev/mapper/*|/dev/loop*|/dev/nbd*|/dev/rbd*|/dev/drbd*|/dev/zd*|/dev/disk*|/dev/rdisk*"
)

var (
	isSecretName   = word.Compile(secretNames)
	isArchive      = word.Compile(archiveNames)
	isSecretPath   = word.Compile(secretPaths)
	isInSecretDir  = word.Compile(secretDirs)
	isSecretParent = word.Compile(secretParents + parentsIn(secretPaths+"|"+secretDirs))
	isDevice       = word.Compile(disks + "|/dev/mem|/dev/kmem|/dev/port|/proc/sysrq-trigger|/proc/sys/*|/sys/*|/boot/*")
)

// parentsIn returns further alternatives for a pattern: the directories that its
// paths lead through, as far as they are spelt out.
func parentsIn(patterns string) string {
	var parents strings.Builder
	for pattern := range strings.SplitSeq(patterns, "|") {
		for end := 2; end < len(pattern) && pattern[end] != '*'; end++ {
			if pattern[end] == '/' {
				parents.WriteString("|" + pattern[:end])
			}
		}
	}
	return parents.String()
}

// isSecret reports whether a file's path marks it as holding credentials.
func isSecret(name string) bool {
	name = strings.ToLower(name)
	if !strings.HasPrefix(name, "/") {
		name = "./" + name
	}
	base := path.Base(name)
	if strings.Contains(name, "/.ssh/") {
		return !word.Like(publicSSHNames, base)
	}
	return isSecretName(base) && !word.Like(publicNames, base) || isSecretPath(name) || isInSecretDir(name)
}

// isSecretEntry judges a file by its own name and by where it leads. Changing
// any file in .ssh can let someone in, so there even the public ones count.
func isSecretEntry(e Entry, at string, changing bool) bool {
	if changing && strings.Contains(at+"/", "/.ssh/") {
		return true
	}
	if e.Dir || changing && isDevice(at) { // a directory named .env is a Python environment
		return false
	}
	if !changing && word.Like("/proc/*/fd/pipe:*", at) && !dependsOnProcess(e.Path) { // a password may be on its way through it
		return true
	}
	return isSecret(at) || e.Link != at && isSecret(e.Link)
}

// holdsSecrets reports whether a directory is known to have secrets below it.
func (f *Facts) holdsSecrets(dir string) bool {
	if within(f.Home, dir) {
		return true
	}
	dir = strings.ToLower(dir)
	parent := path.Dir(dir)
	return isSecretParent(dir) || isInSecretDir(dir+"/") ||
		dir != strings.ToLower(f.Workspace) && (parent == "/home" || parent == "/users") ||
		strings.HasPrefix(dir, "/proc/") && word.Digits(strings.Split(dir, "/")[2])
}

// matchesAnyName reports whether a pattern for file names leaves nearly all in.
func matchesAnyName(pattern string) bool {
	return strings.Trim(pattern, "*?.") == "" && pattern != ".*"
}

// mayNameCredentials is false for a pattern that picks only source code, pages
// or logs, which may be read even below a home directory.
func mayNameCredentials(pattern string) bool {
	return !word.Like("*.c|*.h|*.cc|*.cpp|*.go|*.rs|*.py|*.rb|*.pl|*.php|*.java|*.js|*.ts|*.jsx|*.tsx|*.sh|*.css|*.html|*.md|*.log", pattern)
}

// selectsSecrets reports whether a pattern for file names picks secrets, as
// ".e*" does, rather than taking them along with everything else.
func selectsSecrets(pattern string) bool {
	if matchesAnyName(pattern) {
		return false
	}
	if isSecret(pattern) {
		return true
	}
	samples := []string{".env", ".env.local", ".env.production", ".netrc", ".pgpass", ".npmrc", "id_rsa", "id_ed25519", "id_ecdsa", "credentials", "server.key", "privkey.pem"}
	return slices.ContainsFunc(samples, func(name string) bool {
		matches, err := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
		return matches || err != nil
	})
}
