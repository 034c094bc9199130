# shellcheck shell=sh disable=SC2154
# How a shell reports to termgate; link.go reads it. A frame is one line, and so
# one write, which the output of a background job cannot cut in two.
#
# Long text is split into lines by `read`. Cutting lines off a variable would
# copy the rest of it each time, which takes quadratic time.

readonly __tg_newline='
'

# __tg_emit TAG KIND TEXT
__tg_emit() {
	case $3 in
	*"$__tg_newline"*) command printf '%s\n' "$3" | __tg_emit_lines "$1" "$2" ;;
	*) command printf '\036%s%s%s\n' "$1" "$2" "$3" ;;
	esac
}

# __tg_emit_lines TAG KIND reports its input. It must run in a subshell.
__tg_emit_lines() {
	command eval 'IFS='
	command eval 'LC_ALL=C'
	__tg_kind=$2
	while command read -r __tg_line; do
		command printf '\036%s%s%s\n' "$1" "$__tg_kind" "$__tg_line"
		__tg_kind=+
	done
}

# __tg_each_export COMMAND... calls COMMAND with each name in its input, which
# is the output of `export -p`. Only names are taken from it, since every shell
# quotes the values in its own way.
__tg_each_export() {
	while command read -r __tg_name; do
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

# __tg_emit_variable TAG NAME reports a variable that is set, and only once: the
# lines of a value can look like any number of exports.
__tg_emit_variable() {
	eval "__tg_seen=\${$2+set}\${__tg_sent_$2-} __tg_sent_$2=1"
	case $__tg_seen in
	set) eval "__tg_emit \"\$1\" V \"$2=\$$2\"" ;;
	esac
}

# __tg_emit_exports TAG UMASK
__tg_emit_exports() {
	export -p | __tg_each_export __tg_emit_variable "$1" && __tg_emit "$1" E "$2"
}
