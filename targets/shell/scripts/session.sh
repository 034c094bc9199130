# shellcheck shell=sh disable=SC2016,SC2154,SC3013,SC3040,SC3044
# What a living shell does before and after each command. It must work whatever
# the command did to PATH, IFS and the options, and it forks only after a
# command that may have changed variables.

__tg_default_ifs=$IFS __tg_exports='' __tg_functions='' __tg_dir=.

# __tg_enter DIR goes to DIR, unless the shell is there. __tg_end reports a failure.
__tg_enter() {
	__tg_dir=$1
	case ${PWD-} in "$1") [ . -ef "$1" ] && return ;; esac
	__tg_move
}

__tg_move() {
	command cd -- "$__tg_dir" && return
	__tg_dir=unreachable
	return 1
}

# __tg_begin TAG opens the output. It reports the newest process id, which tells
# this run's processes from those of earlier runs.
__tg_begin() {
	__tg_last=
	command read -r __tg_last </proc/loadavg
	command printf '\036%sB\n' "$1" >&7
	command printf '\036%sB%s %s\n' "$1" "${!:-0}" "${__tg_last##* }"
}

# __tg_status STATUS sets $? as the last command left it.
__tg_status() { return "$1"; }

# __tg_end STATUS TAG closes the output.
__tg_end() {
	case $__tg_dir in "${PWD:-.}") ;; *) __tg_moved "$2" ;; esac
	command printf '\036%s.\n' "$2" >&7
	command printf '\036%s.%s\n' "$2" "$1"
}

__tg_moved() {
	case $__tg_dir in
	unreachable) __tg_emit "$1" N '' ;;
	*) __tg_emit "$1" D "${PWD-}" ;;
	esac
}

# __tg_settle STATUS TAG undoes what lasts for one run, reports the variables
# and functions if they changed, and closes the output.
__tg_settle() {
	set +aefuvx
	unset -f command
	command set +o pipefail
	command unalias -a
	# Some programs, such as node, undo nohup. The keeper knows them by this mark.
	command alias 'nohup=TERMGATE_NOHUP=1 nohup'
	trap - HUP # or all later jobs would pass for ones under nohup
	command eval 'IFS=$__tg_default_ifs'
	__tg_now=$(export -p && command umask)
	if [ "$__tg_now" != "$__tg_exports" ]; then
		__tg_exports=$__tg_now
		__tg_emit "$2" E "${__tg_now##*"$__tg_newline"}"
		__tg_each_export "$__tg_now" __tg_variable "$2"
	fi
	if [ -n "${BASH_VERSION-}" ]; then
		command set +k
		command shopt -s expand_aliases
		__tg_now=$(command compgen -A function; for __tg_now in -i -lu -n; do command declare "$__tg_now"; done)
		[ "$__tg_now" = "$__tg_functions" ] || __tg_emit "$2" F "$__tg_now"
		__tg_functions=$__tg_now
	fi
	__tg_end "$1" "$2"
}

# __tg_forget drops every exported variable, to make way for another set.
__tg_forget() {
	__tg_each_export "$(export -p)" command unset
}

# __tg_locate TAG KIND DIR reports where DIR really is, and goes there.
__tg_locate() {
	[ -n "$3" ] && command cd -P -- "$3" >/dev/null && __tg_emit "$1" "$2" "$PWD"
}
