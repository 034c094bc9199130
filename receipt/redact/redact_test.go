package redact

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"
)

// Tokens are put together here so that secret scanners leave this file alone.
var (
	body        = strings.Repeat("aB3dE6gH9", 4)
	githubToken = "ghp" + "_" + body
	hex         = strings.Repeat("3f9a1c07be", 4)
	uuid        = "550e8400-e29b-41d4-a716-446655440000"
)

// masked holds texts with each secret between « and ».
var masked = []string{
	"DB_PASSWORD=«correct-horse»\nPORT=80",
	"export API_TOKEN=«abc»\r\n",
	"PGPASSWORD=«hunter2» psql -h db",
	"SECRET_KEY_BASE=«3f2a3f2a3f2a3f2a3f2a»",
	"STRIPE_KEY=«p@ss;w&r(d#1»",
	"DB_PASSWORD=«$2b$12$abcdefgh»",
	"DB_PASSWORD=«pässwörd»",
	"  STRIPE_KEY: «a1b2c3d4e5»\n",
	"DB_PASSWORD = «correcthorse»",
	`DB_PASSWORD="«two words \" more»" next`,
	"DB_PASSWORD='«unclosed»\nnext",
	".env:3:DB_PASSWORD=«hunter2»",
	"+DB_PASSWORD=«new»\n-DB_PASSWORD=«old»",
	"A=1\x00API_KEY=«abcdef»\x00B=2",
	`["DB_PASSWORD=«hunter2»","PORT=80"]`,
	`"A=1\nDB_PASSWORD=«hunter2»\nB=2"`,
	`{"user":"app","password":"«hunter2»","apiKey": "«k-1»"}`,
	`"{\"client_secret\":\"«hunter2»\"}"`,
	"  password: «hunter2» # rotate",
	"  password: «supersecret»\n",
	"  POSTGRES_PASSWORD: «my_secret_password»\n",
	"aws_secret_access_key = «wJalr/K7MDENG+bPxRfi»",
	"password = «correcthorse»\n",
	"password=«correct-horse»",
	`password := "«hunter2»"`,
	`'password' => '«hunter2»',`,
	`os.environ["API_TOKEN"] = "«hunter2»"`,
	"mysql --password=«hunter» -h db",
	"spring.datasource.password=«s3cret»",
	"//registry.example/:_authToken=«0123-4567»",
	"Server=db;Password=«hunter»;Database=app",
	"GET /a?access_token=«abc123»&page=2 HTTP/1.1",
	`curl -H "Authorization: Bearer «abc.def»" x`,
	"> authorization: Basic «dXNlcjpwYXNz»\r\n",
	"X-Api-Key: «0123456789abcdef»",
	`{"auth": "«dXNlcjpwYXNzd29yZDEyMw==»"}`,
	"postgres://app:«hunter2hunter2»@db/app",
	"redis://:«p@ss»@cache:6379/0",
	"amqp://me@example.com:«a/b#c»@mq",
	"DATABASE_URL=mysql://a:«one»@h,mysql://b:«two»@h",
	"https://«" + githubToken + "»@example.com/r.git",
	"use «" + githubToken + "».",
	`"a\n«` + githubToken + `»"`,
	"\x1b[31m«" + githubToken + "»\x1b[0m",
	"«github" + "_pat_11_" + body + "»",
	"«glpat" + "-" + body + "».",
	"id «AKIA" + "IOSFODNN7EXAMPLE» used",
	"«AIza" + body + "»",
	"«xoxb" + "-1234567890-" + body + "»",
	"«sk" + "-ant-api03-" + body + "»",
	"«sk" + "-0123456789abcdef0123456789abcdef»",
	"«sk" + "_live_" + body + "»",
	"«npm" + "_" + body + "»",
	"«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + body + "»",
	"sent Bearer «" + body + "»",
	"password = «MyPassword123»\n",
	"password = «0xSecret1»\n",
	"password = «supersecret»\n",
	"Generated root password: «correcthorse»\n",
	"WALLET_PRIVATE_KEY = «0x3f2a3f2a3f2a3f2a3f2a»\n",
	`self.password = "«hunter2»"`,
	"app 12 0.0 java -jar a.jar --password «hunter22» --port 80",
	"agent --api-key '«two 2 words»' --token=«abc.def» -v",
	"curl -s -u bob:«hunter22» https://example.com",
	`/usr/bin/curl --user "bob:«two words»" x`,
	"mysql -u root -p«hunter22» shop",
	"mysqldump -p'«a b»' shop",
	"sshpass -p «hunter» ssh -p 2222 box",
	"redis-cli -a «hunter» ping",
	"requirepass «hunter22»\nport 6379",
	"redis.conf:9:masterauth \"«two words»\"\r\n",
	"<server><password>«hunter 22»</password></server>",
	"API_TOKEN=«" + strings.Repeat(body, 20) + "» next",
	"\x1b[36mpassword\x1b[0m=«hunter22» \x1b[2mtoken=\x1b[0m«hunter33»\n",
	"DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=«hun\x1b[01;31m\x1b[Kter\x1b[m\x1b[K22»\n",
	"\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"«hunter22»\"\x1b[0m\n",
	"- name: DB_PASSWORD\r\n  value: «hunter22»\r\n- name: PORT\r\n  value: p8080x80\r\n",
	`{"name": "API_TOKEN", "value": "«hunter»"}`,
	`<add key="DbPassword" value="«hunter»"/>`,
	"define( 'DB_PASSWORD', '«hunter»' );\ndefine('LOGGED_IN_KEY', '«w|th [any] ch4racter»');",
	"Server=db;Uid=sa;Pwd=«hunter22»;Database=app",
	"  pass: «hunter22»\n",
	"ENV DB_PASSWORD «hunter»\n",
	"CREATE USER a WITH PASSWORD '«two words»'; ALTER USER b IDENTIFIED BY '«hunter»';",
	".env:3:DSN=app:«p@ss:w=rd»@tcp(db:3306)/shop?parseTime=true",
	`sql.Open("mysql", "root:«hunter»@unix(/run/mysqld.sock)/shop")`,
	"dsn: app:«hunter22»@tcp(db)/shop\n",
	"db:\n  password: |\n    «hunter22»\n\n    «more»\n  port: 5432\n",
	"- api_token: >-\r\n    «hunter»\r\n  shown\r\n",
	"   secret: |\n-    «old-one»\n+    «new-one»\n",
	"  auth_pass «hunter»\nbindpw «hunter»\n",

	"origin\thttps://«" + hex + "»@git.example.com/a/b.git (fetch)",
	"https://«" + hex + "»:«x-oauth-basic»@example.com/r.git",
	"define('NONCE_SALT', '«a phrase, with } in it»');",
	"HASH_SALT=«pepperoni»\nsalt: «a1b2c3d4e5»\n$settings['hash_salt'] = '«abcdefgh»';",
	"https://discord.com/api/webhooks/123456789012345678/«" + body + "-_x» sent",
	"url: https://corp.webhook.office.com/webhookb2/«" + uuid + "@" + uuid + "»/IncomingWebhook/«" + hex + "»/«" + uuid + "»\n",
	"https://api.telegram.org/«bot123456:" + body + "»/sendMessage",
	"https://chat.example.com/hooks/«xk3jd8sm2nq9wp4rt7yb5vc6hz».",
	"\"Args\": [\n  \"--requirepass\",\n  \"«hunter»\",\n  \"--port\",\n  \"6379\"\n]",
	`["server","--api-key","«hunter»","-v"] ['redis-cli', '-a', '«hunter»']`,
	"    Args:\n      --db-password\n      «sunflower»\n      --verbose\n",
	"args:\r\n- --token\r\n- \"«hunter22»\"\r\n",
	"redis-server\x00--requirepass\x00«hunter»\x00",
	"tool --password \\\n  «hunter22» \\\n  --port 80",
	"redis-server --requirepass «correct-horse» --port 1\n",
	"docker login -u ci -p «hunter» registry.example.com; az login -u a -p «hunter»",
	"mongosh -u app -p «hunter» shop",
	"/opt/mssql-tools/bin/sqlcmd -U sa -P «hunter» -Q x",
	"ldapsearch -D cn=admin -w «hunter» uid=a",
	"smbclient -U bob%«hunter» //nas/a",
	"curl -ubob:«hunter» x",
	"openssl pkcs12 -passin pass:«hunter» -in a",
	"keytool -list -storepass «changeit1» -v",
	"echo «hunter» | sudo -S true\n",
	"cd /srv && echo -n '«a b|c»'|sudo -k -u app -S id\n",
	`printf '%s\n' "«pw»" | /usr/bin/sudo -kS id; printf '«hunter»\n' | su -c id` + "\n",
	"echo '«bob:hunter»' | sudo chpasswd\n",
	"echo «hunter» | docker login -u ci --password-stdin\n",
	"sudo -S id <<< '«hunter»'\n",
	"sudo -S id <<EOF\n«hunter»\nEOF\n",
	"> Cookie: theme=dark; sessionid=«abcdef»; _app=«" + hex + "»\r\n",
	"set-cookie: connect.sid=«s%3Aabc.def»; Path=/; Domain=www1.example-shop.com; HttpOnly\n",
	`{"Cookie": "PHPSESSID=«abcdef»"}`,
	"curl -b 'session=«abc123»' x",
	"example.com\tFALSE\t/\tTRUE\t0\tsid\t«abc123def456»\n",
	"machine example.com login bob password «hunter»\n",
	"machine nas\n  login bob\n  password «hunter»\ndefault login a password «b»\n",
	"token=«abc123»&page=2",
	"https://a.example/cb#access_token=«abc123»&state=x (https://a.example/?token=«abc123»)",
	`"https://a.example/?a=1&token=«abc123»\u0026page=2"`,
	"/a?token=«abc123»&amp;page=2",
	"DB_PASSWORD=«a&bc=d»",
	`SECRET_KEY = b"«hunter»"`,
	`"password": "«Password1»", "secret": "«my secret phrase»", "db_password": "«Secret!»", "token": "«MySecretToken»"`,
	`password: "«Correct horse battery staple»"`,
	`password: "«k9{x}Qz7Lm2»", "api_key": "«/k9Xb/Qz7Lm2»", "secret": "«x7%sQz1Lm»"`,
	"jwt_secret: «my-super-secret»\n",
}

