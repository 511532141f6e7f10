package mcpbridge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock/mcpbridge/jsonscan"
	"paddock/mcpbridge/wire"
)

// A task is a call that a child answers at once with an id, under which the
// harness fetches the result later. Each era has its own kind, and they do not
// mix: in 2025-11-25 the harness asks for a task, and in the extension the child
// chooses. The harness sees ids that begin with the plugin and the server.

const (
	metaKeyRelatedTask = "io.modelcontextprotocol/related-task"

	// A child is kept from its idle stop for as long as it promised to keep a task, up to maxTaskTime.
	maxTaskTime = 24 * time.Hour
	// maxTasks is how many of a child's tasks are remembered. Others get no notifications.
	maxTasks = 1024
)

// A childTask is what a link remembers of a task that the harness was given.
type childTask struct {
	token wire.Key // its progress outlasts the call
	until time.Time
}

// takesTasks reads a server's capabilities.
func takesTasks(capabilities jsonscan.Object, r revision) bool {
	if r.stateless() {
		return jsonscan.Parse(capabilities.Get("extensions")).Get(extensionTasks) != nil
	}
	return capabilities.Get("tasks") != nil
}

// withTasks adds tasks to a server's capabilities.
func withTasks(capabilities jsonscan.Object, r revision) jsonscan.Object {
	switch {
	case r.stateless():
		return capabilities.Set("extensions", []byte(`{"`+extensionTasks+`":{}}`))
	case r == lastHandshaking:
		return capabilities.Set("tasks", []byte(`{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`))
	}
	return capabilities
}

// askForTask settles whether a tool call asks the child for a task. If the tool
// runs only as one and the harness wants none, the bridge waits for it in the
// harness's place. It is called with c.mu held.
func (c *call) askForTask(l *Link, params jsonscan.Object) jsonscan.Object {
	switch {
	case l.revision.stateless() || !l.greeting.Features.Tasks:
	case !c.caller.revision.stateless() && params.Get("task") != nil:
		return params
	case c.entry.taskOnly:
		c.awaitsTask = true
		return params.Set("task", []byte("{}"))
	}
	return params.Delete("task")
}

// awaitTask sends the call on as a request for its task's result.
func (c *call) awaitTask(task jsonscan.Object) {
	c.mu.Lock()
	c.awaitsTask, c.task = false, jsonscan.Object{}.Set("taskId", bytes.Clone(task.Get("taskId")))
	c.mu.Unlock()
	if err := c.sendAgain(); err != nil {
		c.failed(err)
	}
}

// relayTask renames the task in a result, and vets what that task asks of the harness.
func (c *call) relayTask(l *Link, reply *wire.Reply) error {
	if meta := reply.Members.Get("_meta"); bytes.Contains(meta, []byte("related-task")) {
		reply.Members, reply.Result = c.route.relateToTask(l, reply.Members), nil
	}
	if task := jsonscan.Parse(reply.Members.Get("task")); task != nil && c.method == methodCallTool && !l.revision.stateless() {
		l.rememberTask(task, c.childToken)
		reply.Set("task", c.route.renameTask(task).JSON())
		return nil
	}
	created := l.revision.stateless() && string(jsonscan.Text(reply.Members.Get("resultType"))) == "task"
	if !created && c.method != methodGetTask && c.method != methodCancelTask || reply.Members.Get("taskId") == nil {
		return nil
	} else if l.revision.stateless() && c.caller.can&canPollTasks == 0 {
		return fmt.Errorf("%s answered with a task, which the harness cannot follow", c.route.label())
	}
	l.rememberTask(reply.Members, c.childToken)
	if hasQuestions(*reply) {
		questions, answers, err := c.sortQuestions(l, jsonscan.Parse(reply.Members.Get("inputRequests")))
		task := jsonscan.Object{}.Set("taskId", reply.Members.Get("taskId"))
		if err != nil {
			l.post(methodCancelTask, l.ownOfTask(task))
			return fmt.Errorf("a task of %s asked for input: %w", c.route.label(), err)
		} else if answers != nil {
			l.post(methodUpdateTask, l.ownOfTask(task.Set("inputResponses", answers.JSON())))
		}
		reply.Set("inputRequests", questions.JSON())
	}
	reply.Members, reply.Result = c.route.renameTask(reply.Members), nil
	return nil
}

