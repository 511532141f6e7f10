package editor

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/vmihailenco/msgpack/v5"

	"paddock/supervisor/backend/desktop"
)

//go:embed editor.lua
var script string

// sockets returns where each of the person's Neovims listens. Asking the kernel
// finds them under any version's naming, and after --listen.
func sockets() (paths []string) {
	for _, nvim := range desktop.Named(desktop.Neovim.Program) {
		held := nvim.Files()
		table, _ := os.ReadFile(nvim.Path("net/unix")) // it may just have ended
		for line := range strings.Lines(string(table)) {
			const listening = "00010000"
			fields := strings.Fields(line)
			if len(fields) < 8 || fields[3] != listening || !slices.Contains(held, "socket:["+fields[6]+"]") {
				continue
			}
			path := strings.Join(fields[7:], " ")
			if !filepath.IsAbs(path) {
				path = nvim.Path("cwd/" + path)
			}
			paths = append(paths, path)
			break
		}
	}
	return paths
}

var errBusy = errors.New("a Neovim is busy, or waiting for a key; try again")

// ask calls a function of the script. After errBusy it has not run, and will not.
func ask(ctx context.Context, socket, function string, argument, result any) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return errBusy
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	c := client{conn, msgpack.NewDecoder(conn)}
	var mode map[string]any
	if c.call(2*time.Second, &mode, "nvim_get_mode") != nil || mode["blocking"] == true {
		return errBusy
	}
	request, err := json.Marshal(argument)
	if err != nil {
		return err
	}
	var answer string
	// A Neovim that gets round to it after the deadline does nothing.
	deadline := time.Now().Add(desktop.Timeout / 2).Unix()
	if err := c.call(desktop.Timeout, &answer, "nvim_exec_lua", script, []any{function, string(request), deadline}); err != nil {
		return fmt.Errorf("asking Neovim: %w", err)
	}
	return json.Unmarshal([]byte(answer), result, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))
}

// A client speaks MessagePack-RPC, one request at a time.
type client struct {
	conn    net.Conn
	decoder *msgpack.Decoder
}

func (c client) call(timeout time.Duration, result any, method string, args ...any) error {
	const request, response = 0, 1
	message, err := msgpack.Marshal([]any{request, 1, method, append([]any{}, args...)})
	if err == nil {
		err = c.conn.SetDeadline(time.Now().Add(timeout))
	}
	if err == nil {
		_, err = c.conn.Write(message)
	}
	for err == nil {
		var parts []msgpack.RawMessage
		var kind int
		var failure any
		if err = c.decoder.Decode(&parts); err != nil || len(parts) != 4 || msgpack.Unmarshal(parts[0], &kind) != nil || kind != response {
			continue // a notification
		}
		if len(parts[2]) > 0 && msgpack.Unmarshal(parts[2], &failure) == nil && failure != nil {
			return fmt.Errorf("%v", failure)
		}
		return msgpack.Unmarshal(parts[3], result)
	}
	return err
}
