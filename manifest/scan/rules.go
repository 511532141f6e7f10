package scan

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"paddock/capability"
)

// A rule looks closely at each place where one of its anchors, of four bytes or more, occurs.
type rule struct {
	kind    Kind
	anchors []string
	applies func(*file) bool
	pattern *regexp.Regexp // matches from the anchor on
	judge   func(match) (Level, string)
}

// A match is a place where a rule's pattern matched. A judge that returns no text dismisses it.
type match struct {
	*file
	before []byte
	text   string
	group  string // the pattern's first
}

func (r *rule) run(f *file, before, after []byte) (Level, string) {
	if len(before) > 0 && isWordByte(before[len(before)-1]) && isWordByte(after[0]) {
		return "", ""
	}
	groups := r.pattern.FindSubmatch(after)
	if groups == nil {
		return "", ""
	}
	level, what := r.judge(match{f, before, string(groups[0]), string(groups[min(1, len(groups)-1)])})
	if f.incidental && r.kind != InstallScript {
		level = Note
	}
	return level, what
}

func isWordByte(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// lineBefore returns the match's line up to its anchor.
func (m match) lineBefore() []byte { return m.before[bytes.LastIndexByte(m.before, '\n')+1:] }

func (m match) inComment() bool {
	line := bytes.TrimLeft(m.lineBefore(), " \t")
	return bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("//")) || bytes.HasPrefix(line, []byte("* "))
}

func everywhere(*file) bool { return true }
func inCode(f *file) bool   { return !f.prose }
func inOwnCode(f *file) bool {
	return !f.prose && !f.dependency && !f.incidental
}

func newRule(kind Kind, applies func(*file) bool, anchors, pattern string, judge func(match) (Level, string)) *rule {
	return &rule{kind, strings.Split(anchors, "|"), applies, regexp.MustCompile(`^(?:` + pattern + `)`), judge}
}

func alarm(what string) func(match) (Level, string) {
	return func(m match) (Level, string) {
		if m.inComment() {
			return "", ""
		}
		return Alarm, what + ": " + excerpt(m.text)
	}
}

const (
	decodes     = `atob\(|Buffer\.from\([^;]{0,200}["'](?:base64|hex)|String\.fromCharCode\(|unescape\(|b(?:64|32|85)decode\(|decompress\(|marshal\.loads\(|fromhex\(|codecs\.decode\(|(?:gunzip|inflate)Sync\(`
	downloads   = `\bfetch\(|urlopen\(|(?:requests|httpx|axios|https?)\.get\(`
	evaluators  = "eval(|exec(|Function(|runInThisContext(|runInNewContext("
	interpreter = `(?:sudo )?(?:/\w+/)?(?:(?:ba|z|da)?sh\b|(?:python3?|node|perl)(?: -)?\s*(?:["'\n;]|$))`
	quote       = "[\"'`]"
)

func codeRules() []*rule {
	isPackageJSON := func(f *file) bool { return path.Base(f.path) == "package.json" }
	return slices.Concat([]*rule{
		newRule(InstallScript, isPackageJSON, `"preinstall"|"install"|"postinstall"`, `"\w+"\s*:\s*"((?:[^"\\]|\\.)*)`, judgeInstallScript),
		newRule(InstallScript, func(f *file) bool { return f.path == "setup.py" }, "cmdclass", `cmdclass\s*=`,
			func(match) (Level, string) { return Note, "runs code of its own when it is built" }),
		evaluation(Obfuscated, decodes, "runs code that it first decodes"),
		evaluation(Downloaded, downloads, "runs code that it downloads"),
		newRule(Obfuscated, inCode, "function(p,a,c,k,e,", `function`, alarm("holds packed code")),
		newRule(Obfuscated, inCode, "var _0x|const _0x|function _0x", `\w+ _0x[0-9a-f]{4,6}\b(?s:.{0,200}?_0x[0-9a-f]{4}){3}`, alarm("holds an obfuscator's output")),
		newRule(Obfuscated, inCode, "base64 -", `base64 (?:-d|-D|--decode)[^|\n]{0,200}\| *`+interpreter, alarm("runs code that it first decodes")),
		// These anchors are how selectors and tag characters encode the commonest letters.
		newRule(Invisible, inCode, "\U000E0151|\U000E0155|\U000E0164|\U000E0065", `[\x{E0000}-\x{E01EF}\x{FE00}-\x{FE0F}]{12}`,
			func(match) (Level, string) { return Alarm, "holds a run of invisible characters, which can carry code" }),
		newRule(Downloaded, inCode, "curl |wget ", `\w+ [^|\n]{1,300}\| *`+interpreter, judgeShellDownload()),
		newRule(Downloaded, inCode, "$(curl |<(curl |$(wget |<(wget ", `[^)\n]{1,300}`, judgeSubstitutedDownload()),
		newRule(Downloaded, inCode, `import("http|import('http`, `import\(.https?://[^"']+`, func(m match) (Level, string) {
			if level, what := alarm("runs code that it downloads")(m); !m.dependency {
				return level, what
			}
			return "", ""
		}),
	}, keyRules(), accessRules())
}

