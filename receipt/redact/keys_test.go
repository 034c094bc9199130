package redact

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"

	"golang.org/x/crypto/ssh"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func armoured(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func openSSH(key any) string {
	text := base64.StdEncoding.EncodeToString(must(ssh.MarshalPrivateKey(key, "")).Bytes)
	lines := []string{"-----BEGIN OPENSSH PRIVATE KEY-----"}
	for ; text != ""; text = text[min(openSSHWidth, len(text)):] {
		lines = append(lines, text[:min(openSSHWidth, len(text))])
	}
	return strings.Join(append(lines, "-----END OPENSSH PRIVATE KEY-----\n"), "\n")
}

// sampleKeys returns real keys, the same in each run.
func sampleKeys(t *testing.T) map[string]string {
	cryptotest.SetGlobalRandom(t, 1)
	rsaKey := must(rsa.GenerateKey(rand.Reader, 2048))
	ecKey := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	edKey := ed25519.NewKeyFromSeed([]byte(rand.Text() + "123456"))
	return map[string]string{
		"PKCS1":           armoured("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)),
		"PKCS8 RSA":       armoured("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(rsaKey))),
		"PKCS8 Ed25519":   armoured("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(edKey))),
		"SEC1":            armoured("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ecKey))),
		"OpenSSH RSA":     openSSH(rsaKey),
		"OpenSSH Ed25519": openSSH(edKey),
	}
}

func eachLine(format string) func([]string) string {
	return func(lines []string) (text string) {
		for i, line := range lines {
			text += fmt.Sprintf(format, i+1, line)
		}
		return text
	}
}

var layouts = map[string]func(lines []string) string{
	"plain":    eachLine("%[2]s\n"),
	"CRLF":     eachLine("%[2]s\r\n"),
	"grep -rn": eachLine("deploy/keys/id.pem:%d:%s\n"),
	"cat -n":   eachLine("%6d\t%s\n"),
	"added":    eachLine("+%[2]s\n"),
	"removed":  eachLine("-%[2]s\n"),
	"YAML":     eachLine("    %[2]s\n"),
	"source":   eachLine("\t\"%[2]s\\n\" +\n"),
	"log":      eachLine("Jan 02 03:04:%02d web-1 app[7]: %s\n"),
	"echo":     func(lines []string) string { return strings.Join(lines, " ") + "\n" },
	"JSON":     func(lines []string) string { return `{"pem": ` + strconv.Quote(strings.Join(lines, "\n")+"\n") + "}\n" },
}

func wantNoLine(t *testing.T, got string, lines []string) {
	t.Helper()
	got = strings.ReplaceAll(got, Mark, "█")
	for _, line := range lines {
		for i := 0; i+minRun <= len(line) && line[0] != '-'; i++ {
			if strings.Contains(got, line[i:i+minRun]) {
				t.Fatalf("%s shows in\n%s", line, got)
			}
		}
	}
}

func TestKeysWholeAndInPart(t *testing.T) {
	for name, key := range sampleKeys(t) {
		all := strings.Split(strings.TrimSpace(key), "\n")
		n := len(all)
		parts := map[string][]string{"whole": all, "head": all[:n-1], "tail": all[min(3, n-2):], "body": all[1 : n-1]}
		if strings.HasPrefix(name, "OpenSSH") || n > 10 {
			parts["middle"] = all[2:5]
		}
		for part, lines := range parts {
			for layout, lay := range layouts {
				t.Run(name+"/"+part+"/"+layout, func(t *testing.T) {
					text := "before\n" + lay(lines) + "after\n"
					got := Masker{}.String(text)
					wantNoLine(t, got, lines)
					if !strings.HasPrefix(got, "before\n") || !strings.HasSuffix(got, "\nafter\n") || strings.Count(got, "\n") != strings.Count(text, "\n") {
						t.Errorf("the text around it changed:\n%s", got)
					}
					if part == "tail" && (layout == "echo" || len(lines) == 2) {
						return // Until the END line comes, these could be anything.
					}
					wantNoLine(t, written(Masker{}, text, 37), lines)
					wantNoLine(t, followed(Masker{}, text, 101), lines)
				})
			}
		}
	}
}

func TestAKeyCutAnywhere(t *testing.T) {
	key := sampleKeys(t)["SEC1"]
	for cut := range key {
		wantNoLine(t, Masker{}.String(key[:cut]), strings.Split(key, "\n"))
		wantNoLine(t, Masker{}.String(key[cut:]), strings.Split(key, "\n"))
	}
}

func TestOtherKeyForms(t *testing.T) {
	key := sampleKeys(t)["PKCS1"]
	lines := strings.Split(key, "\n")[2:6]
	body := strings.Join(lines, "\n") + "\n"
	for _, text := range []string{
		"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n" + body,
		"-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n" + body + "abcd\n=AbCd\n-----END PGP PRIVATE KEY BLOCK-----\n",
		"Private-Lines: 4\n" + body,
	} {
		wantNoLine(t, Masker{}.String(text), lines)
	}
	for _, text := range []string{
		"«-----BEGIN PRIVATE KEY-----»\n«short»\n«-----END PRIVATE KEY-----»\n",
		"tls: «" + base64.StdEncoding.EncodeToString([]byte(key)) + "»\n",
	} {
		if plain, want := versions(text); (Masker{}).String(plain) != want {
			t.Errorf("got %q, want %q", Masker{}.String(plain), want)
		}
	}
}

func TestPublicThingsBesideAKeyStay(t *testing.T) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{}
	public := armoured("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))) +
		armoured("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public())))
	got := Masker{}.String(public + sampleKeys(t)["SEC1"] + public)
	if want := public + strings.Repeat(Mark+"\n", 5) + public; got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestOneLineOfAKey(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(sampleKeys(t)["PKCS1"]), "\n")
	for _, line := range lines[1 : len(lines)-2] {
		wantNoLine(t, Masker{}.String("id.pem:7:"+line+"\n"), lines)
	}
	text := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("Plain text, as a mail has it. ", 9)))
	for _, other := range []string{`integrity="sha384-` + lines[5] + `"`, "sha384-" + lines[5] + "\n", text[:64] + "\n" + text[64:128] + "\n"} {
		if got := (Masker{}).String(other); got != other {
			t.Errorf("%q became %q", other, got)
		}
	}
}

func TestAnnouncedBase64Stays(t *testing.T) {
	lines := strings.Split(sampleKeys(t)["PKCS1"], "\n")[5:9] // as random as any hash
	body := strings.Join(lines, "\n") + "\n"
	for _, text := range []string{
		eachLine(`<script src="%d.js" integrity="sha384-%s"></script>` + "\n")(lines),
		eachLine("pkg/%d.py,sha384=%s,12\n")(lines),
		eachLine("SHA384 (%d.iso) = %s\n")(lines),
		"<SignatureValue>\n" + body + "</SignatureValue>\n",
		"Content-Transfer-Encoding: base64\n\n" + body,
		"logo: !!binary |\n" + body,
		"base64 -d > logo.png <<E\n" + body + "E\n",
		"---- BEGIN SSH2 PUBLIC KEY ----\n" + body + "---- END SSH2 PUBLIC KEY ----\n",
	} {
		if got := (Masker{}).String(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, format := range []string{"%d> %s\n", "id.pem:384%d:%s\n"} {
		wantNoLine(t, Masker{}.String(eachLine(format)(lines)), lines)
	}
}

func TestAKeyDeepInAStream(t *testing.T) {
	key := sampleKeys(t)["PKCS8 RSA"]
	for before := maxHeld - len(key); before <= maxHeld; before += 211 {
		filler := strings.Repeat(".", before) + "\n"
		got := written(Masker{}, filler+key+filler, 1<<20)
		wantNoLine(t, strings.Trim(got, "."), strings.Split(key, "\n"))
		if !strings.HasPrefix(got, filler) || !strings.HasSuffix(got, filler) {
			t.Errorf("after %d bytes, the text around it changed", before)
		}
	}
}
