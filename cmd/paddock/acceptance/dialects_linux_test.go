package acceptance

import (
	"fmt"
	"io"
	"net"
	"testing"
)

// greeter is a server that says one thing to whoever connects, and returns its port.
func greeter(t *testing.T, greeting string) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, greeting) // the client may have gone
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestASourceNamesWhatPaddockDoesNotSpeak(t *testing.T) {
	t.Parallel()
	const wantsStartTLS = "* OK [CAPABILITY IMAP4rev1 STARTTLS LOGINDISABLED] ready\r\n"
	const mail = "type = 'imap'\nusername = 'ops'\npassword = 'made-up'"
	for _, c := range []struct{ scheme, keys, greeting, want string }{
		{"mqtt", "type = 'mqtt'\ntopics = '#'", "\x20\x02\x00\x01", "speaks no older version"},
		{"imap", mail, wantsStartTLS, "no STARTTLS; use imaps://"},
		{"imaps", mail, wantsStartTLS, "no STARTTLS; give the server's port for imaps://"},
	} {
		t.Run(c.scheme, func(t *testing.T) {
			t.Parallel()
			m, port := newMachine(t), greeter(t, c.greeting)
			m.reacting("old", fmt.Sprintf("[allow]\nnet = 'localhost:%d'\n[[sources]]\nname = 'old'\nurl = '%s://127.0.0.1:%[1]d'\n%[3]s", port, c.scheme, c.keys))
			m.handleEvents()
			m.awaitProblem(c.want)
		})
	}
}
