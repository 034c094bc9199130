# shellcheck shell=sh
# The keeper signals the processes of a target's sessions, which sshd will not
# do for us. When its input ends, as it does if termgate is killed, it ends
# every session that it watches.

watched=' '
trap '' HUP INT PIPE TERM
trap 'sweep $watched >/dev/null' EXIT

watch() { watched="$watched$1 "; }

# release LEADER ends one session.
release() {
	case $watched in
	*" $1 "*) watched="${watched%%" $1 "*} ${watched#*" $1 "}" ;;
	*) return ;;
	esac
	sweep "$1"
}

# table prints every process, in a form that procs.go knows.
table() {
	if [ -r /proc/self/stat ]; then
		echo proc
		cat /proc/uptime /proc/[0-9]*/stat
	else
		echo ps
		ps -A -o pid= -o ppid= -o pgid= -o state= -o etime= -o comm=
	fi
	return 0
}

# send SIGNAL PID... prints the processes that did not take the signal.
send() {
	signal=$1
	shift
	for pid; do kill -s "$signal" "$pid" || echo "$pid"; done
}

# members LEADERS prints the live processes of the sessions LEADERS ("1|2"), but
# not those under nohup: they have its mark, or ignore SIGHUP and not SIGTERM.
members() {
	files=$(grep -ahE "\) [^Z] [0-9]+ [0-9]+ ($1) " /proc/[0-9]*/stat | while read -r line; do
		# shellcheck disable=SC2086 # split into the fields of proc_pid_stat(5)
		set -- ${line##*\) }
		[ $((${31} & 0x4001)) = 1 ] || echo "/proc/${line%% *}/environ"
	done)
	# shellcheck disable=SC2086 # a list of plain paths
	[ -z "$files" ] || grep -ac TERMGATE_NOHUP=1 /dev/null $files | while IFS=/ read -r _ _ pid count; do
		[ "$count" != environ:0 ] || echo "$pid"
	done
}

# sweep LEADER... hangs up on those sessions, and kills what is left after 2 s.
# shellcheck disable=SC2086 # lists of numbers
sweep() {
	[ $# -gt 0 ] || return 0
	if [ ! -r /proc/self/stat ]; then
		for leader; do kill -s HUP -- "-$leader" && kill -s CONT -- "-$leader"; done
		return 0
	fi
	leaders=$1
	shift
	for leader; do leaders="$leaders|$leader"; done
	for pause in 0 0.01 0.04 0.15 0.3 0.5 1 0.1; do
		[ $pause = 0 ] || sleep $pause || sleep 1
		pids=$(members "$leaders")
		[ -n "$pids" ] || break
		case $pause in
		0) kill -s HUP $pids; kill -s TERM $pids; kill -s CONT $pids ;;
		1 | 0.1) kill -s KILL $pids ;;
		esac
	done
	return 0
}
