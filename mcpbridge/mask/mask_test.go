package mask

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/jsontest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line gives another
	m.Run()
}

func masker(secrets ...string) *Masker {
	m := new(Masker)
	m.Set(secrets)
	return m
}

const kubeconfig = "apiVersion: v1\nkind: Config\nusers:\n- user:\n    password: tr0ub4dor\n    client-key-data: LS0tLS1CRUdJTiBSU0EgUFJJVkFURQ==\n"

func TestJSON(t *testing.T) {
	for _, c := range []struct{ secret, value, want string }{
		{"sk-12345", `{"a" : 1.10, "b":["\u00e9", "401 for /?key=sk-12345"],"sk-12345":0}`, `{"a" : 1.10, "b":["\u00e9", "401 for /?key=********"],"********":0}`},
		{"sk-12345", `"sk-1234"`, ""},
		{"never1", `"a\never1"`, ""},
		{"a/b+c1é😀", `"a\/b\u002Bc1\u00e9\ud83d\ude00 a%2fb%2Bc1%C3%A9%F0%9F%98%80"`, `"******** ********"`},
		{"Bearer abc.123", `"the token abc.123 has expired"`, `"the token ******** has expired"`},
		{"postgres://app:p%40ss12@db/shop", `"app cannot use shop with p@ss12"`, `"app cannot use shop with ********"`},
		{kubeconfig, `"apiVersion: v1\nkind: ConfigMap"`, ""},
		{kubeconfig, `["tr0ub4dor","LS0tLS1CRUdJTiBSU0EgUFJJVkFURQ=="]`, `["********","********"]`},

		{`{"token_uri":"https://example.com/token"}`, `"see https://example.com/token"`, ""},
		{"https://db/?user=app&api_key=swordfish", `"app has swordfish"`, `"app has ********"`},

		// Short secrets.
		{"swordfish", `"wrong: swordfish"`, `"wrong: ********"`},
		{"48151623", `["48151623"]`, `["********"]`},
		{"x9k2", `"x9k2 ax9k2 x9k27 a%3Dx9k2 b\\nx9k2 c\nx9k2"`, `"******** ax9k2 x9k27 a%3D******** b\\n******** c\n********"`},
		{"4711", `"4711 is not 147110"`, `"******** is not 147110"`},

		// Escapes of other languages.
		{"pä$s-w0rd", `"b'p\\xc3\\xa4$s-w0rd' 'p\\xe4\\x24s\\x2Dw0rd' p\\303\\244$s\\u002Dw0rd"`, `"b'********' '********' ********"`},
		{"key😀key1", `"key\\U0001f600key1 key\\u{1f600}key1 key&#128512;key1"`, `"******** ******** ********"`},
		{"raw\xffbyte", `"raw\\xffbyte raw%FFbyte"`, `"******** ********"`},
		{"sk-12", `"\\x73\\x6B\\x2d\\x31\\x32"`, `"********"`},

		// Common words.
		{"text", `{"type":"text","text":"some text"}`, ""},
		{"postgres", `"user postgres at postgres://postgres:postgres@db"`, `"user postgres at postgres://postgres:********@db"`},
		{"postgres", `{"user":"postgres","password": "postgres"}`, `{"user":"postgres","password": "********"}`},
		{"postgres", `"{\"PGUSER\": \"postgres\", \"DB_PW\": \"postgres\"}"`, `"{\"PGUSER\": \"postgres\", \"DB_PW\": \"********\"}"`},
		{"1", `"PIN=1 token=12 1"`, `"PIN=******** token=12 1"`},
	} {
		if got := masker(c.secret).JSON([]byte(c.value)); string(got) != c.want {
			t.Errorf("%q in %s\n got %s\nwant %s", c.secret, c.value, got, c.want)
		}
	}
}

func TestEverySpellingIsHidden(t *testing.T) {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON := func(text string) string { quoted, _ := json.Marshal(text); return inner(string(quoted)) }
	spellings := []func(string) string{
		strings.Clone, asJSON, url.QueryEscape, url.PathEscape, html.EscapeString,
		func(text string) string { return asJSON(asJSON(text)) },
		func(text string) string { return inner(strconv.QuoteToASCII(text)) },
	}
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[k"\\/%&é]{1,2}[a-z "'\\/+%&<=é\n]{3,12}7[k"\\/%&é]`).Draw(t, "secret")
		spelled := spellings[rapid.IntRange(0, len(spellings)-1).Draw(t, "spelling")](secret)
		m, want := masker(secret), "( "+Masked+" )"
		quoted, _ := json.Marshal("( " + spelled + " )")
		// An escape of the last character may be left, when that is the escape character itself.
		if got := string(jsonscan.Text(m.JSON(quoted))); !strings.HasPrefix(got, want[:10]) || strings.Contains(got, "7") || got != m.Text("( "+spelled+" )") {
			t.Fatalf("%q spelled %q became %q", secret, spelled, got)
		}
	})
}

func TestBase64IsHiddenAndStaysValid(t *testing.T) {
	for _, user := range []string{"", "a", "ab", "abc"} {
		quoted := jsonscan.Quote(base64.StdEncoding.EncodeToString([]byte(user + ":glpat-0123456789")))
		decoded, err := base64.StdEncoding.DecodeString(string(jsonscan.Text(masker("glpat-0123456789").JSON(quoted))))
		if err != nil || !strings.HasPrefix(string(decoded), user+":") || strings.Contains(string(decoded), "123") {
			t.Errorf("%s became %q, %v", quoted, decoded, err)
		}
	}
}

func TestReplacedSecretsStayHiddenForAWhile(t *testing.T) {
	m := masker("first-0")
	for i := range maxFormer + 1 {
		if got := m.Text("first-0"); got != Masked {
			t.Fatalf("after %d replacements: %s", i, got)
		}
		m.Set([]string{fmt.Sprint("next-", i)})
	}
	if len(m.former) != maxFormer || !masker().Empty() {
		t.Errorf("%d secrets are kept", len(m.former))
	}
}

func TestMaskedJSONStaysValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := jsontest.String().Draw(t, "secret")
		value := "[" + jsontest.Value(3).Draw(t, "value") + `,{"token":` + secret + "}]"
		if got := masker(string(jsonscan.Text([]byte(secret)))).JSON([]byte(value)); got != nil && !json.Valid(got) {
			t.Fatalf("%s became %s", value, got)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(kubeconfig, `{"a":["tr0ub4dor\n"]}`)
	f.Add("\xff\\", `"\ufffd\\"`)
	f.Fuzz(func(t *testing.T, secret, value string) {
		if got := masker(secret).JSON([]byte(value)); got != nil && json.Valid([]byte(value)) && !json.Valid(got) {
			t.Errorf("%s became %s", value, got)
		}
	})
}

// BenchmarkJSON sets the search for one secret beside the validation that every message gets.
func BenchmarkJSON(b *testing.B) {
	const secret = "ghp_Zq8Lw2Xn5Vb7Rt1Yc4Hs9Jd6Mf3Kp0Ag2Eu"
	for _, lines := range []int{1, 16 << 10} {
		text := strings.Repeat("func (g *graph) Walk(path string) error { return \"nothing\" }\n", lines)
		m, clean, leaky := masker(secret), jsonscan.Quote(text), jsonscan.Quote(text+secret)
		for name, run := range map[string]func(){
			"validate": func() { _ = jsonscan.Validate(clean) },
			"clean":    func() { m.JSON(clean) },
			"leaky":    func() { m.JSON(leaky) },
		} {
			b.Run(fmt.Sprint(len(clean), "B/", name), func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}
