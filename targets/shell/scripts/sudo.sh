# shellcheck shell=sh
# Stands first on the PATH of a run that may have the password, as `sudo`. It has
# the real one get that from askpass.sh (-A), and neither use nor leave a ticket (-k).

export SUDO_ASKPASS="${0%/*}/askpass"
case $PATH in *"${0%/*}:"*) PATH=${PATH%%"${0%/*}:"*}${PATH#*"${0%/*}:"} ;; esac
case $* in -[KkVh] | --version | --help | --re*-timestamp) exec sudo "$@" ;; esac

__tg_ask=-A __tg_expected=option
for __tg_word; do
	shift
	case $__tg_expected/$__tg_word in
	option/-n | option/--non-interactive) continue ;; # which would never ask
	option/--stdin | option/-S* | option/-[EHk]S*) __tg_ask='' ;;
	option/-[CDgpRTUu] | option/--user | option/--group) __tg_expected=value ;;
	option/-- | option/[!-]*) __tg_expected=argument ;;
	value/*) __tg_expected=option ;;
	esac
	set -- "$@" "$__tg_word"
done
exec sudo $__tg_ask -k "$@"
