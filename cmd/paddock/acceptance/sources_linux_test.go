package acceptance

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"paddock/supervisor/store"
)

// A daemon is a real server on loopback, with a folder of its own. It never runs as root.
type daemon struct {
	t       *testing.T
	dir     string
	port    int
	user    *user.User
	command []string
	stop    func()
}

func newDaemon(t *testing.T, program string) *daemon {
	path, err := exec.LookPath("/usr/sbin/" + program)
	if err != nil {
		path = need(t, program)
	}
	d := &daemon{t: t, command: []string{path}, stop: func() {}}
	if d.user, err = user.Current(); os.Getuid() == 0 {
		d.user, err = user.Lookup("nobody")
	}
	check(t, err)
	d.dir, err = os.MkdirTemp("/tmp", program)
	check(t, err)
	check(t, os.Chmod(d.dir, 0o777))
	t.Cleanup(func() {
		d.stop()
		os.RemoveAll(d.dir)
	})
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer free.Close()
	d.port = free.Addr().(*net.TCPAddr).Port
	return d
}

func (d *daemon) configure(text string, flags ...string) {
	path := filepath.Join(d.dir, "conf")
	check(d.t, os.WriteFile(path, []byte(text), 0o644))
	d.command = append(append(d.command, flags...), "-c", path)
}

func (d *daemon) start() {
	cmd := exec.Command(d.command[0], d.command[1:]...)
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	if os.Getuid() == 0 {
		uid, _ := strconv.Atoi(d.user.Uid)
		gid, _ := strconv.Atoi(d.user.Gid)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	check(d.t, cmd.Start())
	d.stop = func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) // if it has failed, its output says why
		_ = cmd.Wait()
		if d.stop = func() {}; d.t.Failed() {
			d.t.Log(output.String())
		}
	}
	until(d.t, d.command[0]+" to listen", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", d.port))
		return err == nil && conn.Close() == nil
	})
}

func startMosquitto(t *testing.T) *daemon {
	d := newDaemon(t, "mosquitto")
	d.configure(fmt.Sprintf("listener %d 127.0.0.1\nallow_anonymous true\npersistence true\npersistence_location %s/\nmax_queued_messages 0\n", d.port, d.dir))
	d.start()
	return d
}

// publish sends each line as a message, and returns when the broker has them all.
func (d *daemon) publish(topic string, lines ...string) {
	cmd := exec.Command(need(d.t, "mosquitto_pub"), "-h", "127.0.0.1", "-p", strconv.Itoa(d.port), "-q", "1", "-t", topic, "-l")
	cmd.Env, cmd.Stdin = []string{}, strings.NewReader(strings.Join(lines, "\n")+"\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("mosquitto_pub: %v\n%s", err, output)
	}
}

const mailPassword = "made-up-password"

func startDovecot(t *testing.T) *daemon {
	d := newDaemon(t, "dovecot")
	group, err := user.LookupGroupId(d.user.Gid)
	check(t, err)
	for _, folder := range []string{"mail", "mail/new", "mail/cur", "mail/tmp"} {
		check(t, os.Mkdir(filepath.Join(d.dir, folder), 0o777))
		check(t, os.Chmod(filepath.Join(d.dir, folder), 0o777))
	}
	d.configure(strings.NewReplacer("DIR", d.dir, "USER", d.user.Username, "GROUP", group.Name, "PORT", strconv.Itoa(d.port), ";", "\n").Replace(
		`base_dir = DIR/run; state_dir = DIR/state; log_path = DIR/log; protocols = imap; listen = 127.0.0.1; ssl = no
		default_internal_user = USER; default_login_user = USER; default_internal_group = GROUP; first_valid_uid = 1
		mail_location = maildir:DIR/mail
		passdb {; driver = static; args = password=`+mailPassword+`; }
		userdb {; driver = static; args = uid=USER gid=GROUP home=DIR; }
		service anvil {; chroot =; }
		service imap-login {; chroot =; inet_listener imap {; port = PORT; }; }
		`), "-F")
	d.start()
	return d
}

// deliver puts an e-mail in the inbox, as a mail server does.
func (d *daemon) deliver(name, message string) {
	draft := filepath.Join(d.dir, "mail/tmp", name)
	check(d.t, os.WriteFile(draft, []byte("From: Monitor <monitor@example.com>\nMessage-ID: <"+name+"@example.com>\n"+message), 0o644))
	check(d.t, os.Rename(draft, filepath.Join(d.dir, "mail/new", name)))
}

func (m *machine) secret(plugin, key, value string) {
	cmd := m.command(binary(m.t), "secret", plugin, key)
	cmd.Stdin = strings.NewReader(value)
	check(m.t, cmd.Run())
}