var untouched = []string{
	`jsonwebtoken = "9.3.0"` + "\n" + `"jsonwebtoken": "^9.0.2", "registry-auth-token": ">=3.0.1 <5", "next-auth-token": "workspace:*", "csrf-token": "1.0.0-beta.2"`,
	"  jsonwebtoken: 9.0.2\n  gtoken: ^7.0.0\ntiktoken = \"~0.5\"\n- tiktoken=0.5.1\n",
	`"forgotPassword": "Forgot your password?", "newPassword": "New password", "confirmPassword": "Confirm password", "showPassword": "Show"`,
	`"password": "Mot de passe", "password": "Contraseña", "password": "パスワード", "resetPassword": "Zurücksetzen", "apiKey": "Your API key"`,
	`password: "Password must have at least 8 characters", "token": "This link has expired."`,
	"login.password=Password\nlabel.password=Enter your password\n",
	`headers = {"Authorization": f"Bearer {token}"}`,
	`token = "{prefix}-{id}"; secret: "app-${ENV}-db"; "Authorization": "Token token=%s"; password = f'{user}:{pw}'`,
	`'password' => 'required|min:8|confirmed', password: "required,min=8", password: "^(?=.*[A-Z]).{8,}$"`,
	"PASSWORD_REGEX=^[a-z]{8,}$\n  password: /^(?=.*\\d).{8,}$/,\n",
	"existingSecret: db-auth\nimagePullSecret: regcred1\ntlsSecret: web-tls\nsecret: db-credentials\nexistingSecretPasswordKey: pg-pass\n",
	"<privateKey>/path/to/private/key</privateKey>",
	"private_key: ~/.ssh/id_rsa\nSSL_PRIVATE_KEY=certs/server.key\nGOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/Shop-1.json\nDB_PASSWORD=/run/secrets/db\n",
	`"secret": "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbC123", "token": "op://ops/ci/token"`,
	"/a?token=&page=2 /a?token=${token}&page=2 /a?token={token}&page=2\n",
	"SALT_MASTER=10.0.0.1\nsalt: 1 tsp\nsalt = os.urandom(16)\n",
	"https://deploy-bot-production@example.com/r.git https://github.com/a/webhook/commit/" + hex + " https://example.com/docs/webhooks/getting-started-with-v2\n",
	`add_argument("--password", "-p") option("--api-key", "api_key") flag("--token", "The token to use") ["--token", token]`,
	"  --password\n      The password to use\n  --token\n  --verbose\nthe --password argument\n",
	"root 1 /bin/login -p -- bob\nmkdir -p a; docker run -p 80:80 mongo; unzip -p a.zip\n",
	"echo y | sudo apt-get install -S x; echo \"$PW\" | sudo -S id; echo a | grep passwd; echo hi | sudo tee a\ncat <<EOF\nshown\nEOF\n",
	"Cookie: theme=dark; lang=en\ncookie: string;\nSet-Cookie: sid=; Max-Age=0\n",
	"\tmachine string\n\tlogin string\n\tpassword string\n",
	`std = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"` + "\nBackForwardCacheNotRestoredReasonDisableForRenderFrameHostCalled = 1\n",
	"login with password only\nthe machine has password authentication\n",
	`fmt.Sprintf("%s:%s@tcp(%s)/%s", a, b) + ":" + pw + "@tcp(" + max(1) app@tcp(db) app:${PW}@tcp(db) x(`,
	"password: |\n  ${DB_PASSWORD}\nsecret: >\n  What the service signs with\ntoken: |\nnext\n",
	"\x1b[1mPassword: \x1b[0m\n\x1b[32mPASSWORD\x1b[0m=$PW \x1b\x1b[ \x1b[2J",
	"- name: DB_PASSWORD\n  valueFrom:\n    key: password\n- name: TOKEN_FILE\n  value: /run/token1\n",
	"define('DB_PASSWORD', getenv('PW')); define('CACHE_KEY', 'site'); define('WP_KEY', 'id'); define(",
	"cd /;PWD=/srv; pass: 12, fail: 0\n",
	"ENV DB_PASSWORD $PW\nthe ENV API_TOKEN is needed\nprint('PASSWORD ' + x)\n",
	"commit " + strings.Repeat("3f2a", 10),
	"sha256:" + strings.Repeat("9c1e", 16) + "\n",
	"id=550e8400-e29b-41d4-a716-446655440000",
	"example.com/m v1.0.0 h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
	"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl me@host",
	`password = os.Getenv("X")`,
	`PASSWORD = os.environ["X"]`,
	`SECRET_KEY=os.environ.get("X", "")`,
	"token := next()",
	"token := first",
	"token = tokens[i]",
	"const token = await fetchToken();",
	"\ttoken = current\n",
	"    self.password = password",
	"self.password = password\n",
	"this.token=token2;",
	"password = passwd\n",
	"var rsaPrivateKey = test1024Key\n",
	"certs[0].PrivateKey = testEd25519PrivateKey\n",
	"our $exists_token = \\undef;",
	"\tTHREAD_SET_THREAD_TOKEN = 0x0080\n\tNULL_PASSWORD = 1<<8,\n\tAUTH_FAILED=7,\n",
	"token = 1*tchar\n",
	`Token: "#f8f8f2", com.Token = "// indirect"`,
	`CHALLENGE_PASSWORD: "challengePassword",`,
	`HEX_PAT = "[0-9A-Fa-f]{1,4}"`,
	`user_pass = '%s:%s' % (user, password)`,
	`name = proxy ? "Proxy-Authorization" : "Authorization";`,
	"Error: invalid password: mismatch\n",
	"  --password string   the password\n  --token=TOKEN, --password PASSWORD, or pass --token to log in",
	"tool --password $PW1 --token --verbose --secret id=db1,src=a --api-key /etc/key1 --password-file pw1.txt",
	`run("tool --password " + pw1 + " now")`,
	"docker run -u 1000:1000 --name mysql -p3306:3306 img",
	"curl -u bob x | sort -u a:b; curl -u bob:$PW x",
	"mysql -u root -p shop && mkdir -pv a; find . -name mysql -print; cc -I/usr/include/mysql -pthread",
	"# requirepass is not compatible with aclfile\n",
	"usage: login <user> <password> [<token>]\n<password>${env.PW}</password>",
	"\tPassword: cfg.Password,",
	"\tToken:    token,",
	"connect(user=user, password=pw_value)",
	"apiKey: process.env.API_KEY",
	"  password: string;",
	"    token: Option<String>,",
	"    token: AuthToken\n",
	`if password == "" || token != "x" {`,
	`input("Password: ") + input("Again: ")`,
	`print('token:', token, 'end')`,
	`log.Printf("token=%s", token)`,
	`{"AccessToken": access_token, "NextToken": "3f2a3f2a"}`,
	`CONTEXT_KEY = "visitor"`,
	`SECRET_KEY = 'AWS_SECRET_ACCESS_KEY'`,
	`    token = base64.b64encode(digest).decode("utf-8")`,
	"secret_key = environ.get(mapping['secret_key'], '')",
	"token = &oauth2.Token{\n",
	"def load(self, password=None):",
	"PASSWORD=$VAR",
	`PASSWORD="${DB_PASSWORD}"`,
	"PASSWORD=${PASSWORD:-}",
	"TOKEN=$(cat token.txt)",
	"TOKEN=`cat token.txt`",
	"password: {{ vault_password }}",
	"token: ${{ secrets.TOKEN }}",
	"API_KEY=<your-key>",
	"PASSWORD=********",
	"PASSWORD=\nUSER=app",
	"TOKEN= make test",
	"PASSWORD=" + Mark,
	"PASSWORD_FILE=/run/secrets/db",
	"MAX_TOKENS=4096 USE_TOKEN=always TOKEN_TTL=3600",
	"PWD=/srv OLDPWD=/home SSH_AUTH_SOCK=/tmp/agent",
	"--env KEY=VALUE",
	`{"key": "name", "sort_key": "date", "auth": "oauth", "secret": true}`,
	"--- PASS: TestOpen (0.01s)",
	"PASS=12 FAIL=0",
	"cat: /etc/passwd: Permission denied",
	"passwd:         files systemd",
	"deploy ALL=(ALL) NOPASSWD: /usr/bin/systemctl",
	"token.go:12:func next()",
	"unexpected token: identifier",
	"error: invalid password: must be longer",
	"Password: ",
	"http://localhost:8080/a@b ssh://git@example.com:22/r http://[::1]:80/@x",
	"postgres://app:${PASSWORD}@db docker://alpine:3@sha256:9c1e",
	"task-runner-for-the-long-weekend sk-learn-is-a-python-library-v2 npm_config_registry",
	"ASIAPACIFICREGIONALOFFICES",
	"const begin = \"-----BEGIN RSA PRIVATE KEY-----\"\nconst end = \"-----END RSA PRIVATE KEY-----\"\n",
}

