# shellcheck shell=sh disable=SC2015,SC2016,SC2154,SC3013,SC3040,SC3041,SC3044,SC3050
# What a living shell does before and after each command. It must work whatever
# the command did to PATH, IFS and the options, and it forks only after a
# command that may have changed variables: once, unless it did.

__tg_default_ifs=$IFS __tg_described='' __tg_declared='' __tg_definitions='' __tg_dir=. __tg_refusal='' __tg_journal='' __tg_settled='' __tg_unlogged=''

# __tg_writable NAME... fails if a variable is read-only. __tg_end reports that.
__tg_writable() {
	for __tg_name; do
		eval "__tg_value=\${$__tg_name+set}"
		case $__tg_value in
		set) command eval "$__tg_name=\$$__tg_name" ;;
		*) command unset -v "$__tg_name" ;;
		esac && continue
		__tg_refusal=R$__tg_name
		return 1
	done
}

# __tg_enter [DIR] goes to DIR, by default the last one, unless the shell is there: it must look, since the
# name may be another directory's by now. __tg_end reports a failure.
__tg_enter() {
	case ${PWD-} in "${1-$__tg_dir}") [ . -ef "$PWD" ] && __tg_dir=$PWD && return ;; esac
	__tg_move "${1-$__tg_dir}"
}

__tg_move() {
	__tg_dir=$1
	command cd -- "$1" && return
	__tg_refusal=N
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

# __tg_prefix_path DIR puts DIR first on PATH. __tg_unprefix_path takes it off again,
# and keeps what the command has made of the rest.
__tg_prefix_path() {
	__tg_prefix=$1:
	command eval 'PATH=$__tg_prefix${PATH-}'
}

__tg_unprefix_path() {
	case ${__tg_prefix-} in '') return ;; esac
	case ${PATH-} in *"$__tg_prefix"*) command eval 'PATH=${PATH%%"$__tg_prefix"*}${PATH#*"$__tg_prefix"}' ;; esac
	__tg_prefix=''
}

# __tg_store FILE UMASK DATA makes a new, private file. __tg_end reports a failure.
__tg_store() {
	__tg_value='' __tg_now=$-
	command umask 077
	set -C
	command printf %b "$3" >"$1" || __tg_refusal=O
	case $__tg_now in *C*) ;; *) set +C ;; esac
	command umask "$2"
	case $__tg_refusal in O)
		command -p rm -f -- "$1"
		return 1
		;;
	esac
}

# __tg_claim DIR TAG NUMBER SECONDS records a change in its journal, and opens its
# output there. If it fails, the change must not run; __tg_end reports that.
__tg_claim() {
	__tg_refusal=U __tg_now=0.0 __tg_last=0
	command trap : XFSZ # the session may have a limit on the size of files
	command read -r __tg_now __tg_name </proc/uptime
	command read -r __tg_name __tg_name __tg_name __tg_name __tg_last </proc/loadavg
	[ "$__tg_unlogged" != "$1" ] || { __tg_unlogged='' && return 1; }
	__tg_is_journal "$1" && command printf 'run %s %s %s %s %s\n' "$3" "$4" "$$" "$__tg_last" "$__tg_now" >>"$1/record" || return
	if [ ! -s "$1/open" ]; then
		command printf 'void\n' >>"$1/record"
		exit
	fi
	__tg_journal=$1 __tg_refusal=''
	command printf '\n' 1<>"$1/orders"
	[ ! -s "$1/1.log" ] && [ ! -s "$1/2.log" ] || command printf '' >|"$1/1.log" 2>|"$1/2.log"
	__tg_mark "$1" "$2B${!:-0} $__tg_last"
}

# __tg_settle STATUS TAG records the end of a change. It comes before any word to
# termgate, which ends the shell if the link is gone.
__tg_settle() {
	case $__tg_journal in '') return ;; esac
	case $__tg_refusal in '') __tg_value="exit $1" ;; *) __tg_value=void ;; esac
	__tg_record_end "$__tg_journal" "$2." "$__tg_value" || __tg_emit "$2" J ''
	__tg_journal='' __tg_settled=1
}

# __tg_clear DIR drops the output of a change whose receipt is stored. If a log
# got none, its tee has failed for good, and the next claim fails.
__tg_clear() {
	__tg_is_journal "$1" || return
	[ -s "$1/1.log" ] && [ -s "$1/2.log" ] || __tg_unlogged=$1
	command printf 'stored\n' >>"$1/record"
	command printf '' >|"$1/1.log" 2>|"$1/2.log"
}

