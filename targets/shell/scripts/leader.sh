# shellcheck shell=sh disable=SC2154
# The leader of a process session. It runs the living shell as its child, so
# that however that shell ends, the end is reported in order with its output,
# and a new shell can take its place on the same streams.

# __tg_drain leaves a reader on both output pipes, for as long as anything can
# write to them. Without one, a job under nohup would die of its next line.
# Ignoring SIGHUP is what keeps the reaper from ending the readers.
__tg_drain() {
	trap '' HUP
	for __tg_fd in 1 7; do
		command -p cat <"/proc/self/fd/$__tg_fd" >/dev/null 7>&- &
	done
}

# __tg_announce TAG KIND TEXT writes a frame to both streams.
__tg_announce() {
	printf '\036%s%s%s\n' "$1" "$2" "$3"
	printf '\036%s%s\n' "$1" "$2" >&7
}

# __tg_record_exit JOURNAL_NAME STATUS ends the run that the shell could not.
__tg_record_exit() {
	__tg_find_place "$1" __tg_is_journal || return
	__tg_last_event "$__tg_journal"
	__tg_record_end "$__tg_journal" "$__tg_exit." "exit $2"
	[ "$__tg_event" != timeout ] || printf '\036%sZ\n' "$__tg_exit"
}

# __tg_lead TAG EXIT_TAG JOURNAL_NAME
__tg_lead() {
	# A shell's own complaints and traces go nowhere; commands get descriptor 7
	# as their standard error.
	exec 7>&2 2>/dev/null
	trap : INT QUIT TERM
	trap exit HUP PIPE
	trap __tg_drain EXIT
	__tg_exit=$2
	__tg_announce "$1" . "$$"
	while :; do
		if command -v bash >/dev/null; then bash --noprofile --norc; else sh; fi
		__tg_code=$?
		__tg_record_exit "$3" "$__tg_code"
		__tg_announce "$__tg_exit" X "$__tg_code"
		# What the dead shell left unread must not reach the next one.
		while :; do
			read -r __tg_old __tg_new || exit
			[ "$__tg_old" != "$__tg_exit" ] || break
		done
		[ -n "$__tg_new" ] || break
		__tg_exit=$__tg_new
	done
	trap - EXIT # it is known to have no jobs
	exit
}