func (m *machine) awaitProblem(text string) {
	m.t.Helper()
	m.awaitQueue("it reports "+text, func(q store.QueueStatus) bool { return strings.Contains(fmt.Sprint(q.Problems), text) })
}

// TestEveryMessageCountsOnce sends each twice, and meanwhile kills the handler at random, restarts
// the broker, and kills the Paddock that handles events so that another must take over.
func TestEveryMessageCountsOnce(t *testing.T) {
	t.Parallel()
	m, broker, count := newMachine(t), startMosquitto(t), sized(300, 10_000)
	m.recorder(strconv.Itoa(sized(60, 100)), fmt.Sprintf("net = 'localhost:%d'", broker.port), fmt.Sprintf(
		"[[sources]]\nname = 'bus'\ntype = 'mqtt'\nurl = 'mqtt://127.0.0.1:%d'\ntopics = 'jobs/#'\nid_field = 'n'\n[[on]]\nevents = 'source.bus'", broker.port))
	first, kill := m.handleEvents()
	m.awaitListening(1)
	second, _ := m.handleEvents()
	var lines, want []string
	for i := range count {
		lines = append(lines, fmt.Sprintf(`{"n": %d}`, i))
		want = append(want, "source.bus "+lines[i])
	}

	broker.publish("jobs/a", lines[:count/2]...)
	broker.stop()
	broker.start()
	broker.publish("jobs/a", lines...)
	m.awaitQueue("some are done", func(q store.QueueStatus) bool { return q.Done > count/10 })
	if pid := m.queue().PID; pid != first {
		t.Errorf("process %d handles events while %d lives", pid, first)
	}
	kill()
	broker.publish("jobs/a", lines[count/2:]...)
	broker.publish("jobs/a", "the end")

	m.wantNodes(append(want, "source.bus the end")...)
	log, err := os.ReadFile(m.path("~/.local/share/paddock/logs/recorder.log"))
	check(t, err)
	q, kills := m.queue(), strings.Count(string(log), "killed by SIGKILL")
	if t.Logf("%d events, %d kills", q.Done, kills); q.PID != second || q.Failed > 0 || kills < sized(1, 50) {
		t.Errorf("after %d kills the queue is %+v, and should be with process %d", kills, q, second)
	}
}

func TestAnMQTTMessageOfAnySizeGivesAnEvent(t *testing.T) {
	t.Parallel()
	m, broker := newMachine(t), startMosquitto(t)
	m.recorder("", fmt.Sprintf("net = 'localhost:%d'", broker.port), fmt.Sprintf(
		"[[sources]]\nname = 'bus'\ntype = 'mqtt'\nurl = 'mqtt://127.0.0.1:%d'\ntopics = 'jobs'\n[[on]]\nevents = 'source.bus'", broker.port))
	m.handleEvents()
	m.awaitListening(1)
	m.run(need(t, "mosquitto_pub"), "-h", "127.0.0.1", "-p", strconv.Itoa(broker.port), "-q", "1", "-t", "jobs",
		"-f", m.write("~/large", strings.Repeat("x", 5<<20)))
	broker.publish("jobs", "the next")
	m.wantNodes("source.bus nothing", "source.bus the next")
	wantText(t, m.paddock("events", "--json"), `"tooLarge": true`)
}

func TestMailAcrossARestart(t *testing.T) {
	t.Parallel()
	m, server := newMachine(t), startDovecot(t)
	server.deliver("0", "Subject: from before\n\nold")
	check(t, os.Chtimes(server.dir+"/mail/new/0", time.Time{}, time.Now().Add(-time.Hour)))
	m.recorder("", fmt.Sprintf("net = 'localhost:%d'", server.port), fmt.Sprintf(`[[settings]]
		key = 'password'
		type = 'secret'
		[[sources]]
		name = 'mail'
		type = 'imap'
		url = 'imap://127.0.0.1:%d'
		username = 'ops'
		password = '${settings.password}'
		[[on]]
		events = 'source'
		match.from = '*@example.com'`, server.port))
	m.secret("recorder", "password", mailPassword)
	m.handleEvents()
	m.awaitListening(1)

	server.deliver("1", "Subject: =?iso-8859-1?q?d=E9j=E0_vu?=\nContent-Type: text/plain; charset=windows-1252\nContent-Transfer-Encoding: quoted-printable\n\n5 =80")
	m.wantNodes("source.mail déjà vu")
	wantText(t, m.paddock("events", "--json"), "5 €", "monitor@example.com")

	server.stop()
	m.awaitListening(0)
	server.deliver("2", "Subject: while it was down\n\n")
	server.start()
	m.wantNodes("source.mail déjà vu", "source.mail while it was down")

	// Without its index, the server numbers the messages anew.
	server.stop()
	m.awaitListening(0)
	index, _ := filepath.Glob(server.dir + "/mail/dovecot*")
	for _, file := range index {
		if !strings.Contains(file, "uidvalidity") {
			check(t, os.Remove(file))
		}
	}
	server.deliver("3", "Subject: renumbered\n\n")
	server.start()
	m.wantNodes("source.mail déjà vu", "source.mail while it was down", "source.mail renumbered")
	if read, _ := filepath.Glob(server.dir + "/mail/cur/*S"); len(read) > 0 {
		t.Errorf("%q were marked as read", read)
	}
}

