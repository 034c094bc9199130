package script

import (
	"slices"
	"strings"
)

// DestructiveSQL returns the words with which text for a database client drops or
// empties something, or "". It knows SQL and the commands of MongoDB and Redis. If
// the text is not whole, a missing WHERE may still follow.
func DestructiveSQL(text string, whole bool) string {
	bare := strings.ToLower(withoutLiterals(text))
	for statement := range strings.SplitSeq(bare, ";") {
		if words := destructiveStatement(statement, whole); words != "" {
			return strings.ToUpper(words)
		}
	}
	compact := strings.Join(strings.Fields(bare), "")
	for _, call := range []string{".dropDatabase(", ".drop(", ".dropAllUsers(", ".deleteMany({})", ".deleteMany()", ".remove({})"} {
		if strings.Contains(compact, strings.ToLower(call)) {
			return call
		}
	}
	return ""
}

// holdsData names what cannot be made again from its definition, as an index can.
var holdsData = []string{"database", "schema", "table", "tablespace", "keyspace", "owned", "user", "role", "column", "partition", "measurement"}

func destructiveStatement(statement string, whole bool) string {
	words := strings.FieldsFunc(statement, func(r rune) bool { return r < 128 && !isNameByte(byte(r)) })
	where := slices.Index(words, "where")
	alwaysTrue := slices.Equal(words[where+1:], []string{"1", "1"}) || slices.Equal(words[where+1:], []string{"true"})
	everyRow := whole && (where < 0 || alwaysTrue) && !slices.Contains(words, "limit")
	for i, w := range words {
		next := ""
		if i+1 < len(words) {
			next = words[i+1]
		}
		switch {
		case w == "drop" && slices.Contains(holdsData, next), w == "reset" && slices.Contains([]string{"master", "slave", "replica"}, next), w == "purge" && (next == "binary" || next == "master"):
			return w + " " + next
		case w == "pg_drop_replication_slot", w == "flushall", w == "flushdb", w == "truncate" && i == 0:
			return w
		case everyRow && i == 0 && (w == "delete" && next == "from" || w == "update" && slices.Contains(words, "set")):
			return w + " with no where"
		}
	}
	return ""
}

// withoutLiterals drops strings, comments and psql's backslash commands.
func withoutLiterals(text string) string {
	var bare strings.Builder
	for text != "" {
		opening, closing := literalAt(text)
		if opening == "" {
			bare.WriteByte(text[0])
			text = text[1:]
			continue
		}
		_, text, _ = strings.Cut(text[len(opening):], closing)
		bare.WriteByte(' ')
	}
	return bare.String()
}

func literalAt(text string) (opening, closing string) {
	for _, pair := range [...][2]string{{"'", "'"}, {`"`, `"`}, {"--", "\n"}, {"/*", "*/"}, {`\`, "\n"}} {
		if strings.HasPrefix(text, pair[0]) {
			return pair[0], pair[1]
		}
	}
	return "", ""
}
