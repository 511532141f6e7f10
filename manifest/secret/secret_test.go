package secret

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func mark(secret string) string { return "<" + secret + ">" }

// Each line is a command's arguments, with the secrets marked.
func TestSecretsAreToldFromOtherValues(t *testing.T) {
	random := strings.Repeat("a1", 16)
	for _, marked := range [][]string{
		{"--api-key", "<abc>"}, {"--pass=<a b>"}, {"-e", "DB_PW=<abc>"}, {"--token", "<a=b>"}, {"--pw", "<p${cd}>"},
		{"<ghp_" + strings.Repeat("x", 20) + ">"}, {"<" + random + "==>"}, {"--login", "<Tr0ub4dor&3>"},
		{"postgres://me:<p@ss>@db/x"}, {"me:<abc>@tcp(db:3306)/x"}, {"Server=db;Pwd=<abc>;"}, {"host=db password=<a@b> user=me"},
		{"--header", "Authorization: Bearer <abcdefgh1>"}, {"--header", "Authorization: token <abcdefgh1>"}, {"--header", "X-Api-Key: <abc>"},
		{"https://h/mcp?apiKey=<abc>&x=1"}, {"https://h/?a=1&pw=<abc>"}, {"https://h/api/s/<" + random + ">/mcp"}, {"https://<" + random + ">@h/1"},
		{"--config", `{"db": {"dbPass": "<a b>"}, "n": 1}`}, {"-c", "DB_PW='<a b>' server --api-key <abc> --max-tokens 9"},
		{"--secret-key", "<./hunter2x>"}, {"oracle:thin:scott/<hunter2x>@db:1521"}, {"--headers", "a=b,x-team=<abcDEF123ghiJKL456mn>"}, {"--key", "./a.pem"},
		{"--identity", "<-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY----->"},
		{"--from", "https://h/" + random + random + "/x.whl"}, {"--from", "git+https://h/a/b@" + random}, {"--use-auth", "true"},
		{"-y", "@modelcontextprotocol/server-sequential-thinking"}, {"--key", "${settings.KEY}"}, {"--key", "${workspace}/key"},
		{"https://auth.example.com:8443/x"}, {"--model", "Qwen2.5-Coder"}, {"server@1.2.3"}, {"-c", "server --auth --port 1"},
	} {
		var words []string
		for _, word := range marked {
			words = append(words, strings.NewReplacer("<", "", ">", "").Replace(word))
		}
		for i, a := range Arguments(words) {
			if got := a.Prefix + Replace(a.Label, a.Value, mark); got != marked[i] {
				t.Errorf("got %s, want %s", got, marked[i])
			}
		}
	}
}

func TestRandomPartsOfARemotePathAreSecrets(t *testing.T) {
	const uuid = "3f2b8c1e-5d4a-4b7e-9c2f-1a2b3c4d5e6f"
	for _, marked := range []string{
		"https://h/mcp/<" + uuid + ">", "https://h/<" + uuid + ">/sse?key=<abc>&team=" + uuid, "https://h/<u_" + uuid + ">/mail/<abcDEF123ghiJKL456mn>/v1",
		"https://h/<" + strings.Repeat("a1", 16) + ">/mail/mcp", "https://" + uuid + ".example.com/v1/2025-11-25/mcp", "https://h/${settings.KEY}/mcp",
	} {
		if got := ReplaceInURL(strings.NewReplacer("<", "", ">", "").Replace(marked), mark); got != marked {
			t.Errorf("got %s, want %s", got, marked)
		}
	}
}

func TestReplacingKeepsTheRest(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a://u:", "@", "token=", "Bearer ", "abcdefgh", "ghp_0123456789abcdefgh", "&", " ", `"`, "/", "1", "--pw "})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		if got := Replace("", text, func(secret string) string { return secret }); got != text {
			t.Fatalf("got %q", got)
		}
	})
}