// versions returns a text of the masked table as it is, and as it must become.
func versions(text string) (plain, want string) {
	for {
		before, rest, found := strings.Cut(text, "«")
		plain, want = plain+before, want+before
		if !found {
			return plain, want
		}
		var secret string
		secret, text, _ = strings.Cut(rest, "»")
		plain, want = plain+secret, want+Mark
	}
}

func TestString(t *testing.T) {
	for _, text := range append(masked, untouched...) {
		plain, want := versions(text)
		if got := (Masker{}).String(plain); got != want {
			t.Errorf("%q\n got %q\nwant %q", plain, got, want)
		} else if again := (Masker{}).String(got); again != got {
			t.Errorf("%q masked again is %q", got, again)
		}
	}
}

func written(m Masker, text string, size int) string {
	var out strings.Builder
	w := m.Writer(&out)
	for ; text != ""; text = text[min(size, len(text)):] {
		_, _ = io.WriteString(w, text[:min(size, len(text))]) // A Builder never fails.
	}
	w.Close()
	return out.String()
}

// followed is what a reader gets who polls after every size bytes.
func followed(m Masker, text string, size int) (out string) {
	data, sent := []byte(text), 0
	for end := size; end < len(data); end += size {
		if to := end - m.Unsettled(data[:end]); to > sent {
			out, sent = out+m.Window(data[:end], sent, to), to
		}
	}
	return out + m.Window(data, sent, len(data))
}

