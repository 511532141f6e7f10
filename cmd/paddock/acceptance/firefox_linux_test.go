package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// quietFirefox switches off what Firefox would fetch or send by itself.
var quietFirefox = object{
	"app.update.enabled": false, "app.normandy.enabled": false, "browser.region.update.enabled": false, "browser.newtab.preload": false,
	"browser.safebrowsing.malware.enabled": false, "browser.safebrowsing.phishing.enabled": false, "dom.ipc.processPrelaunch.enabled": false,
	"datareporting.policy.dataSubmissionEnabled": false, "datareporting.healthreport.uploadEnabled": false, "toolkit.telemetry.enabled": false,
	"extensions.update.enabled": false, "media.gmp-manager.updateEnabled": false, "network.dns.disabled": true,
	"focusmanager.testmode":                  true, // a headless window has no focus otherwise
	"network.captive-portal-service.enabled": false, "network.connectivity-service.enabled": false,
}

// firefox drives a headless Firefox by WebDriver BiDi.
type firefox struct {
	t       *testing.T
	socket  *websocket.Conn
	context string
	lastID  int
}

// firefox opens an address in a new Firefox. Call it only within [offline].
func (m *machine) firefox(address string) browser {
	t := m.t
	var preferences strings.Builder
	for name, value := range quietFirefox {
		fmt.Fprintf(&preferences, "user_pref(%q, %v);\n", name, value)
	}
	profile := filepath.Dir(m.write("~/firefox/user.js", preferences.String()))
	cmd := m.command(need(t, "firefox-esr"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended by itself
		_ = cmd.Wait()
	})
	var server struct {
		Port int `json:"ws_port"`
	}
	until(t, "Firefox to listen", func() bool {
		text, _ := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json"))
		return json.Unmarshal(text, &server) == nil
	})
	socket, _, err := websocket.Dial(t.Context(), fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port), nil)
	check(t, err)
	socket.SetReadLimit(1 << 20)
	f := &firefox{t: t, socket: socket}
	var tab struct{ Context string }
	check(t, f.send("session.new", object{"capabilities": object{}}, new(any)))
	check(t, f.send("browsingContext.create", object{"type": "tab"}, &tab)) // the first tab never gets the focus
	f.context = tab.Context
	check(t, f.send("browsingContext.navigate", object{"context": f.context, "url": address, "wait": "interactive"}, new(any)))
	return browser{t, f}
}

func (f *firefox) send(method string, params object, result any) error {
	f.lastID++
	err := wsjson.Write(f.t.Context(), f.socket, object{"id": f.lastID, "method": method, "params": params})
	var answer struct {
		Result  json.RawMessage
		Message string
	}
	if err == nil {
		err = wsjson.Read(f.t.Context(), f.socket, &answer) // no event is subscribed to
	}
	if err != nil || answer.Result == nil {
		return fmt.Errorf("%s: %s (%w)", method, answer.Message, err)
	}
	return json.Unmarshal(answer.Result, result)
}

func (f *firefox) evaluate(expression string) (string, error) {
	var evaluated struct{ Result struct{ Value string } }
	err := f.send("script.evaluate", object{"expression": expression, "target": object{"context": f.context}, "awaitPromise": false}, &evaluated)
	return evaluated.Result.Value, err
}

func (f *firefox) keys(text string) error {
	var actions []object
	for _, key := range strings.ReplaceAll(text, "\r", "\uE007") {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.send("input.performActions", object{"context": f.context, "actions": []object{{"type": "key", "id": "keys", "actions": actions}}}, new(any))
}

func TestThePageInFirefox(t *testing.T) {
	slow(t)
	t.Parallel()
	need(t, "firefox-esr")
	offline(t, func() {
		m := newMachine(t)
		caught := newTrap(t)
		m.paddock("install", gadgetFolder(t), "--set", "trap="+caught.address)
		b := m.firefox(m.ui().Link)
		b.press("gadget")
		b.press("Review")
		b.approveAll("gadget")
		b.press("Tools")
		b.press("say")
		b.typeInto(`//*[@name=".text"]`, "typed")
		b.press("Write JSON")
		b.holds("json", `{"text":"typed"}`)
		b.press("Use the form")
		b.press("Run")
		b.sees(`{"text":"typed"} returned ` + markup)

		b.visit("/plugins/gadget/pages/board.html")
		b.sees("cannot keep gadget's own page off the network")
		if tcp, udp := caught.tcp.Load(), caught.udp.Load(); tcp+udp > 0 {
			t.Errorf("the plugin's page made %d connections and sent %d packets", tcp, udp)
		}
	})
}
