# shellcheck shell=sh
# The resolver finds where paths really lead. It prints fields that end in NUL,
# which lookup.go reads, and forks only for a link to a file, or a repository.

known=. known_real='' left=0 submodules=true plain_repo=''
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none

# enter DIR sets $real in one step, if DIR is a directory that can be entered.
# dash leaves PWD empty in one that has been removed.
enter() { cd -P -- "$1" && [ -n "$PWD" ] && real=${PWD#/} && real=${real#/} && real=${real:+/$real} && cd /; }

# walk REST follows REST from the directory $real, as the kernel would, and
# leaves the result in $real. What does not exist is taken as it is written.
walk() {
	rest=$1/ hops=0
	while [ -n "$rest" ]; do
		part=${rest%%/*} rest=${rest#*/}
		case $part in
		'' | .) continue ;;
		..) real=${real%/*}; continue ;;
		esac
		if [ ! -L "$real/$part" ]; then
			real=$real/$part
			continue
		fi
		enter "$real/$part" && continue
		hops=$((hops + 1))
		[ $hops -le 40 ] && to=$(readlink "$real/$part" && echo .) || return 1
		case $to in /*) real='' ;; esac
		rest=${to%??}/$rest
	done
}

# entry PATH prints its kind, where it is, and where it leads.
entry() {
	kind=m link=''
	if [ -d "$1" ]; then kind=d; elif [ -e "$1" ] || [ -L "$1" ]; then kind=f; fi
	if [ "${1%/*}" != "$known" ]; then
		real='' known=.
		{ enter "${1%/*}/" || walk "${1%/*}"; } && known=${1%/*} known_real=$real
	fi
	real=$known_real
	if [ "$known" = . ]; then
		real=''
	else
		link=$real/${1##*/}
		if walk "${1##*/}"; then real=${real:-/}; else real=''; fi
	fi
	printf '%s\000' "$kind" "$link" "$real"
}

# glob STEP... expands a pattern one directory level at a time, so that one
# which matches too much is given up early. The last step is the whole pattern.
# It prints the matches, and then by turns an entry, and only the kinds of the
# plain files and directories that follow it in the same directory.
glob() {
	for step; do
		eval "set -- $step"
		if [ $# -gt "$left" ]; then
			printf 'too many\000'
			return 1
		fi
	done
	left=$((left - $#))
	[ $# -gt 1 ] || [ -e "$1" ] || [ -L "$1" ] || shift # a pattern that matches nothing stays as it is
	printf '%s\000' $# "$@"
	known=. kinds=''
	for match; do
		if [ "${match%/*}" = "$known" ] && [ ! -L "$match" ]; then
			[ -f "$match" ] && kinds=${kinds}f && continue
			[ -d "$match" ] && kinds=${kinds}d && continue
		fi
		printf '%s\000' "$kinds"
		entry "$match"
		kinds=''
	done
	printf '%s\000' "$kinds"
}

# keys DIR DEPTH prints the names that the repository at DIR, and its
# submodules, set in their own configuration. git takes more modes than 160000 for
# a submodule's, so any counts that is not a file's or a link's.
keys() {
	names=$(git -C "$1" config --local --includes --name-only --list)
	printf '%s\n' "$names"
	case $names in
	*extensions.worktreeconfig*) git -C "$1" config --worktree --includes --name-only --list ;;
	esac
	$submodules || return 0
	git -C "$1" -c core.fsmonitor= -c core.quotepath=off ls-files --stage -- :/ | grep -av '^1[02].... ' |
		while IFS= read -r line; do
			line=${line#*	}
			case $2$line in
			# Too deep, or a name that git had to quote: assume the worst.
			8* | ?\"*) echo filter.unread-submodule.clean ;;
			*) [ ! -e "$1/$line/.git" ] || keys "$1/$line" $(($2 + 1)) ;;
			esac
		done
}

# read_text FILE sets $text, and fails if the file has a NUL. read drops those, and
# git ends a name there. Only bash can look for one, so other shells count the bytes.
read_text() {
	text='' size=''
	if [ -n "${BASH_VERSION-}" ]; then
		# shellcheck disable=SC3045
		{ ! LC_ALL=C IFS= read -r -d '' text; } <"$1"
		return
	fi
	{
		while IFS= read -r line; do text="$text$line
"; done
		text=$text$line
		read -r _ size </proc/self/fdinfo/3
	} 3<"$1" <&3 && [ "$size" = ${#text} ]
}

# is_git_dir DIR fails for all that git would pass over on its way up.
is_git_dir() {
	[ -d "$1/objects/." ] && [ -d "$1/refs/." ] && [ -f "$1/HEAD" ] && [ ! -L "$1/HEAD" ] && read_text "$1/HEAD" || return
	case ${text%?} in
	'ref: refs/'*) ;;
	*[!0123456789abcdef]*) return 1 ;;
	*) [ ${#text} = 41 ] || [ ${#text} = 65 ] ;;
	esac
}

# describe_repo DIR sets $top to the nearest directory that has a .git directory, and
# $description to all that git's answers depend on, apart from the index. It fails
# where more could matter, and does not fork.
describe_repo() {
	enter "$1" || return
	top=$real description=$real$PATH
	until [ -e "$top/.git" ]; do
		[ -n "$top" ] && [ ! -e "$top/HEAD" ] || return
		top=${top%/*}
	done
	is_git_dir "$top/.git" && [ -f "$top/.git/config" ] && [ ! -e "$top/.git/commondir" ] && read_text "$top/.git/config" || return
	description="$top
$description
$text"
	case $description in *[iI][nN][cC][lL][uU][dD][eE]* | *[wW][oO][rR][kK][tT][rR][eE][eE]*) return 1 ;; esac
}

# lacks_submodules tests the modes in the index of $top as keys does, without its grep.
lacks_submodules() {
	stage=$(exec git -C "$top" --git-dir=.git -c core.fsmonitor= ls-files --stage) || return
	case "
$stage" in *"
"[!1]* | *"
1"[!02]* | *"
"??????[!\ ]*) return 1 ;; esac
}

# repo DIR prints the top of the repository that holds DIR, and its keys. The last
# plain repository's are remembered, for as long as its description stays the same.
repo() {
	describe_repo "$1" && before=$description || before=''
	if [ -n "$before" ] && [ "$before" = "$plain_repo" ] && { ! $submodules || lacks_submodules; }; then
		printf '%s\000' "$top" "$plain_names"
		return
	fi
	found=$(git -C "$1" rev-parse --show-toplevel)
	[ -n "$found" ] || found=$(git -C "$1" rev-parse --absolute-git-dir)
	printf '%s\000' "$found"
	[ -z "$found" ] || keys "$1" 0
	printf '\000'
	if [ -n "$found" ] && describe_repo "$1" && [ "$found" = "$top" ] && [ "$description" = "$before" ]; then
		plain_repo=$before plain_names=$names
	fi
}