func TestNoBoundaryUnmasks(t *testing.T) {
	m := Masker{}.With("v4lue-zqzq")
	for _, text := range append(masked, "a «v4lue-zqzq» v4lue €") {
		plain, want := versions(text)
		for cut := range plain {
			data := []byte(plain)
			got := m.Window(data, 0, cut) + m.Window(data, cut, len(data))
			if strings.Replace(got, Mark+Mark, Mark, 1) != want {
				t.Errorf("pages cut at %d: %q, want %q", cut, got, want)
			}
		}
		// A token's prefix is public, and may be out before it is recognised.
		for _, size := range []int{1, 3, 16} {
			for _, got := range []string{written(m, plain, size), followed(m, plain, size)} {
				if lead, _, _ := strings.Cut(got, Mark); got != want && !isPrefixOnly(lead, got, want) {
					t.Errorf("in steps of %d: %q, want %q", size, got, want)
				}
			}
		}
	}
}

func isPrefixOnly(lead, got, want string) bool {
	before, _, _ := strings.Cut(want, Mark)
	for _, form := range tokenForms {
		if strings.HasPrefix(before+form.prefix, lead) && before+got[len(lead):] == want {
			return true
		}
	}
	return false
}

func TestStreamsLeaveOrdinaryTextAlone(t *testing.T) {
	for _, text := range append(untouched, strings.Repeat("bytes \xff\x00 stay\n", 20_000)) {
		for _, size := range []int{1 + len(text)/50, len(text)} {
			if got := written(Masker{}, text, size); got != text {
				t.Errorf("in steps of %d: %.200q, want %.200q", size, got, text)
			}
		}
	}
}

