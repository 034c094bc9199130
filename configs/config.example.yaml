# Copy this to ~/.config/termgate/config.yaml and keep what you need.
# Every key is optional; docs/configuration.md describes them all.

# inspect: reads only. confirm: a person approves the rest. trusted: asks only before risky commands.
mode: inspect

# Where local commands run. Unset, it is the directory that termgate starts in.
# workspace: ~/src/shop

# Whether commands may use the network. termgate's own SSH needs no permission.
allow_network: false

# A session closes after this long without a command.
session_idle: 20m

# How long output beyond a receipt's excerpt is kept; 0 keeps none.
keep_output: 7d

# A PostgreSQL ledger, for several gateways. The default is a file in the state directory.
# ledger: postgres://termgate@db.internal/termgate

# Whether a yes in a stdio client's own prompt counts as an approval.
elicitation: true

# Whether sessions read .bashrc or .zshrc in full, where version managers such as nvm add to PATH.
shell_rc: false

# Secret-looking variables that local commands may inherit. Their values stay masked in output.
pass_env: [NPM_TOKEN]

# ssh:
#   config_file: ~/.ssh/config

# Once any host is listed, only these can be reached. Remove the list to allow
# every host that your ssh config and known_hosts allow.
hosts:
  - name: web-1
    address: web-1.example.com
    port: 22
    user: deploy # when set, a call can name no other user
    identity_file: ~/.ssh/deploy
    mode: confirm
    allow_network: true
    sudo_password_command: pass show ops/sudo # prints the password; TARGET_HOST and TARGET_USER are set
    # password_command: pass show ops/login # for a host that takes no key
    sudo_reads: true # sudo before a proven read is a read
    workspace: /srv/shop
    groups: [web]
  - name: "staging-*" # without an address: an ssh config alias, or a glob of aliases
    mode: trusted

# Matched word by word on each simple command. A last * is any rest, or none.
# deny beats ask, and ask beats allow.
rules:
  - {action: allow, command: "systemctl reload nginx", hosts: ["@web"]}
  - {action: deny, command: "git push *"}

# People who approve under their own names; see docs/team.md.
# operators:
#   - {name: alice, token_sha256: "…"}
#   - {name: bob, token_sha256: "…", hosts: ["@web"]}
#   - {name: audit, token_sha256: "…", role: viewer}

# HTTP callers, each with sessions and receipts of its own.
# `termgate token --json` makes a token with its hash.
clients:
  - name: ci
    token_sha256: "0000000000000000000000000000000000000000000000000000000000000000"
    hosts: ["@web"] # without this key, every target
    mode: inspect
    elicitation: false
    # owner: alice # who then cannot approve for it on a host with peer_approval: true

# Where to announce a plan that waits.
# notify:
#   - {url: "https://hooks.slack.com/services/…", format: slack, events: [decision, failure]}

# Single sign-on, with which an operator or a client may have a group in place of a token.
# oidc: {issuer: "https://id.example.com", client_id: termgate-console, audience: termgate-api}

# http:
#   host: 127.0.0.1
#   port: 8000
#   endpoint: /sse
#   tls_cert: /etc/termgate/cert.pem
#   tls_key: /etc/termgate/key.pem
#   behind_proxy: false
#   public_url: https://ops.example.com/termgate
#   peer_url: https://gateway-1.internal:8000

# The advisor. Its key, DEEPSEEK_API_KEY, goes in the environment or in a .env beside this file.
# deepseek:
#   base_url: https://api.deepseek.com
#   model: deepseek-flash

# These are the defaults.
limits:
  reply_bytes: 16KiB # output in one reply
  kept_bytes: 64MiB # output of one run that is kept for paging
  spool_bytes: 1GiB # kept output of all runs together
  archive_bytes: 1GiB # output that is kept beside the receipts
  command_bytes: 256KiB
  input_bytes: 8MiB # stdin, or the content of a write
  request_bytes: 16MiB
  requests_per_second: 5000 # for each HTTP caller
  sessions: 1024
  sessions_per_caller: 512 # all of them if no client is listed, else half
  wait: 25s # until a call answers "running"
  timeout: 30m # for a run that sets none
  max_timeout: 24h
  approval: 10m # how long a plan, and its approval, stay good
  grant: 8h # the longest grant
