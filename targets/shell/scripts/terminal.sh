# shellcheck shell=sh disable=SC2016
# The start of the script of a run on a pty. /bin/sh hands it to the shell that
# sessions use, which removes the file before it goes on.
if [ $# = 0 ]; then
	shell='sh'
	! command -v bash >/dev/null || shell=bash
	exec "$shell" -c 'eval "$(command -p cat -- "$1"; command -p rm -f -- "$1")"' "$shell" "$0"
fi
shift
exec 7>/dev/null
# Ctrl-C is for the command; this shell stays to report its status.
trap : INT QUIT
# __tg_exit_after_jobs STATUS gives a job that was just started the time to reach its
# nohup or setsid, before the terminal hangs up.
__tg_exit_after_jobs() {
	[ -z "${!-}" ] || command -p sleep 0.25
	exit "$1"
}
# __tg_await_hangup keeps the terminal open until termgate has the status. Once it is
# closed, Linux may tell the reader so, be it sshd or termgate, ahead of the last bytes.
__tg_await_hangup() {
	while command read -r __tg_go; do :; done
}
