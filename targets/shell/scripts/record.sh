# shellcheck shell=sh disable=SC2094,SC2320,SC3067
# What the shell, its leader and the reaper do with a journal; see journal.sh.
# None of it forks.

# __tg_is_journal DIR fails for what another account has put in a journal's place.
__tg_is_journal() { [ -O "$1" ] && [ ! -L "$1" ] && [ -p "$1/orders" ] && [ -p "$1/1.pipe" ] && [ -p "$1/2.pipe" ]; }

# __tg_find_place NAME COMMAND sets $__tg_journal to the first place for a journal
# with which COMMAND succeeds. XDG_RUNTIME_DIR is none: it goes with the login.
__tg_find_place() {
	for __tg_journal in "${TMPDIR:-/tmp}" /var/tmp /dev/shm "${HOME-}"; do
		case $__tg_journal in /*) ;; *) continue ;; esac
		__tg_journal=${__tg_journal%/}/$1
		"$2" "$__tg_journal" && return
	done
	return 1
}

# __tg_mark DIR FRAME puts a frame into both streams, after all output so far.
__tg_mark() {
	command printf '\036%s\n' "$2" 1<>"$1/1.pipe" && command printf '\036%s\n' "$2" 1<>"$1/2.pipe"
}

# __tg_record_end DIR FRAME LINE ends a run's output with FRAME, and its record with LINE.
__tg_record_end() {
	__tg_is_journal "$1" && __tg_mark "$1" "$2" || return
	command printf '%s\n' "$3" >>"$1/record"
	return 0
}

# __tg_detach DIR lets no further run start, and leaves the one that runs to the
# watchdog. It fails if the watchdog is gone. SIGPIPE must be ignored.
__tg_detach() {
	__tg_is_journal "$1" || return
	true >"$1/open"
	# Opening it for reading first keeps this from blocking where there is no reader.
	exec 8<>"$1/orders" 9>"$1/orders"
	exec 8<&-
	echo detach >&9
	set -- $?
	exec 9>&-
	return "$1"
}

# __tg_last_event DIR sets $__tg_event to the first word of the record's last line.
__tg_last_event() {
	__tg_event=''
	while read -r __tg_word _; do __tg_event=$__tg_word; done <"$1/record"
}
