package importer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"paddock/manifest/plain"
)

// fail leaves a server that was tried. If that took a build, later imports do not try it again unasked.
func (s *Server) fail(ctx context.Context, why error) {
	what, output, _ := strings.Cut(why.Error(), "\n")
	if output != "" {
		what, _, _ = strings.Cut(what, ". The end of its ")
	}
	if s.Verdict, s.Reason, s.Output = Left, what, output; s.built && ctx.Err() == nil {
		_ = write(s.failureFile(), []byte(what)) // without it, the next import only takes longer
	}
}

// Cause returns the line of a failed server's output that most likely says why: the first about an error, or else the last.
func (s *Server) Cause() (line string) {
	telling := regexp.MustCompile(`(?i)^(?:\S+ ){0,2}\S*(?:error|fatal|panic)\b|cannot|not found|refused|is (?:missing|required)`)
	for line = range strings.Lines(strings.TrimSpace(s.Output)) {
		if line = strings.TrimLeft(line, " |"); telling.MatchString(line) && !strings.HasPrefix(line, "at ") {
			break
		}
	}
	return plain.Line(regexp.MustCompile(`(?:\x1b|\\x1b)\[[\d;]*m`).ReplaceAllString(line, ""))
}

func (s *Server) failureFile() string {
	return filepath.Join(s.plan.state.Dir, journalDir, "failed", s.draft.digest())
}

// failedBefore returns why an earlier import of the same entry failed, unless the person asks to try again.
func (s *Server) failedBefore() error {
	why, err := os.ReadFile(s.failureFile())
	if options := s.plan.options; err != nil || len(options.Only)+len(options.BuildHosts) > 0 {
		return nil
	}
	return fmt.Errorf("at the last import %s; to try again, run `%s`", why, s.again())
}