func judgeInstallScript(m match) (Level, string) {
	if !bytes.Contains(m.before, []byte(`"scripts"`)) && m.dependency {
		return "", ""
	}
	what := "has an install script: " + excerpt(m.group)
	if slices.ContainsFunc([]string{"curl ", "wget ", "://", "base64"}, func(word string) bool { return strings.Contains(m.group, word) }) {
		return Alarm, what
	}
	return Note, what
}

// evaluation finds code that is run from a source: directly, or through a variable that was just assigned from it.
func evaluation(kind Kind, source, what string) *rule {
	fromSource := regexp.MustCompile(source)
	argument := regexp.MustCompile(`^\(*(?:await )?(\w+)`)
	isFunction := func(m match) bool { // and not a regular expression's or a database's method
		return !bytes.HasSuffix(m.before, []byte(".")) || strings.HasPrefix(m.text, "runIn")
	}
	r := newRule(kind, inCode, evaluators, `\w+\(((?:\n\s*)?[^;\n]{1,240})`, nil)
	r.judge = func(m match) (Level, string) {
		if !isFunction(m) {
			return "", ""
		}
		inside := enclosed(m.group)
		name := argument.FindStringSubmatch(inside)
		if fromSource.MatchString(inside) || name != nil && fromSource.Match(assignment(m.before, name[1])) {
			return alarm(what)(m)
		}
		return "", ""
	}
	return r
}

// enclosed cuts text at the bracket that closes an open one.
func enclosed(text string) string {
	depth := 1
	for i := range len(text) {
		switch text[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return text[:i]
			}
		}
	}
	return text
}

// assignment returns the value that code last gave to name.
func assignment(code []byte, name string) []byte {
	at := max(bytes.LastIndex(code, []byte(name+" = ")), bytes.LastIndex(code, []byte(name+"=")))
	if at < 0 || at > 0 && isWordByte(code[at-1]) {
		return nil
	}
	if end := bytes.IndexAny(code[at:], ";\n"); end >= 0 {
		return code[at : at+end]
	}
	return code[at:]
}

// judgeShellDownload tells a command that is run from advice that is printed.
func judgeShellDownload() func(match) (Level, string) {
	runs := regexp.MustCompile(`(?:exec\w*|spawn\w*|system|[pP]open|subprocess\.\w+|Command)\([^()]{0,80}$|-c["', ]+$|install"\s*:\s*"[^"]*$|^run *=`)
	prints := regexp.MustCompile(`^\s*(?:echo|printf)\b[^;&]*$`)
	return func(m match) (Level, string) {
		if line := m.lineBefore(); m.shell && !prints.Match(line) || runs.Match(line[max(0, len(line)-120):]) {
			return alarm("runs code that it downloads")(m)
		}
		if m.dependency || m.inComment() {
			return "", ""
		}
		return Note, "holds a command that runs downloaded code: " + excerpt(m.text)
	}
}

