# shellcheck shell=sh
# How a shell reports to termgate; link.go reads it. A frame is one line, and so
# one write, which the output of a background job cannot cut in two.

readonly __tg_newline='
'

# __tg_emit TAG KIND TEXT
__tg_emit() {
	__tg_kind=$2 __tg_text=$3
	while :; do
		case $__tg_text in
		*"$__tg_newline"*) ;;
		*) break ;;
		esac
		command printf '\036%s%s%s\n' "$1" "$__tg_kind" "${__tg_text%%"$__tg_newline"*}"
		__tg_kind=+ __tg_text=${__tg_text#*"$__tg_newline"}
	done
	command printf '\036%s%s%s\n' "$1" "$__tg_kind" "$__tg_text"
}

# __tg_each_export DUMP COMMAND... calls COMMAND with each name in DUMP, which
# is the output of `export -p`. Only names are taken from it, since every shell
# quotes the values in its own way.
__tg_each_export() {
	__tg_lines=$1$__tg_newline
	shift
	while [ -n "$__tg_lines" ]; do
		__tg_name=${__tg_lines%%"$__tg_newline"*}
		__tg_lines=${__tg_lines#*"$__tg_newline"}
		case $__tg_name in
		'export '* | 'declare -'*) ;;
		*) continue ;;
		esac
		__tg_name=${__tg_name%%=*}
		__tg_name=${__tg_name##* }
		case $__tg_name in
		'' | [0-9]* | *[!A-Za-z0-9_]* | __tg_*) ;;
		*) "$@" "$__tg_name" ;;
		esac
	done
}

# __tg_variable TAG NAME
__tg_variable() {
	eval "[ -z \"\${$2+set}\" ] || __tg_emit \"\$1\" V \"$2=\$$2\""
}
