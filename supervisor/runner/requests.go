package runner

import (
	"sync"
	"time"

	"paddock/manifest/plain"
	"paddock/sandbox"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/store"
)

// requestKinds is how many different hosts and methods are counted between two flushes. A wildcard has no end of hosts.
const requestKinds = 64

// requests counts what a child does with its bound secrets, for the audit trail.
type requests struct {
	mu     sync.Mutex
	counts map[store.Entry]int64
}

// add reports whether the entry is the first of its kind since the last flush.
func (r *requests) add(entry store.Entry) (first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts[entry] == 0 && len(r.counts) >= requestKinds {
		entry.Subject = "others"
	}
	nilmap.Set(&r.counts, entry, r.counts[entry]+1)
	return r.counts[entry] == 1
}

// requested hears of a request to a host that a secret is bound to.
func (j *journal) requested(request sandbox.Request) {
	j.requests.add(store.Entry{Kind: store.CallEntry, Subject: "request " + request.Method + " " + request.Host, Outcome: "sent"})
}

// alarm notes a stand-in that was sent to a host which its secret is not bound to.
func (j *journal) alarm(refusal sandbox.Refusal) {
	subject := "the stand-in for " + plain.Text(refusal.Target)
	if j.requests.add(store.Entry{Kind: store.RefusalEntry, Subject: subject, Outcome: "alarm"}) {
		j.say("ALARM: it sent %s, which that secret is not bound to", subject)
	}
}

func (j *journal) takeRequests() (entries []store.Entry) {
	j.requests.mu.Lock()
	defer j.requests.mu.Unlock()
	for entry, count := range j.requests.counts {
		entry.Time, entry.Plugin, entry.Workspace, entry.Count = time.Now(), j.group.name, j.group.Plugin().Workspace, count
		entries = append(entries, entry)
	}
	j.requests.counts = nil
	return entries
}
