package acceptance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/sandbox/proctree"
)

const inFlight = 16

// A harness is one `paddock serve` of a soak. It wants exactly one answer to each call, and that call's own.
type harness struct {
	*soak
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stderr bytes.Buffer
	killed atomic.Bool
	slots  chan struct{} // holds a token for each call in flight
	ended  chan struct{}
	lastID int
	awake  sync.RWMutex // locked while it is suspended

	mu      sync.Mutex
	pending map[int]soakCall
	allowed string // the questions that it has answered with yes
}

type soakCall struct {
	tool       *soakTool
	token      string
	target     string // of the asker
	sent       time.Time
	revokedAt  *time.Time  // of its guard, when it was sent
	wasSuccess chan<- bool // may be nil
}

var anyToken = regexp.MustCompile(`token-\d+-\d+-end`)

func (s *soak) newHarness() *harness {
	h := &harness{soak: s, slots: make(chan struct{}, inFlight), ended: make(chan struct{}), pending: map[int]soakCall{}}
	h.cmd = exec.CommandContext(s.t.Context(), binary(s.t), "serve")
	h.cmd.Dir, h.cmd.Env, h.cmd.Stderr = s.workspace, s.env, &h.stderr
	h.stdin, _ = h.cmd.StdinPipe() // Start fails if these have
	stdout, _ := h.cmd.StdoutPipe()
	check(s.t, h.cmd.Start())
	fmt.Fprintln(h.stdin, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"soak","version":"1"}}}`)
	fmt.Fprintln(h.stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	go h.read(bufio.NewReader(stdout))
	return h
}

// call sends a call when there is room for one, and reports whether the session still runs.
func (h *harness) call(tool *soakTool, wasSuccess chan<- bool) bool {
	if !h.takeSlot() {
		return false
	}
	h.awaitResume()
	h.lastID++
	c := soakCall{tool: tool, token: fmt.Sprintf("token-%d-%d-end", h.cmd.Process.Pid, h.lastID), wasSuccess: wasSuccess}
	if tool.guard != nil {
		c.revokedAt = tool.guard.revokedAt.Load()
	}
	arguments := []any{c.token}
	if tool == h.asker {
		c.target = *h.port.Load()
		arguments = append(arguments, c.target)
	}
	c.sent = time.Now()
	h.mu.Lock()
	h.pending[h.lastID] = c
	h.mu.Unlock()
	fmt.Fprintf(h.stdin, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`+"\n", h.lastID, tool.name, fmt.Sprintf(tool.arguments, arguments...))
	return true
}

func (h *harness) awaitResume() {
	h.awake.RLock()
	defer h.awake.RUnlock()
}

// answerQuestion allows most of what the asker wants, closes some dialogs, and leaves a few open for a while.
func (h *harness) answerQuestion(id json.RawMessage, message string) {
	for _, g := range h.guards {
		if strings.HasPrefix(message, g.plugin+" ") {
			h.t.Errorf("a question about a grant that was revoked: %s", message)
		}
	}
	result, turn := `{"action":"cancel"}`, h.questions.Add(1)
	if turn%5 == 0 {
		time.Sleep(time.Second)
	}
	if h.awaitResume(); turn%3 != 0 && strings.HasPrefix(message, "asker ") {
		result = `{"action":"accept","content":{"answer":"Allow for this session"}}`
		h.mu.Lock()
		h.allowed += message + "\n"
		h.mu.Unlock()
	}
	fmt.Fprintf(h.stdin, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id, result)
}

func (h *harness) takeSlot() bool {
	select {
	case h.slots <- struct{}{}:
		return true
	case <-h.ended:
	case <-time.After(time.Minute):
		h.t.Errorf("calls are never answered:\n%s%s", h.describeWait(), strings.Join(h.quit(), "\n\n"))
	}
	return false
}

// describeWait says which calls are unanswered, and what their plugins last logged.
func (h *harness) describeWait() string {
	waiting := map[string]int{}
	h.mu.Lock()
	for _, c := range h.pending {
		waiting[c.tool.name]++
	}
	h.mu.Unlock()
	var text strings.Builder
	for tool, calls := range waiting {
		log, _ := h.try(binary(h.t), "logs", strings.Split(tool, "_")[1], "--lines", "10") // its complaint will do as well
		fmt.Fprintf(&text, "%d of %s\n%s", calls, tool, log)
	}
	for _, pid := range descendants(h.cmd.Process.Pid) {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // it may have ended
		fmt.Fprintf(&text, "process %d, in state %s: %q\n", pid, proctree.Status(pid).Text("State"), command)
	}
	return text.String()
}

func (h *harness) awaitAnswers() {
	for range inFlight {
		if !h.takeSlot() {
			if h.cmd.ProcessState == nil { // else takeSlot has ended it, and said why
				h.t.Errorf("serve has ended by itself: %v\n%s", h.cmd.Wait(), &h.stderr)
			}
			return
		}
	}
	for range inFlight {
		<-h.slots
	}
}

