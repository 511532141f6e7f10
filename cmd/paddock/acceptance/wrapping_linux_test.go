package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// TestTheWrappingPage does what docs/wrapping.md says, block by block, and wants the output that it shows.
func TestTheWrappingPage(t *testing.T) {
	slow(t)
	t.Parallel()
	m, page := newTypeScriptProject(t), manual(t)["docs/wrapping.md"]
	namedFile, done := regexp.MustCompile("`([^`]+)`:\n\n$"), map[string]bool{}
	for _, at := range fencedBlock.FindAllStringSubmatchIndex(page, -1) {
		language, text := page[at[2]:at[3]], page[at[4]:at[5]]
		switch done[language] = true; language {
		case "console":
			m.typeSession(text)
		case "diff":
			m.run("git", "add", "src")
			m.run("git", "apply", "--recount", m.write("~/change.diff", text))
			m.run("git", "commit", "--quiet", "--all", "--message", "Change the server")
		case "text":
			if output, err := m.runWorkflow(".github/workflows/paddock.yml"); err == nil || output != text {
				t.Errorf("the job ended with %v, and its last step printed:\n%s\nThe page shows:\n%s", err, output, text)
			}
		default:
			file := namedFile.FindStringSubmatch(page[:at[0]])[1]
			before, _ := os.ReadFile(m.path(file)) // it may be new
			m.write(file, string(before)+text)
		}
	}
	if !done["console"] || !done["diff"] || !done["text"] {
		t.Errorf("the page has only the blocks %v", done)
	}
}

func TestWrappingAProjectOfPnpm(t *testing.T) {
	slow(t)
	t.Parallel()
	m, pnpm := newTypeScriptProject(t), need(t, "pnpm")
	_, source, _ := strings.Cut(manual(t)["docs/wrapping.md"], "```ts\n")
	source, _, _ = strings.Cut(source, "```")
	m.write("src/index.ts", source)
	m.run("rm", "package-lock.json")
	m.run(pnpm, "install", "--lockfile-only")
	if made := m.paddock("init", "."); !strings.Contains(made, "pnpm install --frozen-lockfile && pnpm run build") {
		t.Errorf("it does not build with pnpm:\n%s", made)
	}
	m.paddock("test", ".")
}

// newTypeScriptProject returns a repository that lacks only its source, and whose registry has the real SDK and compiler.
func newTypeScriptProject(t *testing.T) *machine {
	need(t, "npm")
	tsc, err := filepath.EvalSymlinks(need(t, "tsc"))
	check(t, err)
	modules, _, found := strings.Cut(tsc, "/typescript/")
	if _, err := os.Stat(modules + "/@modelcontextprotocol/server"); !found || err != nil {
		lacking(t, "the SDK for TypeScript is not beside tsc; .ci/install installs both")
	}
	m, r := newMachine(t), newRegistry(t, "")
	r.publishInstalled(modules, "@modelcontextprotocol/server", "typescript", "@types/node")
	m.env = append(m.env, "PATH="+filepath.Dir(binary(t))+":"+os.Getenv("PATH"))
	m.write("~/.npmrc", "registry="+r.URL+"/\naudit=false\nupdate-notifier=false\n")
	m.write("~/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
	m.write("tsconfig.json", `{"compilerOptions": {"strict": true, "skipLibCheck": true, "module": "nodenext", "types": ["node"], "rootDir": "src", "outDir": "dist"}}`)
	m.write("package.json", `{"name": "tides", "version": "1.2.0", "type": "module", "bin": "dist/index.js", "scripts": {"build": "tsc"},
		"dependencies": {"@modelcontextprotocol/server": "*", "zod": "*"}, "devDependencies": {"typescript": "*", "@types/node": "*"}}`)
	m.run("sh", "-ec", "npm install --package-lock-only && git init --quiet && git add . && git commit --quiet --message Start")
	return m
}

// typeSession runs each line that starts with "$ ", and wants the lines after it as its output.
func (m *machine) typeSession(session string) {
	m.t.Helper()
	for line, want := range consoleSteps(session) {
		if got := strings.TrimSuffix(m.run("sh", "-c", line), "\n"); got != want {
			m.t.Errorf("%s printed:\n%s\nThe page shows:\n%s", line, got, want)
		}
	}
}

type workflowStep struct {
	Uses, Run string
	With      map[string]string
}

// runWorkflow stands in for GitHub's runner. It returns what the last step that ran printed, and whether that failed.
// Paddock is on PATH only once a step has put it there.
func (m *machine) runWorkflow(file string) (output string, err error) {
	var workflow struct {
		Jobs map[string]struct{ Steps []workflowStep }
	}
	check(m.t, yaml.Unmarshal([]byte(m.run("cat", file)), &workflow))
	runner := *m
	runner.workspace = filepath.Dir(m.write("~/runner/.keep", ""))
	// These keep this machine's caches, for a build of seconds.
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	check(m.t, err)
	caches := strings.Fields(string(goEnv))
	runner.env = append(slices.Clone(m.env), "PATH="+os.Getenv("PATH"), "RUNNER_TEMP="+m.home, "GITHUB_PATH="+m.write("~/path", ""),
		"GOCACHE="+caches[0], "GOMODCACHE="+caches[1], "GOPROXY=off", "GOFLAGS=-buildvcs=false")
	return runner.runSteps(m.workspace, workflow.Jobs["test"].Steps)
}

func (m *machine) runSteps(repository string, steps []workflowStep) (output string, err error) {
	for _, step := range steps {
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case action == "actions/setup-go": // the tests' own Go serves
		case action == "actions/checkout" && step.With["repository"] == "":
			m.run("git", "clone", "--quiet", repository, step.With["path"])
		case action == "actions/checkout":
			ours, _ := filepath.Abs(checkout) // the tests have a working folder
			check(m.t, os.Symlink(ours, m.path(step.With["path"])))
		case strings.HasPrefix(action, "./"):
			var composite struct {
				Runs struct{ Steps []workflowStep }
			}
			check(m.t, yaml.Unmarshal([]byte(m.run("cat", action+"/action.yml")), &composite))
			m.env = append(m.env, "GITHUB_ACTION_PATH="+m.path(action))
			output, err = m.runSteps(repository, composite.Runs.Steps)
		case action == "":
			output, err = m.try("bash", "-ec", `PATH=$(tr '\n' : <"$GITHUB_PATH")$PATH; `+step.Run)
		default:
			err = fmt.Errorf("the test cannot stand in for %s", step.Uses)
		}
		if err != nil {
			break
		}
	}
	return output, err
}