# __tg_status STATUS sets $? as the last command left it.
__tg_status() { return "$1"; }

# __tg_end STATUS TAG closes the output. bash copies a function for each call, so
# what few runs need is in another.
__tg_end() {
	case $__tg_refusal$__tg_journal$__tg_settled${__tg_prefix-}$__tg_dir in
	"${PWD:-.}") command printf '\036%s.\n' "$2" >&7 ;;
	*) __tg_tell "$@" ;;
	esac
	command printf '\036%s.%s\n' "$2" "$1"
}

__tg_tell() {
	__tg_settle "$1" "$2"
	case $__tg_refusal in ?*) __tg_emit "$2" "$__tg_refusal" '' ;; esac
	__tg_unprefix_path
	case $__tg_dir in "${PWD:-.}") ;; *) __tg_emit "$2" D "${PWD-}" ;; esac
	case $__tg_settled in '') command printf '\036%s.\n' "$2" >&7 ;; esac
	__tg_refusal='' __tg_settled=''
}

# __tg_finish STATUS TAG is __tg_end for a command that may have changed the shell.
__tg_finish() {
	__tg_reset
	__tg_settle "$1" "$2"
	__tg_now=$(__tg_describe)
	if [ "$__tg_now" != "$__tg_described" ]; then
		__tg_described=$__tg_now
		__tg_emit_exports "$2" "${__tg_now##*"$__tg_newline"}"
		[ -z "${BASH_VERSION-}" ] || __tg_emit_declarations "$2"
	fi
	if [ -n "${BASH_VERSION-}" ]; then
		__tg_emit_definitions "$2"
	else
		command eval '{ __tg_emit "$2" M 900; } 900>&1' # see redirections in line.go
	fi
	__tg_end "$1" "$2"
}

# __tg_reset undoes what lasts for one run.
__tg_reset() {
	case ${BASH_VERSION-} in ?*)
		enable : [ alias cd command continue declare eval exit export printf read return set shopt trap umask unalias unset
		set +k
		shopt -s expand_aliases
		# These functions call each other, and need the room.
		if [ "${FUNCNEST:-10}" -lt 10 ]; then unset -v FUNCNEST || exit "$__tg_code"; fi
		;;
	esac
	set +aefuvx
	unset -f command
	command set +o pipefail
	command unalias -a
	# Some programs, such as node, undo nohup. The reaper knows them by this mark.
	command alias 'nohup=TERMGATE_NOHUP=1 nohup'
	trap - HUP # or all later jobs would pass for ones under nohup
	command eval 'IFS=$__tg_default_ifs'
	__tg_unprefix_path
}

# __tg_declarations prints bash's functions, and its variables with attributes.
__tg_declarations() {
	command declare -F
	command declare -ilun || command declare -ilu || command declare -i
}

# __tg_describe prints bash's declarations, the exports, and the umask.
__tg_describe() {
	[ -z "${BASH_VERSION-}" ] || __tg_declarations
	export -p && command umask
}

# __tg_emit_declarations TAG reports them if they changed. They are listed again, since
# a value can look like any mark of where they end in the description.
__tg_emit_declarations() {
	__tg_now=$(__tg_declarations)
	[ "$__tg_now" = "$__tg_declared" ] || __tg_emit "$1" F "$__tg_now"
	__tg_declared=$__tg_now
}

# __tg_emit_definitions TAG reports the text of bash's exported functions, if it changed.
__tg_emit_definitions() {
	case $__tg_declared in
	*'declare -f'[rtx]*) __tg_now=$(command declare -fx) ;;
	*) __tg_now='' ;;
	esac
	[ "$__tg_now" = "$__tg_definitions" ] || __tg_emit "$1" G "$__tg_now"
	__tg_definitions=$__tg_now
}

# __tg_forget drops all that is exported, to make way for another set.
__tg_forget() {
	# shellcheck disable=SC2046 # a list of names
	command unset -v $(export -p | __tg_each_export command echo)
	[ -z "${BASH_VERSION-}" ] || eval "$(declare -Fx | while read -r _ _ __tg_name; do printf 'unset -f %q\n' "$__tg_name"; done)"
}

# __tg_locate TAG KIND DIR reports where DIR really is, and goes there.
__tg_locate() {
	[ -n "$3" ] && command cd -P -- "$3" >/dev/null && __tg_emit "$1" "$2" "$PWD"
}
