package mcpbridge

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"
)

const logLine = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"noise"}}` + "\n"

func TestAFloodOfLogsIsCutShort(t *testing.T) {
	c := newChild(t, "p", lastHandshaking, "t")
	r := newRig(t, Options{}, c)
	r.initialize(lastHandshaking, "{}")
	r.call(1, "plugin_p_t", "{}")
	id, began := member(c.running().receive(), "id"), time.Now()
	go c.running().send(`%s{"jsonrpc":"2.0","id":%s,"result":{}}`, strings.Repeat(logLine, 20*notifyBurst), id)
	logs, notices := 0, 0
	for line := r.receive(); member(line, "id") == ""; line = r.receive() {
		logs += strings.Count(line, "noise")
		notices += strings.Count(line, "leaving out log messages")
	}
	if most := notifyBurst + int(notifyRate*time.Since(began).Seconds()); logs < notifyBurst || logs > most || notices == 0 {
		t.Errorf("the harness got %d messages and %d notices; want from %d to %d, and a notice", logs, notices, notifyBurst, most)
	}
}

// BenchmarkCallBesideAFlood times one child's calls while another logs as fast as it can.
// The harness decodes each line, as a real one does.
func BenchmarkCallBesideAFlood(b *testing.B) {
	for _, name := range []string{"quiet", "flood"} {
		b.Run(name, func(b *testing.B) {
			noisy, healthy := newChild(b, "noisy", lastHandshaking, "t"), newChild(b, "healthy", lastHandshaking, "t")
			r := newRig(b, Options{}, noisy, healthy)
			r.initialize(lastHandshaking, "{}")
			r.roundTrip(noisy)
			var flooding sync.WaitGroup
			defer flooding.Wait()
			defer noisy.crash()
			defer r.from.Close()
			stdout, flood := noisy.running().to, strings.Repeat(logLine, 100)
			flooding.Go(func() {
				for err := error(nil); err == nil && name == "flood"; {
					_, err = stdout.WriteString(flood)
				}
			})
			for b.Loop() {
				r.call(1, "plugin_healthy_t", "{}")
				healthy.running().reply(noContent)
				for message := map[string]any{}; message["id"] == nil; {
					_ = json.Unmarshal([]byte(r.receive()), &message)
				}
			}
		})
	}
}
