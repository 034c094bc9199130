# shellcheck shell=sh
# sudo runs this to get the password, and it asks holder.sh, beside which it lies.
# Each request has a named pipe of its own for the answer, which the holder removes.

reply=${0%/*}/$$ answer=''
if { [ -p "$reply" ] || mkfifo -m 600 "$reply"; } && [ -p "${0%/*}/requests" ]; then
	exec 3<>"$reply"
	echo "ask ${TERMGATE_SUDO-} $$ $PPID" >"${0%/*}/requests" && IFS= read -r answer <&3
fi
case $answer in
=*) printf '%s\n' "${answer#=}" ;;
*)
	# A sudo that gets no answer counts a failure, and three lock the account.
	echo 'sudo: termgate has no password for it, and ends it' >&2
	kill -s KILL "$PPID"
	;;
esac
