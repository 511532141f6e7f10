package sandbox

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// diagnoseFailure runs a command with a granted port, and prints the reasons that Diagnose gives for its failure.
func diagnoseFailure(args []string) error {
	complaint := must(os.CreateTemp("", "complaint"))
	defer os.Remove(complaint.Name())
	process, err := Start(Policy{Network: Network{Hosts: []string{args[0]}}}, Command{
		Path: args[1], Args: args[1:], Stderr: complaint, Refused: func(r Refusal) { fmt.Println(r.Reason) },
	})
	if err == nil {
		process.Wait()
		process.Diagnose(string(must(os.ReadFile(complaint.Name()))))
	}
	return err
}

func TestAMissingBrokerIsNamed(t *testing.T) {
	port := fmt.Sprint("localhost:", freePort(t))
	args := helper("diagnose", port, tool(t, "curl"), "-sS", "http://"+port)
	if result := here(t).run(t, job{args: args}); !strings.Contains(result.output, "has taken the seccomp listener") {
		t.Errorf("inside another sandbox: %+v", result)
	}
	for _, test := range []struct {
		hasListener          bool
		release, scope, want string
	}{
		{false, "6.6.87.2-microsoft-standard-WSL2", "1", "networkingMode=nat"}, {true, "6.8.0", "2", "ptrace_scope is 2"}, {true, "6.6-microsoft", "1", ""},
	} {
		if got := wordBrokerProblem(test.hasListener, test.release, test.scope); !strings.Contains(got, test.want) || test.want == "" && got != "" {
			t.Errorf("%+v: %q", test, got)
		}
	}
}

func TestExamineFolder(t *testing.T) {
	here(t)
	folder := tempDir(t)
	writeFile(t, folder+"/file", "text")
	if check := ExamineFolder(t.Context(), "the workspace", folder); !check.Holds {
		t.Errorf("%+v", check)
	}
	// No grant opens /dev, so it behaves like a folder on which Landlock's rules do not take.
	if check := ExamineFolder(t.Context(), "the workspace", "/dev"); check.Holds || !strings.Contains(check.Detail, "could not read it") || check.Remedy == "" {
		t.Errorf("%+v", check)
	}
}
