// Package clipboard stands behind clipboard.write. See [Clipboard.Write].
package clipboard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"paddock/capability/host"
	"paddock/supervisor/backend/desktop"
	"paddock/supervisor/backend/tmux"
)

// Clipboard is the person's. It implements [host.Clipboard].
type Clipboard struct{}

// Write tries Wayland, X11 and tmux's buffer, in that order, until one takes the text.
func (Clipboard) Write(ctx context.Context, p host.ClipboardParams) (none host.Nothing, _ error) {
	var failures error
	for _, display := range []struct {
		variable string
		helper   desktop.Helper
		args     []string
	}{
		{"WAYLAND_DISPLAY", desktop.WlCopy, []string{"--type", "text/plain"}},
		{"DISPLAY", desktop.Xclip, []string{"-selection", "clipboard"}},
	} {
		if desktop.Getenv(display.variable) == "" {
			continue
		}
		err := hand(ctx, display.helper, display.args, p.Text)
		if err == nil {
			return none, nil
		}
		failures = errors.Join(failures, err)
	}
	server, err := tmux.Find()
	if err == nil {
		err = server.Copy(ctx, p.Text)
	}
	if err != nil {
		return none, fmt.Errorf("there is no clipboard; it needs a desktop with wl-copy or xclip, or tmux: %w", errors.Join(failures, err))
	}
	return none, nil
}

// hand gives text to a helper, which leaves a process behind to hold it until something else is copied.
func hand(ctx context.Context, helper desktop.Helper, args []string, text string) error {
	ctx, cancel := context.WithTimeout(ctx, desktop.Timeout)
	defer cancel()
	command, err := helper.Command(ctx, args...)
	if err != nil {
		return err
	}
	command.Stdin, command.SysProcAttr = strings.NewReader(text), &syscall.SysProcAttr{Setsid: true}
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s cannot reach the display: %w", helper.Program, err)
	}
	return nil
}
