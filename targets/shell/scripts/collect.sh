# shellcheck shell=sh
# How a change is followed in its journal, once its link is gone.

trap '' PIPE

# collect DIR NUMBER SEPARATOR SIZE FROM_1 FROM_2 prints whether the watchdog lives,
# the record of a run, and up to SIZE bytes of each log. The order matters: what
# is read later is at least as new.
collect() {
	__tg_is_journal "$1" || return 0
	if __tg_detach "$1"; then echo watched; else echo unwatched; fi
	sed -n "1p;/^run $2 /,\$p" "$1/record"
	printf %s "$3"
	tail -c "+$(($5 + 1))" "$1/1.log" | head -c "$4"
	printf %s "$3"
	tail -c "+$(($6 + 1))" "$1/2.log" | head -c "$4"
}
