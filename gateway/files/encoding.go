package files

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// encodingOf knows UTF-16 by its byte order mark, which decodes as that of UTF-8.
// Any other file is taken as it is.
func encodingOf(start string) encoding.Encoding {
	switch {
	case strings.HasPrefix(start, "\xff\xfe"):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(start, "\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// decoded returns a reader of a file's text.
func decoded(file io.Reader) io.Reader {
	r := bufio.NewReaderSize(file, 16)
	start, _ := r.Peek(2) // an error comes again with the next read
	if e := encodingOf(string(start)); e != nil {
		return e.NewDecoder().Reader(r)
	}
	return r
}

// decode returns a file's text and its encoding, if it is text in UTF-16 that can
// be stored again byte for byte. Otherwise it returns data as it is.
func decode(data string) (string, encoding.Encoding) {
	e := encodingOf(data)
	if e == nil {
		return data, nil
	}
	text, err := e.NewDecoder().String(data)
	if err != nil || strings.ContainsRune(text, 0) || encode(text, e) != data {
		return data, nil
	}
	return text, e
}

func encode(text string, e encoding.Encoding) string {
	if e != nil {
		text, _ = e.NewEncoder().String(text) // UTF-16 has every character
	}
	return text
}

// checkEncoding refuses content that would not be in the encoding of old. Outside
// Unicode nothing says which that is, and ASCII is all that they share.
func checkEncoding(name, old, content string) error {
	beyondASCII := func(r rune) bool { return r >= utf8.RuneSelf }
	switch {
	case utf8.ValidString(old), !strings.ContainsFunc(content, beyondASCII):
		return nil
	case strings.ContainsRune(content, utf8.RuneError):
		return fmt.Errorf("%s is not UTF-8, and the U+FFFD that it was read with would replace its real bytes: change only the other parts, with old_text", name)
	}
	return fmt.Errorf("%s is not UTF-8, and content has characters beyond ASCII, which would be stored in another encoding than the file's: "+
		"keep to ASCII, or use `iconv` with execute_command", name)
}
