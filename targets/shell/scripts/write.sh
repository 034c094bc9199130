# shellcheck shell=sh disable=SC2154,SC2012
# Stores a file; files_write.go drives it. It needs resolver.sh and files.sh.
#
# The content is staged in a private directory. Once it is whole, the rest needs
# nothing from termgate, and no signal but SIGKILL interrupts it.

stage=''
trap '' HUP INT PIPE TERM XFSZ

# make_stage NAME DIR... makes the directory NAME in the first DIR that takes a file.
make_stage() {
	name=$1
	shift
	for dir; do
		if [ -z "$dir" ] || ! (umask 077 && mkdir -- "${dir%/}/$name"); then continue; fi
		stage=${dir%/}/$name
		(umask 022 && true >"$stage/new") && return
		rmdir -- "$stage"
		stage=''
	done
	return 1
}

# prepare PATH NAME DIR... prints the kind of PATH, and where its stage is. That
# is beside it or, for a file whose directory cannot be written, in a DIR.
prepare() {
	file=$1 name=$2
	shift 2
	examine_for_writing "$file"
	case $kind in
	missing) make_stage "$name" "$near/" ;;
	regular) hold "$file" && make_stage "$name" "${file%/*}/" "$@" ;;
	esac
	printf '%s\n%s' "$kind" "$stage"
}

# flush FILE... asks for them to be put on disk, which not every file system offers.
flush() { sync "$@" 2>/dev/null || :; }

# create MODE puts a new file in place.
create() {
	[ -z "$1" ] || chmod "$1" "$stage/new" || return
	flush "$stage/new"
	mkdir -p -- "${file%/*}/" || return
	examine "$file"
	[ "$kind" = missing ] || { echo 'something else has appeared in its place' && return 1; }
	mv -f -- "$stage/new" "$file"
}

# identity FILE prints its mode, number of links, owner and group.
identity() { LC_ALL=C ls -ldnL -- "$1" | { read -r mode links owner group _ && echo "$mode $links $owner $group"; }; }

# replace_executable renames a look-alike over a program, since one that runs
# cannot be written, and a script that runs would read on in the new text. It
# fails, and changes nothing, for any other file, or if the two would differ.
replace_executable() {
	was=$(identity "$held")
	case $was in -??[xs]*' 1 '*' '* | -?????[xs]*' 1 '*' '*) ;; *) return 1 ;; esac
	[ "${stage%/*}" = "${file%/*}" ] && cp -a -- "$file" "$stage/next" && [ ! -L "$stage/next" ] && cat "$stage/new" >"$stage/next" || return
	# Writing has cleared its capabilities and set-id bits.
	cp -a --attributes-only -- "$file" "$stage/next" && touch -- "$stage/next"
	[ ! -u "$held" ] || chmod u+s "$stage/next"
	[ ! -g "$held" ] || chmod g+s "$stage/next"
	flush "$stage/next"
	[ "$(identity "$stage/next")" = "$was" ] && mv -f -- "$stage/next" "$file"
}

# overwrite changes the file in place. It returns 3 if it could neither finish nor undo that.
overwrite() {
	rm -f -- "$stage/next"
	cat <&3 >"$stage/old" || return 1
	flush "$stage/old"
	opened='' set_id=''
	[ ! -u "$held" ] || set_id=u+s
	[ ! -g "$held" ] || set_id=${set_id:+$set_id,}g+s
	{ opened=1 && cat "$stage/new"; } >"$held"
	failed=$?
	[ -n "$opened" ] || return 1
	if [ $failed != 0 ]; then
		rm -f -- "$stage/new" # which makes room
		cat "$stage/old" >"$held" || return 3
	fi
	[ -z "$set_id" ] || chmod "$set_id" "$held"
	flush "$held"
	[ $failed = 0 ]
}

# store SIZE MODE takes a line, which tells empty content from a cut link, and then the content.
store() {
	read -r _ && cat >"$stage/new" || return 1
	[ $(($(wc -c <"$stage/new"))) = "$1" ] || { echo 'not all of the content arrived' && return 1; }
	if [ "$kind" = missing ]; then
		create "$2" || return 1
	else
		replace_executable 2>/dev/null || overwrite
	fi
}

# receive SIZE MODE prints the status of store and what it said, once the stage is gone.
receive() {
	said=$(store "$@" 2>&1)
	status=$?
	case $status in 0 | 1) rm -rf -- "$stage" ;; esac
	printf '%s\n%s' "$status" "$said"
}
