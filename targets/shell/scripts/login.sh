# shellcheck shell=sh disable=SC2016,SC2089,SC2090,SC3028,SC3045
# How a new session finds the environment that its user would have.

# __tg_inherit_functions defines the functions that were exported to the leader.
# A /bin/sh that is dash does not pass them on.
__tg_inherit_functions() {
	[ -n "${BASH_VERSION-}" ] || return 0
	while IFS= read -r -d '' __tg_entry; do
		case $__tg_entry in
		BASH_FUNC_*'=() {'*) ;;
		*) continue ;;
		esac
		__tg_name=${__tg_entry%%[%\(=]*}
		__tg_name=${__tg_name#BASH_FUNC_}
		eval "function $__tg_name ${__tg_entry#*=}" && export -f "${__tg_name?}"
	done <"/proc/$PPID/environ"
}

# The login shell runs these, so every one must read them alike, fish and csh too.
__tg_exec='exec /bin/sh -c "$__tg_script"'
[ -z "${BASH_VERSION-}" ] || __tg_exec='exec "$__tg_bash" --norc -c "$__tg_script"'
__tg_exec_interactive='exec "$__tg_shell" -i -c "$__tg_exec"'

# __tg_login SCRIPT runs SCRIPT in the environment of a login. What the profile
# prints is outside every frame. csh, and a profile that ends in `exec zsh`, take
# no -c, but do read their input.
__tg_login() {
	__tg_try "$1" "${SHELL-}" -l -c "$__tg_exec" </dev/null ||
		echo "$__tg_exec" | __tg_try "$1" "${SHELL-}" -l ||
		__tg_try "$1" /bin/sh -l -c "$__tg_exec" </dev/null
}

# __tg_login_interactive SCRIPT is __tg_login, with the rc file read after the profile.
__tg_login_interactive() {
	echo "$__tg_exec_interactive" | __tg_try "$1" "${SHELL-}" -l
}

# __tg_try SCRIPT COMMAND... succeeds if COMMAND got as far as running SCRIPT.
__tg_try() (
	export __tg_script="$1; exit 99" __tg_bash="${BASH-}" __tg_shell="${SHELL-}" __tg_exec
	shift
	"$@" 7>&-
	[ $? = 99 ]
)

# __tg_emit_rc TAG reports the file that only an interactive shell reads in full.
__tg_emit_rc() {
	case ${SHELL-} in
	*/bash) set -- "$1" ~/.bashrc ;;
	*/zsh) set -- "$1" "${ZDOTDIR:-$HOME}/.zshrc" ;;
	*/fish) set -- "$1" "${XDG_CONFIG_HOME:-$HOME/.config}/fish/config.fish" ;;
	*csh) set -- "$1" ~/.tcshrc ~/.cshrc ;;
	*) set -- "$1" "${ENV-}" ~/.kshrc ~/.mkshrc ;;
	esac
	__tg_tag=$1
	shift
	for __tg_file; do
		[ ! -f "$__tg_file" ] || __tg_emit "$__tg_tag" I "$__tg_file"
	done
}
