package session_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"paddock/capability"
	"paddock/supervisor/ops"
	"paddock/supervisor/peer"
)

var plugins = flag.Int("plugins", 100, "how many plugins BenchmarkRevocation serves")

const fleetManifest = `name = %q
allow = { agents = "tools", exec = "sh", fs = %q }
mcp = [{ name = "%[1]s.s", command = "sh", args = ["server.sh"] }]
`

// pidServer answers each call with its own pid.
const pidServer = `while read -r line; do
	id=${line#*'"id":'}
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s"}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[%s]}' ;;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"'$$'"}]}' ;;
	*'"id":'*) answer='"error":{"code":-32601,"message":"no such method"}' ;;
	*) continue ;;
	esac
	echo '{"jsonrpc":"2.0","id":'"${id%%%%,*},$answer}"
done`

// BenchmarkRevocation times the way from a revoke to the end of the child, for the last of many plugins of 15 tools, of which 20 run.
func BenchmarkRevocation(b *testing.B) {
	ctx, state, granted := b.Context(), openState(b), capability.Capability("fs:read:"+b.TempDir())
	var tools []string
	for i := range 15 {
		tools = append(tools, fmt.Sprintf(`{"name":"t%d","description":%q,"inputSchema":{"type":"object"}}`, i, strings.Repeat("Says who it is. ", 30)))
	}
	dir, name := b.TempDir(), func(i int) string { return fmt.Sprintf("p%05d", i) }
	must(b, os.WriteFile(filepath.Join(dir, "server.sh"), fmt.Appendf(nil, pidServer, strings.Join(tools, ",")), 0o600))
	for i := range *plugins {
		install(b, state, dir, fmt.Sprintf(fleetManifest, name(i), strings.TrimPrefix(string(granted), "fs:")))
	}
	s := openSession(b, state)
	start := func(i int) (process string) {
		raw, err := s.Call(ctx, "plugin_"+name(i)+"_t0", nil)
		must(b, err)
		pid, err := strconv.Atoi(peer.ReadResult(raw).Text)
		must(b, err)
		return fmt.Sprint("/proc/", pid)
	}
	for i := range min(19, *plugins) {
		start(i)
	}
	var times []time.Duration
	for last := *plugins - 1; b.Loop(); {
		process := start(last)
		time.Sleep(time.Second + time.Duration(len(times))*37*time.Millisecond) // to meet the session at each point of its round
		_, err := ops.Adjust(ctx, state, name(last), ops.Adjustment{Revoke: capability.Set{granted}})
		must(b, err)
		began := time.Now()
		for _, err := os.Stat(process); err == nil; _, err = os.Stat(process) {
			time.Sleep(time.Millisecond)
		}
		times = append(times, time.Since(began))
		_, err = ops.Adjust(ctx, state, name(last), ops.Adjustment{Grant: capability.Set{granted}, BeforeApproval: true})
		must(b, errors.Join(err, s.CatchUp()))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Max(times).Seconds()*1000, "ms-at-worst")
	began := time.Now()
	must(b, ops.Restart(ctx, state, name(0)))
	must(b, s.CatchUp())
	b.ReportMetric(time.Since(began).Seconds()*1000, "ms/refresh")
}
