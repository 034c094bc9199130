# shellcheck shell=sh

# __tg_upload READY_TAG DONE_TAG SIZE DIR stores the rest of its input in a private
# file in DIR, and reports the file's path, or nothing if it is not whole.
__tg_upload() {
	__tg_emit "$1" . ''
	__tg_emit "$1" . '' >&2
	file=''
	if ! { [ -n "$4" ] && file=$(mktemp "${4%/}/termgate.XXXXXXXX") && cat >"$file" && [ $(($(wc -c <"$file"))) -eq "$3" ]; }; then
		rm -f -- "$file"
		file=''
		cat >/dev/null
	fi
	__tg_emit "$2" . "$file"
	__tg_emit "$2" . '' >&2
}
