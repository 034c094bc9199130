# shellcheck shell=sh
# The leader of a process session. It runs the living shell as its child, so
# that however that shell ends, the end is reported in order with its output,
# and a new shell can take its place on the same streams.

# __tg_login SCRIPT runs SCRIPT in the environment of a login. The profile gets
# no input, and what it prints is outside every frame. csh cannot be asked so.
__tg_login() {
	for __tg_shell in "${SHELL-}" /bin/sh; do
		# shellcheck disable=SC2016 # the login shell expands it, even fish
		__tg_script=$1 "$__tg_shell" -l -c 'exec /bin/sh -c "$__tg_script"' </dev/null 2>/dev/null && break
	done
}

# __tg_lead TAG EXIT_TAG
__tg_lead() {
	# A shell's own complaints and traces go nowhere; commands get descriptor 7
	# as their standard error.
	exec 7>&2 2>/dev/null
	trap : INT QUIT TERM
	__tg_exit=$2
	__tg_emit "$1" . "$$"
	__tg_emit "$1" . '' >&7
	while :; do
		if command -v bash >/dev/null; then bash --noprofile --norc; else sh; fi
		__tg_emit "$__tg_exit" X "$?"
		__tg_emit "$__tg_exit" X '' >&7
		# What the dead shell left unread must not reach the next one.
		while :; do
			read -r __tg_old __tg_new || exit
			[ "$__tg_old" != "$__tg_exit" ] || break
		done
		__tg_exit=$__tg_new
	done
}
