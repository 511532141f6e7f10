package launcher

import (
	"fmt"
	"slices"
	"strings"
)

// checkOther names a launcher that fetches at start and cannot become an install.
func checkOther(name string, args []string) error {
	if inner := wrapped(name, args); inner != "" {
		return fmt.Errorf("%s starts %s, which fetches its code at start where Paddock cannot pin it; make %[2]s itself the command, and put variables in env", name, inner)
	}
	if slices.Contains([]string{"sudo", "doas", "pkexec"}, name) || (name == "snap" || name == "flatpak") && slices.Contains(args, "run") {
		return fmt.Errorf("%s cannot start a program in Paddock's sandbox; name the program's own file as the command", name)
	}
	launcher, remedy := other(name, args)
	if launcher == "" {
		return nil
	}
	return fmt.Errorf("`%s` fetches its code at start, which a confined server cannot do; %s", launcher, remedy)
}

func other(name string, args []string) (launcher, remedy string) {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	words = append(words, "", "")
	launcher = name + " " + words[0]
	switch launcher {
	case "pipx run":
		return launcher, "write `uvx PACKAGE`, which Paddock installs once and pins"
	case "nix run", "nix shell", "dotnet dnx", "pixi exec":
		return launcher, "install the program, and name it as the command"
	case "go run":
		if strings.Contains(words[1], "@") {
			return launcher, fmt.Sprintf("run `go install` on %q, and name the program that it builds", words[1])
		}
	}
	switch name {
	case "dnx", "jbang":
		return name, "install the program, and name it as the command"
	case "docker", "podman", "nerdctl":
		if slices.Contains(words, "run") {
			return name + " run", "a container is also outside the sandbox, so install the server's own program or package, and name that"
		}
	}
	return "", ""
}

// wrapped returns the launcher that env or a shell's script would start.
func wrapped(name string, args []string) string {
	var commands [][]string
	switch script := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.HasSuffix(arg, "c") }) + 1; {
	case name == "env":
		commands = [][]string{args}
	case slices.Contains([]string{"sh", "bash", "dash", "zsh"}, name) && script > 0 && script < len(args):
		for command := range strings.FieldsFuncSeq(args[script], func(r rune) bool { return strings.ContainsRune(";&|\n", r) }) {
			commands = append(commands, strings.Fields(command))
		}
	}
	for _, words := range commands {
		for len(words) > 0 && (words[0] == "exec" || words[0] == "env" || words[0] == "-i" || strings.Contains(words[0], "=")) {
			words = words[1:]
		}
		if launch, err := Recognize(words); launch != nil || err != nil {
			return programName(words[0])
		}
	}
	return ""
}
