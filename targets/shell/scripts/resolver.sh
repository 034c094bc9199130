# shellcheck shell=sh
# The resolver finds where paths really lead. It prints fields that end in NUL,
# which lookup.go reads, and forks only for a symbolic link or a repository.

known=. known_real='' left=0
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none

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
		hops=$((hops + 1))
		[ $hops -le 40 ] && to=$(readlink "$real/$part" && echo .) || return 1
		[ "$real/$part" != /proc/self ] || to="$$.." # and not readlink, which has ended
		case $to in /*) real='' ;; esac
		rest=${to%??}/$rest
	done
}

# entry PATH prints its kind, PATH, where it is, and where it leads.
entry() {
	kind=m link=''
	if [ -d "$1" ]; then kind=d; elif [ -e "$1" ] || [ -L "$1" ]; then kind=f; fi
	if [ "${1%/*}" != "$known" ]; then
		real='' known=.
		walk "${1%/*}" && known=${1%/*} known_real=$real
	fi
	real=$known_real
	if [ "$known" = . ]; then
		real=''
	else
		link=$real/${1##*/}
		if walk "${1##*/}"; then real=${real:-/}; else real=''; fi
	fi
	printf '%s\000%s\000%s\000%s\000' "$kind" "$1" "$link" "$real"
}

# glob STEP... expands a pattern one directory level at a time, so that one
# which matches too much is given up early. The last step is the whole pattern.
glob() {
	for step; do
		eval "set -- $step"
		if [ $# -gt "$left" ]; then
			printf 'x\000'
			return 1
		fi
	done
	left=$((left - $#))
	printf 'g\000'
	for match; do
		if [ -e "$match" ] || [ -L "$match" ]; then entry "$match"; fi
	done
}

# keys DIR DEPTH prints the names that the repository at DIR, and its
# submodules, set in their own configuration.
keys() {
	names=$(git -C "$1" config --local --includes --name-only --list)
	printf '%s\n' "$names"
	case $names in
	*extensions.worktreeconfig*) git -C "$1" config --worktree --includes --name-only --list ;;
	esac
	git -C "$1" -c core.fsmonitor= -c core.quotepath=off ls-files --stage -- :/ | grep -a '^160000 ' |
		while IFS= read -r line; do
			line=${line#*	}
			case $2$line in
			# Too deep, or a name that git had to quote: assume the worst.
			8* | ?\"*) echo filter.unread-submodule.clean ;;
			*) [ ! -e "$1/$line/.git" ] || keys "$1/$line" $(($2 + 1)) ;;
			esac
		done
}

# repo DIR prints the top of the repository that holds DIR, and its keys.
repo() {
	top=$(git -C "$1" rev-parse --show-toplevel)
	[ -n "$top" ] || top=$(git -C "$1" rev-parse --absolute-git-dir)
	printf 'r\000%s\000' "$top"
	[ -z "$top" ] || keys "$1" 0
	printf '\000'
}
