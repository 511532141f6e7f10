package acceptance

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// shellServer has one tool. Its call gives $WORD and its pid, or with "hang" in it never ends.
const shellServer = `while read -r line; do
	id=${line#*'"id":'}
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s"}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[{"name":"say","inputSchema":{"type":"object"}}]}' ;;
	*hang*) echo hanging >&2; continue ;;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"'"$WORD $$"'"}]}' ;;
	*'"id":'*) answer='"error":{"code":-32601,"message":"no such method"}' ;;
	*) continue ;;
	esac
	echo '{"jsonrpc":"2.0","id":'"${id%%,*},$answer}"
done`

func (m *machine) addShellServer(flags ...string) {
	m.add("s", append(flags, "--env", "WORD=old", "--", "sh", "-c", shellServer)...)
}

func (s session) awaitNoTools() {
	until(s.t, "the tools to go", func() bool {
		listed, err := s.ListTools(s.t.Context(), nil)
		return err == nil && len(listed.Tools) == 0
	})
}

func TestACallThatNeverEndsKeepsNothingOldInService(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	folder := filepath.Dir(m.write("~/notes/note", ""))
	m.addShellServer("--allow", "fs:read:"+folder)
	s, hung := m.serve(), make(chan result, 1)
	go func() { hung <- s.call("plugin_s_say", object{"hang": true}) }()
	m.awaitOutput("hanging", "logs", "s")
	m.paddock("config", "s", "env.WORD", "new")
	until(t, "the new setting", func() bool { return strings.HasPrefix(s.call("plugin_s_say", nil).text, "new") })
	m.awaitOutput("still finishing a call", "status")
	m.paddock("revoke", "s", "fs:read:"+folder)
	(<-hung).wantFailure(t, "a grant was revoked")
}

func TestLookingAndTakingAwayWorkOnAFullDisk(t *testing.T) {
	t.Parallel()
	offline(t, func() {
		m := newMachine(t)
		disk := filepath.Dir(m.write("~/disk/x", ""))
		check(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=16m,mode=700"))
		t.Cleanup(func() { check(t, unix.Unmount(disk, unix.MNT_DETACH)) })
		m.env = append(m.env, "PADDOCK_HOME="+disk+"/state")
		m.addShellServer("--allow", "net:example.com")
		m.paddock("token", "create", "ci", "--scope", "read")
		filler, err := os.Create(disk + "/filler")
		check(t, err)
		defer filler.Close()
		for _, command := range []string{"list", "show s", "status", "audit", "revoke s net:example.com", "disable s", "token revoke ci", "uninstall s --yes"} {
			for err = nil; err == nil; {
				_, err = filler.Write(bytes.Repeat([]byte{1}, 4096))
			}
			m.paddock(strings.Fields(command)...)
		}
	})
}

func TestAStateThatIsRestoredUnderServeHidesNoRevocation(t *testing.T) {
	for name, restore := range map[string]string{
		"in place":      "cp -a ../backup/. $0",
		"file by file":  "cp -a --remove-destination ../backup/. $0",
		"without a log": "rm $0/paddock.db-*; cp ../backup/paddock.db $0",
		"whole":         "chmod -R u+w $0; rm -r $0; cp -a ../backup $0",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			state := m.path("~/.local/share/paddock")
			m.addShellServer()
			m.run("cp", "-a", state, "../backup")
			m.paddock("restart", "s") // so that counting changes would come to this one again
			s := m.serve()
			s.call("plugin_s_say", nil).wantSuccess(t, "old")
			m.run("sh", "-ec", restore, state)
			m.paddock("disable", "s")
			s.awaitNoTools()
		})
	}
}

func TestALostDatabaseIsNoNewState(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("notes/plugin.toml", `name = "notes"`)
	m.paddock("install", "notes")
	database := m.path("~/.local/share/paddock/paddock.db")
	for _, spoil := range [][]string{{"truncate", "-s", "0", database}, {"rm", database}} {
		m.run(spoil[0], spoil[1:]...)
		m.wantRefusal("paddock.db is missing or empty", "install", "notes", "--name", "other")
	}
	if packages, err := os.ReadDir(filepath.Dir(database) + "/packages"); len(packages) != 1 {
		t.Errorf("%d packages are left: %v", len(packages), err)
	}
}

func TestRootLeavesAUsersStateAlone(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it takes root")
	}
	t.Parallel()
	m := newMachine(t)
	m.run("chown", "-R", "65534", m.home)
	m.env = append(m.env, "SUDO_UID=65534")
	m.wantRefusal("run Paddock as that user", "list")
	m.env = m.env[:len(m.env)-1]
	m.paddock("list") // as in a CI container, whose HOME is the host's
	m.run("chown", "-R", "65534", m.home)
	m.wantRefusal("run Paddock as that user", "list")
	m.wantRefusal("run Paddock as that user", "keygen")
}
