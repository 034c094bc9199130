package redact

import (
	"bytes"
	"regexp"
	"sync"
)

// This file tells a secret from the other values that its name can have.

// tellsAbout reports whether a value only describes a secret or points to one.
// A mask there would hide nothing, and would keep the file from being written back.
func tellsAbout(name, value []byte) bool {
	if len(value) > maxLookahead {
		return false
	}
	if isTemplate(value) || isLocation(value) {
		return true
	}
	// What a variable of the environment holds is used as it is.
	return !isVariable(name) && (isVersion(value) || isCaption(name, value) || isValidationRule(value) || namesObject(name, value))
}

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	slot = pattern(`\$\{[^{}]+\}|\{\{[^{}]+\}\}|[#%]?\{([A-Za-z_][\w.\[\]'"()]*(![rs])?|\d?)\}|\$\([A-Z_]+\)|%(\(\w+\)|\d\$)?[sv]\b|<%=[^%]+%>|\\\(\w+\)`)

	location = pattern(`^((file:(//)?|classpath:)?(~|\.{1,2}|\$\{?\w+\}?)?(/[a-z0-9_.-]+){2,}/?|[\w.:~$/\\{} -]*\.(pem|key|crt|p8|p12|pfx|jks|ppk|gpg|asc|json|ya?ml|txt)|` +
		`[\w.:~/\\-]*[/\\]id_(rsa|dsa|ecdsa|ed25519)\w*|(arn:aws[\w-]*:(secretsmanager|ssm|kms):|projects/[\w-]+/secrets/|op://|vault:|ref\+\w+://|secret/data/)\S+)$`)

	version = pattern(`^((npm:[\w@/.-]+@|workspace:)?(([~^]|[<>=~!]=?|~>) ?v?\d{1,4}(\.[\dx*]{1,4}){0,3}|v?\d{1,4}(\.[\dx*]{1,4}){1,3})` +
		`([-+=.]?[a-z][a-z0-9_.]{0,15})?(\(.*|,? (\|\| |- )?|,)?)+$|^(latest|workspace:[*^~]|catalog:\w*)$`)

	rule = pattern(`^(required|nullable|sometimes|optional|omitempty|bail|confirmed|string|min[:=]\d+)([|,][a-z_]+([:=][^|]*)?)+$|^min[:=]\d+$|` +
		`^/?(\^|\(\?=).*[\[(\\{].*(\$|[+*}])(/[a-z]*)?$|^/\^.*[\[(]`)

	// secretWord matches what interfaces call a secret, in widely used languages.
	secretWord = pattern(`(?i)pass ?(word|wort|phrase|code)|kennwort|mot de passe|contraseña|senha|palavra-passe|wachtwoord|hasł[oa]|heslo|lösenord|adgangskode|` +
		`passord|salasana|jelszó|parol[aă]|şifre|kata sandi|mật khẩu|парол|パスワード|密码|密碼|비밀번호|token|secret|\bkey\b`)
)

// isTemplate is true of a format string whose own text is no secret.
func isTemplate(value []byte) bool {
	if !bytes.ContainsAny(value, `{%(`) {
		return false
	}
	rest := slot().ReplaceAll(value, []byte(" "))
	if len(rest) == len(value) {
		return false
	}
	for word := range bytes.FieldsFuncSeq(rest, func(r rune) bool { return r < 128 && oneOf(byte(r), " :=-_/.,;\"'\\") }) {
		if len(word) > 2 && (!letter.all(word) || !lower.all(word[1:]) && !upper.all(word)) {
			return false
		}
	}
	return true
}

// isLocation is true of the path of a file, and of an address in a store of secrets.
func isLocation(value []byte) bool {
	return bytes.ContainsAny(value, `/\.:`) && location().Match(value)
}

// isVersion is true of what a manifest or a lock file says of a package such as jsonwebtoken.
func isVersion(value []byte) bool { return version().Match(value) }

func isValidationRule(value []byte) bool { return rule().Match(value) }

// isCaption is true of an interface's text, such as "Forgot your password?".
func isCaption(name, value []byte) bool {
	words := 1 + blank.count(value)
	// Only a sentence has a number, as in "Use at least 8 characters".
	if digit.any(value) && (words < 4 || digit.count(value) > 4) || bytes.ContainsAny(value, "_@#$^&*=+") {
		return false
	}
	if namesCaption(name) {
		return !lower.has(at(value, 0)) || words > 1
	}
	found := secretWord().FindIndex(value)
	if found == nil {
		return words >= 3 && upper.has(value[0]) && oneOf(value[len(value)-1], ".?")
	}
	// One word must be that word, unless its script has no spaces.
	alone := found[0] == 0 && !lower.has(value[0]) && !alnum.any(value[found[1]:]) && !bytes.Contains(value, []byte("!"))
	return alone || !alnum.any(value) || words > 1 && (!lower.has(value[0]) || words > 3)
}

// namesCaption is true of a name such as forgotPassword.
func namesCaption(name []byte) bool {
	name = name[bytes.LastIndexByte(name, '.')+1:]
	var buf [32]byte
	switch string(lowered(&buf, name[:wordEnd(name, 0)])) {
	case "forgot", "forgotten", "show", "hide", "enter", "change", "reset", "invalid", "wrong", "incorrect", "label", "copy", "revoke":
		return true
	}
	return false
}

// namesObject is true of "secret: db-credentials", where a manifest names a stored secret.
func namesObject(name, value []byte) bool {
	if !bytes.EqualFold(name[max(0, len(name)-len("secret")):], []byte("secret")) || !(lower | digit | dash | dot).all(value) {
		return false
	}
	switch last := bytes.LastIndexByte(value, '-'); string(value[last+1:]) {
	case "credentials", "creds", "auth", "tls", "cert", "certs", "config", "secrets":
		return last > 0
	}
	return false
}
