# shellcheck shell=sh
# The leader of a process session. It runs the living shell as its child, so
# that however that shell ends, the end is reported in order with its output,
# and a new shell can take its place on the same streams.

# __tg_login SCRIPT runs SCRIPT in the environment of a login. What the profile
# prints is outside every frame. csh, and a profile that ends in `exec zsh`, take
# no -c, but do read their input.
__tg_login() {
	# shellcheck disable=SC2016 # the login shell expands it, even fish
	__tg_exec='exec /bin/sh -c "$__tg_script"'
	__tg_ask "$1" "${SHELL-}" -l -c "$__tg_exec" </dev/null ||
		echo "$__tg_exec" | __tg_ask "$1" "${SHELL-}" -l ||
		__tg_ask "$1" /bin/sh -l -c "$__tg_exec" </dev/null
}

# __tg_ask SCRIPT COMMAND... succeeds if COMMAND got as far as running SCRIPT.
__tg_ask() (
	export __tg_script="$1; exit 99"
	shift
	"$@" 2>/dev/null
	[ $? = 99 ]
)

# __tg_drain leaves a reader on both output pipes, for as long as anything can
# write to them. Without one, a job under nohup would die of its next line.
# Ignoring SIGHUP is what keeps the keeper from ending the readers.
__tg_drain() {
	trap '' HUP
	for __tg_fd in 1 7; do
		command -p cat <"/proc/self/fd/$__tg_fd" >/dev/null 7>&- &
	done
}

# __tg_lead TAG EXIT_TAG
__tg_lead() {
	# A shell's own complaints and traces go nowhere; commands get descriptor 7
	# as their standard error.
	exec 7>&2 2<>/dev/null
	trap : INT QUIT TERM
	trap exit HUP PIPE
	trap __tg_drain EXIT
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