func TestWebSocketResumesAcrossARestart(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	var published, connections atomic.Int64
	hangUp := make(chan struct{})
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connections.Add(1)
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"feed.v1"}})
		if err != nil || r.Header.Get("X-Key") != "k" || conn.Subprotocol() != "feed.v1" {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // it is meant to be abrupt
		if _, hello, _ := conn.Read(t.Context()); string(hello) != "subscribe" {
			return
		}
		// It starts with the last one that was seen, which must not count twice.
		from, _ := strconv.ParseInt(r.URL.Query().Get("since"), 10, 64)
		if published.Load() > 2 && from != 2 {
			t.Errorf("it resumed from %d", from)
		}
		for n := max(from, 1); n <= published.Load(); n++ {
			_ = conn.Write(t.Context(), websocket.MessageText, fmt.Appendf(nil, `{"n":%d}`, n)) // the nodes show what came
		}
		select {
		case <-hangUp:
		case <-t.Context().Done():
		}
	})
	server := httptest.NewTLSServer(handler)
	address := server.Listener.Addr().String()
	m.env = append(m.env, "SSL_CERT_FILE="+m.write("~/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	m.recorder("", "", fmt.Sprintf("[[settings]]\nkey = 'url'\ndefault = 'wss://%s/feed'\n", address)+
		"[[sources]]\nname = 'feed'\ntype = 'websocket'\nurl = '${settings.url}'\nheaders.X-Key = 'k'\nprotocols = 'feed.v1'\nsend = 'subscribe'\nid_field = 'n'\nresume = 'since'\n"+
		"[[on]]\nevents = 'source.feed'")
	published.Store(2)
	m.handleEvents()
	if m.awaitProblem("needs the capability net:localhost:"); connections.Load() > 0 {
		t.Error("it connected without a grant")
	}
	m.paddock("grant", "recorder", "net:"+address)
	m.wantNodes(`source.feed {"n":1}`, `source.feed {"n":2}`)

	server.Close()
	hangUp <- struct{}{}
	m.awaitProblem("connection refused")
	published.Store(3)
	server = httptest.NewUnstartedServer(handler)
	server.Listener.Close()
	var err error
	server.Listener, err = net.Listen("tcp", address)
	check(t, err)
	server.StartTLS()
	t.Cleanup(server.Close)
	m.wantNodes(`source.feed {"n":1}`, `source.feed {"n":2}`, `source.feed {"n":3}`)
}

func TestAlertsReachTheAgent(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	m, broker, mail := newMachine(t), startMosquitto(t), startDovecot(t)
	m.paddock("install", example(t, "alerts"), "--yes", "--set", "mailbox=INBOX", "--set", "imap_user=ops", "--set", "topics=alerts/disk\nalerts/#",
		"--set", fmt.Sprint("mqtt_url=mqtt://127.0.0.1:", broker.port), "--set", fmt.Sprint("imap_url=imap://127.0.0.1:", mail.port))
	m.secret("alerts", "imap_password", mailPassword)
	wantText(t, m.paddock("approve", "alerts", "--all"), "without being called", "when an agent has arrived", "stay connected to")
	m.showLogOnFailure("alerts")
	m.paddock("grant", "alerts", fmt.Sprint("net:localhost:", broker.port))
	m.paddock("grant", "alerts", fmt.Sprint("net:localhost:", mail.port))
	m.handleEvents()
	m.awaitListening(3)

	broker.publish("alerts/disk", "95% full")
	m.awaitDone(1)
	agent := m.serve()
	m.awaitDone(2)
	agent.call("plugin_alerts_list", object{}).wantSuccess(t, "> Alert from alerts/disk: 95% full")

	mail.deliver("1", "Subject: Backup failed\n\nNo space is left.")
	m.awaitDone(3)
	told := agent.call("plugin_alerts_list", object{})
	if told.wantSuccess(t, "> Alert from monitor@example.com: Backup failed", "No space is left."); strings.Contains(told.text, "> Alert from alerts/disk") {
		t.Errorf("the agent was told of an alert twice:\n%s", told.text)
	}
	agent.call("plugin_alerts_clear", object{}).wantSuccess(t, "Forgot 2")
}