func judgeSubstitutedDownload() func(match) (Level, string) {
	runs := regexp.MustCompile(`(?:\beval|\bsource|sh(?: -c)?) "?$`)
	return func(m match) (Level, string) {
		if line := m.lineBefore(); !runs.Match(line[max(0, len(line)-20):]) {
			return "", ""
		} else if !m.shell {
			return Note, "holds a command that runs downloaded code: " + excerpt(m.text)
		}
		return alarm("runs code that it downloads")(m)
	}
}

func keyRules() []*rule {
	key := func(name, anchors, pattern string) *rule {
		return newRule(EmbeddedKey, everywhere, anchors, pattern, func(m match) (Level, string) {
			lower := strings.ToLower(m.group)
			if strings.Contains(lower, "xxxx") || strings.Contains(lower, "your") || strings.Contains(lower, "example") {
				return "", ""
			}
			what := "holds " + name + ", which starts " + excerpt(m.group[:8])
			if m.dependency { // libraries carry keys for their tests, which are no one's secret
				return Note, what
			}
			return Alarm, what
		})
	}
	return []*rule{
		key("a private key", "PRIVATE KEY-----", `PRIVATE KEY-----(?:\\[nr]|[\s"'+,])*([A-Za-z0-9+/]{40})`),
		key("a signing key", "secret key\nRW", `secret key\n(RW\S{100})`),
		key("an AWS access key", "AKIA|ASIA", `\w{4}[A-Z0-9]{16}["'\s]`),
		key("a GitHub token", "ghp_|gho_|ghs_|ghu_|github_pat_", `gh\w_[A-Za-z0-9]{36}|github_pat_\w{60}`),
		key("a GitLab token", "glpat-", `glpat-[\w-]{20}`),
		key("a model provider's key", "sk-ant-|sk-proj-|sk-or-v1-", `sk-[\w-]{40}`),
		key("a Slack token", "xoxb-|xoxp-", `xox\w-\d{8,}-[\w-]{16}`),
		key("a Stripe key", "sk_live_|rk_live_", `\w{8}[A-Za-z0-9]{20}`),
		key("a Google API key", "AIzaSy", `AIza[\w-]{35}`),
		key("a package registry's token", "npm_|pypi-AgE", `npm_[A-Za-z0-9]{36}\b|pypi-[\w-]{60}`),
	}
}

func accessRules() []*rule {
	reads := regexp.MustCompile(`(?i)read|open|\bcat\b|\bcp\b|\btar\b|curl|home|expanduser`)
	return []*rule{
		newRule(Undeclared, inOwnCode, `.ssh/id_|.ssh", "id_|.ssh', 'id_|.ssh" / "id_|.aws/credentials|.gnupg|.netrc|.git-credentials|.claude.json|/etc/shadow`, `[\w./-]+`,
			func(m match) (Level, string) {
				if line := m.lineBefore(); len(line) > 0 && isWordByte(line[len(line)-1]) || !reads.Match(line[max(0, len(line)-80):]) {
					return "", ""
				}
				return alarm("reaches for credentials, which no grant allows")(m)
			}),
		newRule(Undeclared, inOwnCode, "fetch(|urlopen(|requests.|httpx.|axios|https.|http.|WebSocket(|curl |wget ",
			`(?:[\w.]+\(\s*f?`+quote+`|(?:curl|wget) [^\n:]{0,80}?)(?:http|ws)s?://([\w.-]+(?::\d+)?)`, judgeHost),
		newRule(Undeclared, inOwnCode, "spawn(|spawnSync(|execSync(|execFile|subprocess.|os.system(|exec.Command(",
			`[\w.]+\(\s*\[?`+quote+`([\w./-]+)`, judgeProgram),
	}
}

func judgeHost(m match) (Level, string) {
	host, err := capability.ParseHost(m.group)
	allow := m.plugin.Allow
	if err != nil || m.inComment() || allow.Has(capability.NetAny) || allow.CoversHost(host) || allow.CoversHost(host+":443") {
		return "", ""
	}
	return Note, "connects to " + host + ", which the manifest does not declare"
}

func judgeProgram(m match) (Level, string) {
	if m.inComment() || m.plugin.Allow.Has(capability.Exec(m.group)) {
		return "", ""
	}
	return Note, "runs " + excerpt(m.group) + ", which the manifest does not declare"
}