func TestUnsettled(t *testing.T) {
	m := Masker{}.With("v4lue-zqzq")
	for text, want := range map[string]string{
		"":                                       "",
		"Password: ":                             "",
		"Password:":                              "",
		"[sudo] password for deploy: ":           "",
		"Enter passphrase for key '/a/b': ":      "",
		"Password for 'https://a@example.com': ": "",
		">>> ":                                   "",
		"Turn echo on? ":                         "",
		"building 45%":                           "",
		"done\n":                                 "",
		strings.Repeat("9c1e", 16):               "",
		"DB_PASSWORD=abc\n":                      "",
		strings.Repeat("aB3D", 16) + "\n$ ":      "",
		"DB_PASSWORD=abc":                        "abc",
		"x ghp_12":                               "ghp_12",
		"postgres://app:hun":                     "hun",
		"a v4lu":                                 "v4lu",
		"price \xe2\x82":                         "\xe2\x82",
		"price \xff":                             "",
	} {
		if got := text[len(text)-m.Unsettled([]byte(text)):]; got != want {
			t.Errorf("%q: holds %q, want %q", text, got, want)
		}
	}
}

func TestWith(t *testing.T) {
	base := Masker{}.With("first-value", "first-value", "", "abc", "false").With("other-value").With("third-value")
	a, b := base.With("only-in-a"), base.With("only-in-b", "line one of the secret\nline two of the secret\n")
	for _, c := range []struct {
		m    Masker
		text string
	}{
		{base, "«first-value» abc false only-in-a"},
		{a, "x«only-in-a»y only-in-b «first-valueother-value»"},
		{b, "only-in-a «only-in-b»"},
		{b, "1:«line one of the secret»\r\n2:«line two of the secret»\r\n"},
	} {
		if plain, want := versions(c.text); c.m.String(plain) != want {
			t.Errorf("got %q, want %q", c.m.String(plain), want)
		}
	}
}

