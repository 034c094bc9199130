# shellcheck shell=sh disable=SC2086,SC2154,SC3045
# The reaper signals the processes of a target's sessions, which sshd will not
# do for us. When its input ends, as it does if termgate is killed, it ends
# every session that it watches, except one that is running a change.
#
# Where there is /proc it uses only builtins: an account that is at its process
# limit cannot fork, and that is when processes most need ending.

proc=/proc watched=' ' spared='' LC_ALL=C
trap '' HUP INT PIPE TERM
trap '{ leave_changes; end_watched; } >/dev/null' EXIT

has_proc() { [ -r "$proc/self/stat" ]; }

# watch LEADER [JOURNAL_NAME]
watch() {
	watched="$watched$1 "
	eval "journal_$1=\${2-}"
}

# unwatch LEADER
unwatch() {
	case $watched in
	*" $1 "*) watched="${watched%%" $1 "*} ${watched#*" $1 "}" ;;
	esac
}

# unwatch_ended LEADER... forgets each session whose leader's process group is
# empty, and likewise the helpers, which have no journal.
unwatch_ended() {
	for leader in $watched; do
		eval "name=\$journal_$leader"
		case " $* /$name" in *" $leader "* | */) kill -s 0 -- "-$leader" || unwatch "$leader" ;; esac
	done
}

# leave_changes leaves each session that is running a change to its watchdog.
leave_changes() {
	for leader in $watched; do
		eval "name=\$journal_$leader"
		if [ -n "$name" ] && __tg_find_place "$name" __tg_is_journal && __tg_detach "$__tg_journal"; then
			__tg_last_event "$__tg_journal"
			case $__tg_event in run | pause | resume | timeout) unwatch "$leader" ;; esac
		fi
	done
}

# each_stat COMMAND calls COMMAND for each process, with its line of
# proc_pid_stat(5) in $stat. A newline in a process's name becomes a space.
each_stat() {
	for file in "$proc"/[0-9]*/stat; do
		stat=''
		while read -r part; do stat="$stat$part "; done <"$file"
		[ -z "$stat" ] || "$1"
	done
}

print_stat() { printf '%s\n' "$stat"; }

# table prints every process, in a form that procs.go knows.
table() {
	if has_proc; then
		read -r uptime <"$proc/uptime"
		printf 'proc\n%s\n' "$uptime"
		each_stat print_stat
	else
		echo ps
		ps -A -o pid= -o ppid= -o pgid= -o state= -o etime= -o comm=
	fi
}

# send SIGNAL PID... prints the processes that did not take the signal.
send() {
	signal=$1
	shift
	for pid; do kill -s "$signal" "$pid" || echo "$pid"; done
}

# ignores_only_hup MASK is how nohup looks in a mask of ignored signals.
ignores_only_hup() { [ $(($1 & 0x4001)) = 1 ]; }

# read_entry reads up to a NUL, where an old bash would cut a line short. Other
# shells drop the NULs.
read_entry() {
	if [ -n "${BASH_VERSION-}" ]; then read -r -d '' entry; else read -r entry; fi
}

# has_nohup_mark looks in its input for the variable that a session's nohup sets.
has_nohup_mark() {
	entry=''
	while read_entry || [ -n "$entry" ]; do
		case $entry in *TERMGATE_NOHUP=1*) return 0 ;; esac
		entry=''
	done
	return 1
}

# split_stat sets $pid, and $fields to what follows the name, from $stat.
split_stat() {
	pid=${stat%% *} fields=$stat
	while :; do
		case $fields in
		*') '*) fields=${fields#*\) } ;;
		*) break ;;
		esac
	done
}

# add_from_stat adds the process in $stat to $members, if it belongs there.
add_from_stat() {
	split_stat
	set -- $fields
	case $leaders in *" $4 "*) ;; *) return ;; esac
	[ "$1" = Z ] || [ "$pid" = "$spared" ] || ignores_only_hup "${31}" || has_nohup_mark <"$proc/$pid/environ" || members="$members $pid"
}

# members_from_ps prints the members, going by process groups. The ps of macOS
# leaves out the ignored signals. There any process may be under nohup, so each
# gets only SIGHUP, and gets it here.
members_from_ps() {
	ps -A -o pid= -o pgid= -o state= -o sigignore= | while read -r pid group state ignored; do
		case $leaders in *" $group "*) ;; *) continue ;; esac
		case $state in Z*) continue ;; esac
		if [ "$pid" = "$spared" ] || ps eww -p "$pid" | has_nohup_mark; then
			continue
		elif [ -z "$ignored" ]; then
			kill -s HUP "$pid" && kill -s CONT "$pid"
		else
			ignored=0000$ignored
			ignores_only_hup "0x${ignored#"${ignored%????}"}" || echo "$pid"
		fi
	done
}

# sweep LEADERS SIGNAL... signals the live processes of those sessions, but not
# those under nohup. It prints them, and fails if there are none.
sweep() {
	leaders=" $1 " members=''
	shift
	if has_proc; then each_stat add_from_stat; else members=$(members_from_ps); fi
	[ -n "$members" ] || return 1
	for signal; do kill -s "$signal" $members; done
	echo "$members"
}

# pause HUNDREDTHS watches the clock, since sleep would take a fork.
pause() {
	end=''
	while read -r uptime _ <"$proc/uptime"; do
		now=${uptime%.*}${uptime#*.}
		end=${end:-$((now + $1))}
		[ "$now" -lt "$end" ] || return 0
	done
	sleep "$(($1 / 100)).$(($1 / 10 % 10))$(($1 % 10))" || sleep 1
}

# end_watched hangs up on the watched sessions, and kills what is left after 2 s.
end_watched() {
	[ "$watched" != ' ' ] && sweep "$watched" HUP TERM CONT || return 0
	for hundredths in 1 4 15 30 50 100; do
		sweep "$watched" || return 0
		pause $hundredths
	done
	for _ in 1 2 3; do sweep "$watched" KILL || return 0; done
}
