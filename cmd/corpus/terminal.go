//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// runImport imports at a terminal and answers yes. It returns the questions beyond the one that every import asks.
func (t *trial) runImport(ctx context.Context) ([]string, error) {
	keyboard, terminal, err := openTerminal()
	if err != nil {
		return nil, err
	}
	defer keyboard.Close()
	defer terminal.Close()
	cmd, screen := t.command(ctx, t.Paddock, "import"), &screen{keyboard: keyboard}
	if t.Mode == bare {
		cmd.Args = append(cmd.Args, "--no-recipe")
	}
	cmd.Stdin, cmd.Stdout = terminal, io.MultiWriter(screen, t.log)
	cmd.Stderr = cmd.Stdout
	err = cmd.Run()
	questions := screen.questions[min(1, len(screen.questions)):]
	if err != nil || !strings.Contains(screen.text, "Changed ~/.claude.json") || strings.Contains(screen.text, "Still outside") {
		return questions, fmt.Errorf("import: %s", screen.text)
	}
	return questions, nil
}

// A screen answers yes to each question that is written to it.
type screen struct {
	keyboard  io.Writer
	text      string // since the last question
	questions []string
}

func (s *screen) Write(p []byte) (int, error) {
	var err error
	switch s.text += string(p); {
	case strings.HasSuffix(s.text, "[y/N] "):
		paragraphs := strings.Split(s.text, "\n\n")
		s.questions, s.text = append(s.questions, paragraphs[len(paragraphs)-1]), ""
		_, err = io.WriteString(s.keyboard, "y\n")
	case strings.HasSuffix(s.text, "(Enter to skip): "):
		_, err = io.WriteString(s.keyboard, "\n")
	}
	return len(p), err
}

func openTerminal() (keyboard, terminal *os.File, err error) {
	if keyboard, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		keyboard.Close()
	}
	return keyboard, terminal, err
}