// ownOfTask is [Link.own] for a request that needs the extension.
func (l *Link) ownOfTask(params jsonscan.Object) jsonscan.Object {
	return withMeta(l.own(params), mcp.MetaKeyClientCapabilities, withTasks(nil, latest).JSON())
}

func (r *route) renameTask(task jsonscan.Object) jsonscan.Object {
	return task.SetText("taskId", r.qualify(task.Text("taskId")))
}

// relateToTask renames the task that a message says it belongs to, or drops the claim if the harness does not know that task.
func (r *route) relateToTask(l *Link, members jsonscan.Object) jsonscan.Object {
	meta := jsonscan.Parse(members.Get("_meta"))
	if meta.Count(metaKeyRelatedTask) == 0 {
		return members
	} else if task := jsonscan.Parse(meta.Get(metaKeyRelatedTask)); l.knowsTask(task.Text("taskId")) {
		return withMeta(members, metaKeyRelatedTask, r.renameTask(task).JSON())
	}
	return withMeta(members, metaKeyRelatedTask, nil)
}

func (l *Link) rememberTask(task jsonscan.Object, token wire.Key) {
	keep := maxTaskTime
	for _, name := range [...]string{"ttl", "ttlMs"} {
		if ms, err := strconv.ParseFloat(string(task.Get(name)), 64); err == nil {
			keep = time.Duration(min(ms, float64(keep.Milliseconds()))) * time.Millisecond
		}
	}
	id := task.Text("taskId")
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.tasks[id]; !known && l.liveTasks() < maxTasks {
		l.tasks[id] = childTask{token, time.Now().Add(keep)}
	}
}

// liveTasks forgets the tasks that have expired, and counts the rest. It is called with l.mu held.
func (l *Link) liveTasks() int {
	now := time.Now()
	maps.DeleteFunc(l.tasks, func(_ string, t childTask) bool { return t.until.Before(now) })
	return len(l.tasks)
}

func (l *Link) knowsTask(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.tasks[id]
	return known
}

// reportsOnTask reports whether a progress token is that of a call which became a task.
func (l *Link) reportsOnTask(token wire.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, task := range l.tasks {
		if task.token == token && token != (wire.Key{}) {
			return true
		}
	}
	return false
}

// forwardTask takes a request about a task to the child that has it.
func (s *session) forwardTask(req *request) {
	if s.hold(req, true) {
		return
	}
	id := req.params.Text("taskId")
	for _, r := range s.bridge.catalog.Load().routes {
		own, ours := strings.CutPrefix(id, r.qualify(""))
		if l := r.link.Load(); ours && (r.features().Tasks || l != nil && !l.ended() && l.knowsTask(own)) {
			r.forward(s.newCall(req, r, nil), withMeta(req.params.SetText("taskId", own), metaKeyRelatedTask, nil), &s.later)
			return
		}
	}
	s.answer(req, wire.Fail(codeInvalidParams, "unknown task %.200q", id))
}

// listTasks asks the children that are running, since a stopped one has none.
func (s *session) listTasks(req *request) {
	routes := s.bridge.catalog.Load().routes
	s.background(req, func(ctx context.Context) wire.Reply {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		found := make([][]json.RawMessage, len(routes))
		var asking sync.WaitGroup
		for i, r := range routes {
			if l := r.link.Load(); l != nil && l.greeting.Features.Tasks && !l.revision.stateless() {
				asking.Go(func() {
					found[i], _ = l.drain(ctx, methodListTasks, "tasks") // a child need not list its tasks
					for j, task := range found[i] {
						found[i][j] = r.renameTask(jsonscan.Parse(task)).JSON()
					}
				})
			}
		}
		asking.Wait()
		return wire.Reply{Members: jsonscan.Object{}.Set("tasks", jsonscan.Join(slices.Concat(found...)))}
	})
}
