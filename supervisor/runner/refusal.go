package runner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/mcpbridge"
	"paddock/sandbox"
	"paddock/supervisor/ask"
	"paddock/supervisor/plugin"
	"paddock/supervisor/state"
	"paddock/supervisor/store"
)

const (
	refusalsKept     = 32 // different ones, for each child
	refusalsPerFlush = 16 // new ones; a child that walks a forbidden tree must not fill the log
	refusalsInNote   = 3
)

// A refusal is one that a journal remembers. Its Count is what the store has yet to hear.
type refusal struct {
	store.Refusal
	raw sandbox.Refusal
}

// refused hears from the sandbox, while the child waits.
func (j *journal) refused(child plugin.Child, raw sandbox.Refusal) {
	if raw.Alarm {
		j.alarm(raw)
	}
	j.refuse(raw, func() store.Refusal { return j.group.env.State.Explain(j.group.Plugin(), child, raw) })
}

// refuse notes a refusal, and has it explained if it is a new one.
func (j *journal) refuse(raw sandbox.Refusal, explain func() store.Refusal) {
	explained, fresh := j.remember(raw, explain)
	if fresh {
		j.say("refused %s", state.Advice(j.group.Plugin(), explained))
	}
	if hear := j.group.env.Refused; hear != nil {
		hear(explained)
	}
}

func (j *journal) remember(raw sandbox.Refusal, explain func() store.Refusal) (explained store.Refusal, fresh bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if i := slices.IndexFunc(j.refusals, func(r refusal) bool { return r.raw == raw }); i >= 0 {
		j.refusals[i].Count++
		j.refusals[i].Last = time.Now()
		return j.refusals[i].Refusal, false
	}
	r := refusal{explain(), raw}
	if len(j.refusals) == refusalsKept {
		j.refusals = slices.Delete(j.refusals, 0, 1)
	}
	j.refusals = append(j.refusals, r)
	j.freshRefusals++
	return r.Refusal, j.freshRefusals <= refusalsPerFlush
}

// diagnose has the sandbox look for the cause of a failure in which it saw no refusal.
func (j *journal) diagnose(call mcpbridge.Call) {
	process := j.latest.Load()
	if process == nil || call.Complaint == "" {
		return
	}
	j.mu.Lock()
	explained := slices.ContainsFunc(j.refusals, func(r refusal) bool { return !r.Last.Before(call.Began) && r.raw.Access != sandbox.Connecting })
	j.mu.Unlock()
	if !explained {
		process.Diagnose(call.Complaint)
	}
}

// explain words the refusals during a failed call for an agent, who is not told how to grant
// anything. Those of incidental acts count only if the failure names them. The caller holds j.mu.
func (j *journal) explain(call mcpbridge.Call) string {
	var lines []string
	p, unasked := j.group.Plugin(), false
	for _, r := range slices.Backward(j.refusals) {
		unrelated := r.raw.Access == sandbox.Connecting && ask.Incidental(r.raw, "", false) && !ask.Blames(call.Complaint, r.raw)
		if !r.Last.Before(call.Began) && !unrelated && len(lines) < refusalsInNote {
			lines = append(lines, "Paddock refused "+r.Cause()+".")
			unasked = unasked || p.Policy.NoQuestions && state.GrantCommand(p, r.Refusal) != ""
		}
	}
	if len(lines) == 0 {
		return ""
	} else if unasked {
		lines = append(lines, "The person was not asked, because "+p.Policy.File+" allows no questions.")
	}
	return fmt.Sprintf("%s\nAsk the person to look at `paddock show %s`.", strings.Join(lines, "\n"), j.group.name)
}

// takeRefusals returns what the store has yet to hear. The caller holds j.mu.
func (j *journal) takeRefusals() (news []store.Refusal) {
	for i, r := range j.refusals {
		if r.Count > 0 {
			news = append(news, r.Refusal)
			j.refusals[i].Count = 0
		}
	}
	j.freshRefusals = 0
	return news
}
