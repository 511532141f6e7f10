package acceptance

import (
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"paddock/cmd/paddock/cli"
)

const checkout = "../../../"

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	embedded    = regexp.MustCompile(`(?m)(?:run: |^ExecStart=\S*/)(paddock .*)`) // in a CI recipe or a unit
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	link        = regexp.MustCompile(`\]\(([^):#"]*?)(?:#([^):]*)| "\w+")?\)`)
)

// manual returns the text of each page, by its path in the checkout.
func manual(t *testing.T) map[string]string {
	files, err := filepath.Glob(checkout + "docs/*.md")
	check(t, err)
	pages := map[string]string{}
	for _, file := range append(files, checkout+"README.md", checkout+"CHANGELOG.md", checkout+"CONTRIBUTING.md", checkout+"SECURITY.md", checkout+"examples/README.md") {
		text, err := os.ReadFile(file)
		check(t, err)
		pages[strings.TrimPrefix(file, checkout)] = string(text)
	}
	return pages
}

// A statement is one step of a page's examples.
type statement struct {
	text     string
	calls    [][]string // the words of each program that it starts, as they are written
	declares string     // the name of the function, if it is one
	shows    *string    // what the page shows below it, if it is in a console block
}

func statementsOf(t *testing.T, page string) (statements []statement) {
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		switch block[1] {
		case "sh":
			statements = append(statements, parseScript(t, block[2])...)
		case "console":
			for line, output := range consoleSteps(block[2]) {
				s := parseScript(t, line)[0]
				s.shows = &output
				statements = append(statements, s)
			}
		}
		for _, line := range embedded.FindAllStringSubmatch(block[2], -1) {
			statements = append(statements, parseScript(t, line[1])...)
		}
	}
	return statements
}

// consoleSteps yields each line of a console block that starts with "$ ", and the lines after it.
func consoleSteps(block string) iter.Seq2[string, string] {
	return func(yield func(line, output string) bool) {
		for _, step := range strings.Split("\n"+strings.TrimSuffix(block, "\n"), "\n$ ")[1:] {
			if line, output, _ := strings.Cut(step, "\n"); !yield(line, output) {
				return
			}
		}
	}
}

func parseScript(t *testing.T, script string) (statements []statement) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	check(t, err)
	source := func(node syntax.Node) string { return script[node.Pos().Offset():node.End().Offset()] }
	for _, parsed := range file.Stmts {
		s := statement{text: source(parsed)}
		syntax.Walk(parsed, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.FuncDecl:
				s.declares = node.Name.Value
			case *syntax.CallExpr:
				var words []string
				for _, word := range node.Args {
					words = append(words, source(word))
				}
				s.calls = append(s.calls, words)
			}
			return true
		})
		statements = append(statements, s)
	}
	return statements
}

var commandName = regexp.MustCompile(`^[a-z]+$`)

// paddockArguments returns what follows paddock in a command, which may be another program's.
func paddockArguments(words []string) ([]string, bool) {
	for i, word := range slices.Backward(words) {
		isPaddock := word == "paddock" || word == "./cmd/paddock" || word == `"$(command -v paddock)"`
		if rest := words[i+1:]; isPaddock && (i == 0 || len(rest) > 0 && commandName.MatchString(rest[0])) {
			return rest, true
		}
	}
	return nil, false
}

// misuse says what is wrong with a command line. One in running text may leave out arguments and flags' values.
func misuse(args []string, whole bool) error {
	command, rest, err := cli.Commands().Find(args)
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	if whole {
		if err := command.ParseFlags(rest); err != nil {
			return err
		}
		return command.ValidateArgs(command.Flags().Args())
	}
	if command.HasSubCommands() && len(rest) > 0 && commandName.MatchString(rest[0]) {
		return command.ValidateArgs(rest[:1])
	}
	for _, word := range rest {
		if word = strings.Trim(word, "[]"); word == "--" {
			break
		} else if strings.HasPrefix(word, "-") && !hasFlag(command, word) {
			return fmt.Errorf("%s has no flag %s", command.CommandPath(), word)
		}
	}
	return nil
}

func hasFlag(command *cobra.Command, flag string) bool {
	command.InitDefaultHelpFlag()
	name := strings.TrimLeft(flag, "-")
	return command.Flag(name) != nil || len(name) == 1 && command.Flags().ShorthandLookup(name) != nil
}

func everyCommand(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, everyCommand(child)...)
	}
	return all
}

// Not parallel: making a tree of commands sets one of cobra's globals.
func TestManualNamesRealCommandsAndFlags(t *testing.T) {
	commands := everyCommand(cli.Commands())
	examples := map[string][]statement{}
	for _, command := range commands {
		examples[command.CommandPath()+" --help"] = parseScript(t, command.Example)
	}
	for name, page := range manual(t) {
		examples[name] = statementsOf(t, page)
		for _, span := range codeSpan.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
			if err := misuseInText(strings.Fields(span[1]), commands); err != nil {
				t.Errorf("%s: %s: %v", name, span[0], err)
			}
		}
	}
	for name, statements := range examples {
		for _, s := range statements {
			for _, words := range s.calls {
				if args, found := paddockArguments(words); found {
					if err := misuse(args, true); err != nil {
						t.Errorf("%s: %s: %v", name, s.text, err)
					}
				}
			}
		}
	}
}

// othersFlags are those of other programs that the manual names alone.
var othersFlags = regexp.MustCompile(`^--(allowedTools|extension|flag|ignore-tool|no-sandbox|pass|readonly|resource|unshare-all)\b`)

// misuseInText checks a code span, which may leave out "paddock", or be only a flag.
func misuseInText(words []string, commands []*cobra.Command) error {
	if len(words) == 0 {
		return nil
	}
	switch first := words[0]; {
	case first == "paddock":
		return misuse(words[1:], false)
	case slices.ContainsFunc(commands[0].Commands(), func(c *cobra.Command) bool { return c.Name() == first }):
		return misuse(words, false)
	case len(first) > 2 && strings.HasPrefix(first, "--") && !othersFlags.MatchString(first) &&
		!slices.ContainsFunc(commands, func(c *cobra.Command) bool { return hasFlag(c, first) }):
		return fmt.Errorf("no command has the flag %s", first)
	}
	return nil
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for name, page := range pages {
		if path.Dir(name) == "docs" && name != "docs/README.md" && !strings.Contains(pages["docs/README.md"], "("+path.Base(name)+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			target, anchor := name, found[2]
			if found[1] != "" {
				target = path.Join(path.Dir(name), found[1])
			}
			if _, err := os.Stat(checkout + target); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: the link %s leads nowhere", name, found[0][1:])
			}
		}
	}
}

func anchors(page string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(strings.ToLower(page), -1) {
		all = append(all, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading[1], ""), " ", "-"))
	}
	return all
}