func TestCommandHidesNoSyntax(t *testing.T) {
	for _, text := range []string{
		"A_TOKEN=«x»;B_TOKEN=«y»&&make",
		"PASSWORD=«x»|tee>out",
		`PASSWORD="«x»$(make)"`,
		`echo "PASSWORD='"; make; echo "'"`,
		"echo a://b:«c»;make;d@e",
		"echo b:«c»;make;d@tcp(",
		"echo password: |\n       make",
		"tool --password\nreboot",
		"echo '«hunter»' | sudo -S id",
		"echo «hunter» |& sudo -S id; yes «hunter» | sudo -S id; sudo -S id < <(echo «hunter»)",
		"echo «hunter» | \\\n  sudo -S id; echo «hunter» |\n  sudo -S id",
		"(echo «hunter»; echo shown) | sudo -S tee a; { echo «hunter» && cat b; } | sudo -S tee a",
		"(echo shown; cat b) | tee a; $(echo shown) | sudo -S id; echo shown || sudo -S id",
		`PASSWORD='«two words»' make «a»;«b»|«c»;«d»`,
	} {
		plain, want := versions(text)
		if got := (Masker{}).With("a;b|c;d").Command(plain); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWindowReplacesEachInvalidByte(t *testing.T) {
	if got := (Masker{}).Window([]byte("xa\xff\xfeb€x"), 1, 8); got != "a\ufffd\ufffdb€" {
		t.Errorf("got %q", got)
	}
}

func TestWriterReportsFailure(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if _, err := io.WriteString(Masker{}.Writer(w), "text\n"); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestSecretName(t *testing.T) {
	for want, names := range map[bool]string{
		true: `API_TOKEN AUTH_TOKEN GITHUB_TOKEN GH_PAT DB_PASSWORD DB_PASS PGPASSWORD MYSQL_PWD SSHPASS AWS_SECRET_ACCESS_KEY
			DEEPSEEK_API_KEY STRIPE_KEY SECRET_KEY_BASE TOKEN_GITHUB PASSWORD2 db_password apiKey APIKey REDISCLI_AUTH
			SENTRY_DSN MY_CREDENTIALS GPG_PASSPHRASE SECRET KEY TERMGATE_OPERATOR_TOKEN MY_SECRET_NAME_TOKEN`,
		false: `SSH_AUTH_SOCK PWD OLDPWD KEYBOARD GIT_AUTHOR_NAME PATH HOME XAUTHORITY SSH_ASKPASS TOKEN_FILE MAX_TOKENS
			TOKENIZERS_PARALLELISM PUBLIC_KEY SSH_KEY_PATH PASSWORD_STORE_DIR MONKEY COMPASS BYPASS_CACHE XDG_SESSION_ID
			KEYMAP GPG_KEY SECRETARY PASSENGER_APP_ENV _ 1`,
	} {
		for name := range strings.FieldsSeq(names) {
			if SecretName(name) != want {
				t.Errorf("SecretName(%q) = %v", name, !want)
			}
		}
	}
}

func TestEnv(t *testing.T) {
	env := map[string]string{"API_TOKEN": "hunter2", "PIN_SECRET": "1", "OPTS": "-p hunter2", "URL": "redis://:pw@h", "CI": "1", "DB_PASS": ""}
	want := map[string]string{"API_TOKEN": Mark, "PIN_SECRET": Mark, "OPTS": "-p " + Mark, "URL": "redis://:" + Mark + "@h", "CI": "1", "DB_PASS": ""}
	if got := Env(env); !maps.Equal(got, want) || env["API_TOKEN"] != "hunter2" || !HasMark(got["OPTS"]) || HasMark(got["CI"]) {
		t.Errorf("got %v from %v", got, env)
	}
}

func TestVisible(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 😀\n\t\ufffd":         "plain é 日本 😀\n\t\ufffd",
		"\x1b[2J\r\x00\x7f\xff":          `\x1b[2J\r\x00\x7f\xff`,
		"\u009b\u202e\u200b\u2028end":    `\u009b\u202e\u200b\u2028end`,
		"\u00a0\u00ad\u3164\ufe0f\u2800": `\u00a0\u00ad\u3164\ufe0f\u2800`,
		"\U000e0041":                     `\U000e0041`,
	} {
		if got := Visible(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzMasker(f *testing.F) {
	for _, text := range append(masked, untouched...) {
		plain, _ := versions(text)
		f.Add(plain, uint(7))
	}
	f.Add(armoured("PRIVATE KEY", []byte(body+body+body)), uint(99))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		m, data := Masker{}.With("v4lue-zqzq"), []byte(text)
		whole := m.String(text)
		if !HasMark(whole) && whole != text || strings.Contains(whole+"\n"+m.Command(text), "v4lue-zqzq") {
			t.Errorf("got %q", whole)
		}
		if page := m.Window(data, int(cut%uint(len(text)+1)), len(text)); !utf8.ValidString(page) {
			t.Errorf("the page %q is not UTF-8", page)
		}
		if n := m.Unsettled(data); n < 0 || n > len(text) {
			t.Errorf("%d bytes are unsettled", n)
		}
		if got := written(m, text, 1+int(cut%64)); !HasMark(got) && got != text || strings.Contains(got, "v4lue-zqzq") {
			t.Errorf("wrote %q", got)
		}
	})
}

func BenchmarkShortString(b *testing.B) {
	for b.Loop() {
		Masker{}.String("git log --oneline --since=yesterday | head -n 20")
	}
}

// BenchmarkWriter has ordinary output, then texts that make each rule look as
// often and as far as it can. Two sizes show that the rate holds.
func BenchmarkWriter(b *testing.B) {
	for _, unit := range []string{
		"a line of a build log, as long as most are\n",
		`{"time":"2026-01-02T03:04:05Z","level":"info","url":"https://example.com/a?b=1"}` + "\n",
		strings.Repeat("aB3D", 19) + "\n",
		"token=$a,", "TOKEN=", `token="`, " --token '", " mysql -p", " -a ", "<token>", "requirepass ", "sk-", "a://b:", "a:b@tcp(", " token: |\n", "-----BEGIN PRIVATE KEY-----", "Private-Lines: ",
		"echo a | ", "<<", "Cookie:", " password ", "a://hooks/", `"-p",`,
	} {
		for name, size := range map[string]int{"1MB": 1 << 20, "8MB": 8 << 20} {
			b.Run(unit[:min(len(unit), 12)]+"/"+name, func(b *testing.B) {
				data := bytes.Repeat([]byte(unit), size/len(unit))
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					w := Masker{}.Writer(io.Discard)
					if _, err := w.Write(data); err != nil {
						b.Fatal(err)
					}
					w.Close()
				}
			})
		}
	}
}

func TestScriptShowsTheShapeOfWhatItMasks(t *testing.T) {
	plain, want := versions("API_TOKEN=\"«a1$»(«touch» «x»)\"\n«make» «it»\n")
	if got := (Masker{}).With("make it").Script(plain); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPasswordsOnStandardInput(t *testing.T) {
	for _, c := range []struct{ line, stdin, passwords string }{
		{"sudo -S tee a", "«pw»\r\nshown\n", "pw"},
		{"cd /; ssh web 'sudo --stdin id'", "«two» «words»", "two words"},
		{"passwd", "«old»\n«new»\n«new»\n", "old,new,new"},
		{"gpg --batch --passphrase-fd 0 -d a", "«hunter»", "hunter"},
		{"echo 'hunter' | sudo -S id", "", "hunter"},
		{"sudo sort -S 1M", "shown", ""},
		{"grep passwd", "shown", ""},
	} {
		stdin, want := versions(c.stdin)
		if got := (Masker{}).Stdin(c.line, stdin); got != want {
			t.Errorf("%q: shows %q, want %q", c.line, got, want)
		}
		if got := strings.Join(Passwords(c.line, stdin), ","); got != c.passwords || TakesPassword(c.line) != (got != "") {
			t.Errorf("%q: got %q, want %q", c.line, got, c.passwords)
		}
	}
}

func TestOrdinary(t *testing.T) {
	for value, want := range map[string]bool{
		"password": true, "Postgres": true, "CHANGEME": true, "/etc/ssl/private": true, "~/Keys/Deploy.pem": true,
		"hunter2": false, "sunflower": false, "correct horse": false, "zqzqzqzqzqzqzq": false, "/k9Xb/Qz7Lm2": false, "": false,
	} {
		if got := Ordinary(value); got != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
}

func TestEveryAccountOfALongListIsMasked(t *testing.T) {
	list := strings.Repeat("deploy:hunter\n", 2*maxPasswordLines)
	if got := (Masker{}).Stdin("chpasswd", list); strings.Contains(got, "hunter") || len(Passwords("chpasswd", list)) != maxPasswordLines {
		t.Errorf("%d passwords show", strings.Count(got, "hunter"))
	}
}