func (h *harness) read(stdout *bufio.Reader) {
	defer close(h.ended)
	for line, err := stdout.ReadBytes('\n'); err == nil; line, err = stdout.ReadBytes('\n') {
		var answer struct {
			ID     json.RawMessage
			Method string
			Params struct{ Message string }
			Result *struct{ IsError bool }
		}
		if h.awaitResume(); bytes.Contains(line, []byte(soakSecret)) {
			h.t.Errorf("a secret has got out: %s", line)
		}
		if err := json.Unmarshal(line, &answer); err != nil {
			h.t.Errorf("%v: %s", err, line)
		} else if answer.Method == "elicitation/create" {
			go h.answerQuestion(answer.ID, answer.Params.Message)
		} else if id, _ := strconv.Atoi(string(answer.ID)); id != 0 {
			h.take(id, string(line), answer.Result != nil && !answer.Result.IsError)
		}
	}
}

func (h *harness) take(id int, line string, success bool) {
	h.mu.Lock()
	c, asked := h.pending[id]
	delete(h.pending, id)
	allowed := strings.Contains(h.allowed, c.target)
	h.mu.Unlock()
	if !asked {
		h.t.Errorf("an answer to no call, or a second one: %s", line)
		return
	}
	h.answered.Add(1)
	if success {
		h.succeeded.Add(1)
	}
	others := anyToken.MatchString(strings.ReplaceAll(line, c.token, ""))
	own := strings.Contains(line, c.token) && strings.Contains(line, c.tool.label)
	if others || success && !own {
		h.t.Errorf("%s with %s got another's answer: %s", c.tool.name, c.token, line)
	}
	if c.tool == h.asker && success {
		if h.allowedCalls.Add(1); !allowed {
			h.t.Errorf("%s was reached, though this session never allowed it", c.target)
		}
	}
	if c.tool.guard != nil {
		c.tool.guard.note(c, success)
	}
	if c.wasSuccess != nil {
		c.wasSuccess <- success
	}
	<-h.slots
}

func (h *harness) callEveryTool() {
	wasSuccess := make(chan bool, 1)
	for _, tool := range h.tools {
		until(h.t, tool.name+" to work", func() bool { return h.call(tool, wasSuccess) && <-wasSuccess })
	}
}

func (h *harness) hangUp() {
	h.stdin.Close()
	h.wait()
}

// wait follows a kill or a hang-up.
func (h *harness) wait() {
	<-h.ended
	if err := h.cmd.Wait(); err != nil && !h.killed.Load() || strings.Contains(h.stderr.String(), "DATA RACE") {
		h.t.Errorf("serve: %v\n%s", err, &h.stderr)
	}
	h.lost.Add(int64(len(h.pending)))
}

// quit ends the session with the signal that has a Go program list its goroutines.
// It returns the stacks of those that were in Paddock's own code, whoever started them.
func (h *harness) quit() (stacks []string) {
	_ = h.cmd.Process.Signal(syscall.SIGQUIT) // if it has ended, its stderr says why
	<-h.ended
	_ = h.cmd.Wait()
	for stack := range strings.SplitSeq(h.stderr.String(), "\n\n") {
		if strings.Contains(stack, "\npaddock/") {
			stacks = append(stacks, stack)
		}
	}
	if len(stacks) == 0 {
		h.t.Errorf("serve has listed no goroutines:\n%s", &h.stderr)
	}
	return stacks
}

// holdings are what a session could leak.
type holdings struct{ processes, descriptors, goroutines, homes, memoryMB int }

// holdings returns all but the goroutines, once the session is at rest.
func (h *harness) holdings() holdings {
	time.Sleep(500 * time.Millisecond)
	pid := h.cmd.Process.Pid
	descriptors := h.openFiles()
	held := holdings{processes: len(descendants(pid)), descriptors: len(descriptors), memoryMB: int(proctree.Status(pid).Number("RssAnon") >> 10)}
	for _, claim := range descriptors {
		if filepath.Dir(claim) == h.disk+"/state/work" {
			homes, _ := filepath.Glob(claim + "/home*")
			held.homes += len(homes)
		}
	}
	return held
}

func (h *harness) openFiles() []string {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", h.cmd.Process.Pid))
	check(h.t, err)
	for i, descriptor := range files {
		files[i], _ = os.Readlink(descriptor) // it may have been closed
	}
	slices.Sort(files)
	return files
}

// within allows for pooled connections to the store, and for a heap that is not collected at once.
func (h holdings) within(fresh holdings) bool {
	return h.processes <= fresh.processes && h.homes <= fresh.homes && h.descriptors <= fresh.descriptors+8 &&
		h.goroutines <= fresh.goroutines+4 && h.memoryMB <= 3*fresh.memoryMB
}

func descends(pid, ancestor int) bool {
	parent := int(proctree.Status(pid).Number("PPid"))
	return parent == ancestor || parent > 1 && descends(parent, ancestor)
}

func descendants(ancestor int) (pids []int) {
	for _, pid := range othersInNamespace() {
		if descends(pid, ancestor) {
			pids = append(pids, pid)
		}
	}
	return pids
}
