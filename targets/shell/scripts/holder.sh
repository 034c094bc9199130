# shellcheck shell=sh disable=SC2086,SC2094,SC2154
# The holder passes sudo's password from termgate to askpass.sh, and has it only in
# its memory. Each use of sudo has a token. It reads these lines from one named pipe:
#
#   ask TOKEN REPLY SUDO       from askpass.sh, with its pipe and its parent
#   give TOKEN LEADER ANSWER   from termgate: "=" and the password, or "-"
#   end TOKEN                  from termgate
#   gone                       each second, once termgate's link has ended
#
# and tells termgate "wanted", "rejected" or "ended", with the token. A change
# outlives its link, so the holder goes on serving one for as long as its LEADER lives.

trap '' HUP INT PIPE
umask 077
tokens='' gone='' used=''

# install NAME SUDO ASKPASS DIR... makes the directory NAME, in the first DIR whose
# programs can be run, and prints its path.
install() {
	name=$1 sudo=$2 askpass=$3
	shift 3
	for dir; do
		case $dir in *:* | [!/]* | '') continue ;; esac # it goes on PATH
		dir=${dir%/}/$name
		mkdir -- "$dir" || continue
		if printf %s "$sudo" >"$dir/sudo" && printf %s "$askpass" >"$dir/askpass" && true >"$dir/probe" &&
			chmod 700 "$dir/sudo" "$dir/askpass" "$dir/probe" && "$dir/probe" && mkfifo "$dir/requests"; then
			exec 3<>"$dir/requests"
			printf %s "$dir"
			return
		fi
		rm -rf -- "$dir"
	done
	return 1
}

# reply ANSWER PIPE...
reply() {
	answer=$1
	shift
	for pipe; do
		[ ! -p "$pipe" ] || printf '%s\n' "$answer" 1<>"$pipe"
		used="$used $pipe"
	done
}

# settle answers those who wait with $token, if their answer is known.
settle() {
	eval "answer=\$answer_$token; waiting=\$waiting_$token"
	[ -n "$answer$gone" ] || return
	unset "waiting_$token"
	reply "${answer:--}" $waiting
}

# ask REPLY SUDO. A sudo that asks twice has rejected the password. Only the
# latest are remembered, since process ids come round again.
ask() {
	eval "waiting_$token=\"\$waiting_$token \$1\" askers=\$askers_$token"
	case " $askers " in *" $2 "*)
		eval "answer_$token=-"
		echo "rejected $token"
		;;
	esac
	set -- $askers "$2"
	[ $# -le 64 ] || shift
	eval "askers_$token=\$*"
	settle || echo "wanted $token"
}

end() {
	eval "answer_$token=-"
	settle
	unset "answer_$token" "askers_$token" "leader_$token"
	case $tokens in *" $token"*) tokens=${tokens%%" $token"*}${tokens#*" $token"} ;; esac
	echo "ended $token"
	[ -z "$used" ] || rm -f -- $used # here, where no one waits for it
	used=''
}

end_abandoned() {
	gone=1
	for token in $tokens; do
		eval "kill -0 \"\$leader_$token\"" || end
	done
}

serve() {
	cd -- "$dir" || return
	exec 4<&0
	{
		cat
		while [ -p requests ] && echo gone; do sleep 1; done
	} <&4 >requests 3<&- 7>&- &
	trap 'rm -f requests; reply - [0-9]*; cd /; rm -rf -- "$dir"' EXIT
	trap exit TERM
	while IFS= read -r line <&3; do
		verb=${line%% *} rest=${line#* }
		token=${rest%% *} rest=${rest#* }
		case $token in *[!A-Za-z0-9]* | '') token=none ;; esac
		case $verb in
		ask) ask $rest ;;
		give)
			eval "leader_$token=\${rest%% *} answer_$token=\${rest#* }"
			tokens="$tokens $token"
			settle
			;;
		end) end ;;
		gone) end_abandoned ;;
		esac
		# If a cleaner of old files has been here, termgate starts another.
		[ -p requests ] && [ -f sudo ] && [ -f askpass ] || return
		[ -z "$gone" ] || [ -n "$tokens" ] || return
	done
}
