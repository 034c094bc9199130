# shellcheck shell=sh disable=SC2034,SC2094,SC2154,SC2086,SC3045,SC3067
# A journal lets a session's changes outlive termgate. It is a private directory:
#
#   1.pipe, 2.pipe  a change's stdout and stderr, which tee copies to termgate
#   1.log, 2.log    and to these, up to a limit
#   open            has content while a change may start
#   orders          wakes the watchdog, and has a reader only while that lives
#   record          one line for each event:
#
#     start NUMBER    the journal was made after the run of that number
#     run NUMBER SECONDS SHELL NEWEST_PID UPTIME
#     pause, resume, timeout
#     exit STATUS     or void, if the command was not started after all
#     stored          termgate has the receipt
#
# A shell records its run and then looks at `open`. Whoever takes over empties
# `open` and then reads the record. So one of the two always sees the other.

trap '' XFSZ
trap - EXIT
umask 077
relays='' detached='' event=start

# make_journal DIR
make_journal() {
	mkdir -- "$1" || return
	cd -- "$1" && mkfifo orders 1.pipe 2.pipe && true >1.log && true >2.log && echo yes >open && echo "start $number" >record && return
	cd / && rm -rf -- "$1"
	return 1
}

# copy_stream NUMBER. On a silent link the old sshd stops reading some day, and
# ending cat is what frees tee then. /dev/null keeps tee going when both other
# outputs have failed, for as long as a job under nohup prints.
copy_stream() {
	(
		ulimit -f "$blocks"
		exec tee -a "$1.log" /dev/null <"$1.pipe"
	) 2>/dev/null | cat &
	relays="$relays $!"
}

# open_journal TAG NAME NUMBER BLOCKS LEADER reports the directory, if one can be made.
open_journal() {
	number=$3 blocks=$4 leader=$5
	if ! __tg_find_place "$2" make_journal 2>/dev/null; then
		__tg_announce "$1" . '' 7>&2
		exit
	fi
	copy_stream 1
	copy_stream 2 >&2
	exec 5>1.pipe 6>2.pipe 3<>orders 4<record # before any run, whose end would be a tee's too
	__tg_announce "$1" . "$__tg_journal" 7>&2
	exec >/dev/null 2>&1
	watchdog &
	watchdog=$!
	exec 3>orders 4<&-
	trap '__tg_detach "$__tg_journal" || echo detach >&3' EXIT
}

# mark_end TAG ends the output, after all that is on its way.
mark_end() { __tg_announce "$1" . '' >&5 7>&6; }

# remove_journal TAG
remove_journal() {
	trap - EXIT
	kill -s KILL "$watchdog"
	# The shell may be emptying a log, which makes it anew.
	[ ! -O "$__tg_journal" ] || rm -rf -- "$__tg_journal" || rm -rf -- "$__tg_journal"
	mark_end "$1"
	exit
}

# sweep_journals removes the account's journals that have been dead for 7 days.
sweep_journals() { remove_uncollected 3<&- 5>&- 6>&- & }

remove_uncollected() {
	find "${__tg_journal%.*}".* -prune -mtime +6 | while IFS= read -r old; do
		[ -O "$old" ] && [ ! -L "$old" ] && [ -z "$(find "$old" -type f -mtime -7)" ] && ! (cd "$old" && has_watchdog) && rm -rf -- "$old"
	done
}

has_watchdog() { [ -p orders ] && exec 8<>orders 9>orders && exec 8<&- && echo >&9; }

# watchdog enforces the timeout, and ends the session once termgate is gone and
# the change is over. It sleeps only while one runs.
watchdog() {
	while :; do
		read_record
		case $event in
		run | resume | pause) tick || break ;;
		*) if [ -n "$detached" ]; then break; else take_order; fi ;;
		esac
	done
	case $event in
	start | stored) rm -f 1.log 2.log ;; # and the reaper ends the idle session
	*) end_session ;;
	esac
}

read_record() {
	while read -r word rest <&4; do
		case $word/$event in
		run/*)
			set -- $rest
			left=$2 shell=$3 began=${5%.*}${5#*.}
			;;
		pause/run | pause/resume | resume/pause) ;;
		pause/* | resume/*) continue ;;
		esac
		event=$word
	done
}

take_order() {
	read -r order <&3
	[ "$order/$detached" = detach/ ] || return 0
	detached=1
	kill -s KILL $relays
}

# tick lets a second of a run pass, and fails if the run can never end by itself.
tick() {
	kill -0 "$leader" || return
	[ "$event" = pause ] || left=$((left - 1))
	if [ "$left" -lt 0 ]; then
		echo timeout >>record
		end_run
		return 1
	fi
	sleep 1 || pause 100
	echo tick >&3
	order=''
	while [ "$order" != tick ]; do take_order; done
}

# end_run ends the shell and all that the run has started, under nohup too.
end_run() {
	kill -s STOP "$shell"
	tree=' ' found=1
	while has_proc && [ -n "$found" ]; do
		found=''
		each_stat add_to_tree
	done
	kill -s TERM $tree
	kill -s CONT $tree
	sleep 2
	kill -s KILL $tree "$shell"
	for _ in 1 2 3 4 5; do
		read_record
		[ "$event" = exit ] || sleep 1 # for the leader to end the output
	done
}

add_to_tree() {
	split_stat
	set -- $fields
	case $tree in
	*" $pid "*) return ;;
	*" $2 "*) ;;
	*) [ "$2" = "$shell" ] && [ "${20}" -ge "$began" ] || return ;;
	esac
	kill -s STOP "$pid"
	tree="$tree$pid " found=1
}

# end_session leaves the leader, which ends with its input. Until then no other
# process can get its id, which a reaper behind a silent link still holds.
end_session() {
	spared=$leader watched=" $leader "
	end_watched
}
