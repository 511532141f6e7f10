package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"paddock/manifest/plain"

	"golang.org/x/term"
)

func (c *console) interactive() bool { return isTerminal(c.stdin) }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

var errNoAnswer = errors.New("no answer was given, so nothing more has changed")

// askLine reads one line from the terminal.
func (c *console) askLine(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(c.stderr, plain.Text(prompt))
	line, err := await(ctx, func() (string, error) { return c.answers.ReadString('\n') })
	if err != nil {
		fmt.Fprintln(c.stderr)
		return "", errNoAnswer
	}
	return strings.TrimSpace(line), nil
}

// confirm asks a question whose safe answer is no. Without a terminal it names the flag that answers it.
func (c *console) confirm(ctx context.Context, question, flag string) (bool, error) {
	if !c.interactive() {
		return false, fmt.Errorf("there is no terminal at which to ask %q; pass %s", strings.TrimSpace(question), flag)
	}
	answer, err := c.askOneOf(ctx, question)
	return answer == answerYes, err
}

var errDeclined = errors.New("nothing has changed")

// goAhead returns declined unless the person agrees, by --yes or at the terminal.
func (c *console) goAhead(ctx context.Context, yes bool, question string, declined error) (err error) {
	if !yes {
		yes, err = c.confirm(ctx, question, "--yes")
	}
	if err == nil && !yes {
		return declined
	}
	return err
}

// askSecret reads a line from the terminal without showing it. [term.ReadPassword] would ignore Ctrl-D, and take the
// person's next command for the secret; it would also cut a long token at the terminal's 4,095 bytes.
func (c *console) askSecret(ctx context.Context, prompt string) (string, error) {
	terminal := int(c.stdin.Fd())
	before, err := term.MakeRaw(terminal)
	if err != nil {
		return "", err
	}
	defer fmt.Fprintln(c.stderr)
	defer term.Restore(terminal, before) //nolint:errcheck // the terminal is gone then
	fmt.Fprint(c.stderr, plain.Text(prompt))
	return await(ctx, func() (string, error) { return readRawLine(c.answers) })
}

// readRawLine does the editing that a raw terminal leaves to its reader.
func readRawLine(keys io.RuneReader) (string, error) {
	const ctrlC, ctrlD, ctrlU, del = 3, 4, 21, 127
	var line []rune
	for {
		switch key, _, err := keys.ReadRune(); {
		case err != nil || key == ctrlC || key == ctrlD:
			return "", errNoAnswer
		case key == '\r' || key == '\n':
			return strings.TrimSpace(string(line)), nil
		case key == '\b' || key == del:
			line = line[:max(0, len(line)-1)]
		case key == ctrlU:
			line = nil
		default:
			line = append(line, key)
		}
	}
}

// await lets an interrupt end a read of the terminal.
func await[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
