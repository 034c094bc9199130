# shellcheck shell=sh disable=SC2154,SC3013
# The reading half of the file tools; files.go reads what it prints. It needs
# resolver.sh. Paths are real, and names are relative and begin with "./".

unset BLOCK_SIZE LS_BLOCK_SIZE # which would scale the sizes that ls prints

# examine PATH sets $kind. If PATH is missing, $near is the part of it that exists.
examine() {
	real='' near=$1
	until [ -e "$near/" ] || [ -e "$near" ]; do near=${near%/*}; done
	if ! walk "$1" || [ "${real:-/}" != "$1" ]; then
		kind=moved
	elif [ -d "$1" ]; then
		kind=directory
	elif [ -f "$1" ]; then
		kind=regular
	elif [ -e "$1" ]; then
		kind=special
	elif [ ! -d "$near/" ]; then
		kind=blocked
	elif [ -d "$near/." ]; then
		kind=missing
	else
		kind=denied
	fi
}

# hold PATH opens a regular file as descriptor 3, and fails if $kind is another.
# $held then names that very file, even if a link is put in its place.
hold() {
	examine "$1"
	[ "$kind" = regular ] || return
	held=/proc/self/fd/3
	if true <"$1" && exec 3<"$1"; then # a failed exec would end the shell
		[ -e "$held" ] || held=$1
		examine "$1"
		[ "$1" -ef "$held" ] || kind=moved
	else
		kind=denied
	fi
	[ "$kind" = regular ]
}

# examine_for_writing PATH is examine, and denies what the account may not write.
# Opening the file has the last word, since busybox's test knows no ACL.
examine_for_writing() {
	examine "$1"
	case $kind in
	regular) [ -w "$1" ] || true >>"$1" || kind=denied ;;
	missing) [ -w "$near/" ] || kind=denied ;;
	esac
}

# read_blocks COUNT prints more of descriptor 3, and then whether that worked.
read_blocks() {
	if dd bs=65536 count="$1" <&3; then printf +; else printf '!'; fi
}

# open_file PATH COUNT prints its kind, its line of ls, and its first blocks.
open_file() {
	hold "$1"
	echo "$kind"
	[ "$kind" = regular ] && LC_ALL=C ls -ldnL -- "$held" && printf '\000' && read_blocks "$2"
}

# read_dirs DIR... prints the names in each, then again those of directories with
# a slash, and then "/". It prints "/!" for one that cannot be read.
read_dirs() {
	for dir; do
		if ! cd -P -- "$dir" || [ "$PWD" != "$dir" ] || [ ! -r . ]; then
			printf '/!\000'
			continue
		fi
		# A pattern that matches nothing stays as it is.
		for name in * .[!.]* ..?*; do
			case $name in '*' | '.[!.]*' | '..?*') [ -e "$name" ] || [ -L "$name" ] || continue ;; esac
			printf '%s\000' "$name"
		done
		for name in */ .[!.]*/ ..?*/; do
			if [ -d "$name" ] && [ ! -L "${name%/}" ]; then printf '%s\000' "$name"; fi
		done
		printf '/\000'
	done
	cd / || exit
}

# describe DIR NAME... prints where each leads, if it is a link, and then their lines of ls.
describe() (
	cd -- "$1" || exit
	shift
	for name; do
		[ ! -L "$name" ] || readlink "$name"
		printf '\000'
	done
	# Each name must stay on one line. busybox sees to that unasked, and may not know -q.
	if ls -dq / >/dev/null; then set -- -q "$@"; fi
	LC_ALL=C exec ls -ldn "$@"
)

# heads DIR SIZE SEPARATOR NAME... has head print the start of each regular file,
# and nothing for any other. The file SEPARATOR stands before each, and last.
heads() (
	cd -- "$1" || exit
	size=$2 separator=$3
	shift 3
	for name; do
		shift
		if [ -L "$name" ] || [ ! -f "$name" ]; then name=/dev/null; fi
		set -- "$@" "$separator" "$name"
	done
	exec head -c "$size" "$@" "$separator"
)
