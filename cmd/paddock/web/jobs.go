package web

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"
)

const (
	// jobDelay is how long a request that prefers not to wait is held before it becomes a job.
	jobDelay = 300 * time.Millisecond
	// jobLimit is how long a job lasts after it was last asked about. A hidden tab asks once a minute.
	jobLimit = 3 * time.Minute
	maxJobs  = 256
)

// A job is an operation that goes on without its request. A browser opens only six
// connections to a server, so six slow requests would otherwise stop the whole page.
type job struct {
	owner   string // the text of its token
	cancel  context.CancelCauseFunc
	done    chan struct{}
	abandon *time.Timer

	out any
	err error
}

// running is the answer, with the status 202, while a job has not ended.
type running struct {
	Job string `json:"job" jsonschema:"to ask about at /jobs/JOB"`
}

var errCancelled = errors.New("it was cancelled; what it had done by then stays done")

// answer runs an operation, and returns its result or, if it is slow and the client prefers that, its job.
func (c *call) answer(operation func() (any, error)) (any, error) {
	if c.token == nil || c.request.Header.Get("Prefer") != "respond-async" {
		out, err := operation()
		return out, c.withCause(err)
	} else if c.jobCount.Add(1) > maxJobs {
		c.jobCount.Add(-1)
		return nil, failf(http.StatusTooManyRequests, "%d requests are unfinished; cancel some, or wait for them", maxJobs)
	}
	id, j := rand.Text(), &job{owner: bearerOf(c.request), done: make(chan struct{})}
	c.ctx, j.cancel = c.whileValid(context.WithoutCancel(c.ctx), j.owner)
	j.abandon = time.AfterFunc(jobLimit, func() { c.removeJob(id, j) })
	c.jobs.Store(id, j)
	c.background.Go(func() {
		defer close(j.done)
		defer context.AfterFunc(c.lifetime, func() { j.cancel(nil) })()
		j.out, j.err = operation()
		j.err = c.withCause(j.err)
	})
	select {
	case <-j.done:
	case <-time.After(jobDelay):
	}
	return c.collect(id, j)
}

func (s *Server) collect(id string, j *job) (any, error) {
	select {
	case <-j.done:
		j.abandon.Stop()
		s.removeJob(id, j)
		return j.out, j.err
	default:
		j.abandon.Reset(jobLimit)
		return running{id}, nil
	}
}

func (s *Server) removeJob(id string, j *job) {
	j.cancel(errCancelled)
	if _, held := s.jobs.LoadAndDelete(id); held {
		s.jobCount.Add(-1)
	}
}

func (c *call) ownJob() (*job, error) {
	if j, found := c.jobs.Load(c.name()); found && j.(*job).owner == bearerOf(c.request) {
		return j.(*job), nil
	}
	return nil, failf(http.StatusNotFound, "your token has no job %.100q; a job's answer is given once", c.name())
}

func (c *call) jobAnswer(none) (any, error) {
	j, err := c.ownJob()
	if err != nil {
		return nil, err
	}
	return c.collect(c.name(), j)
}

// cancelJob leaves the answer to be collected, since the job may have succeeded meanwhile.
func (c *call) cancelJob(none) (none, error) {
	j, err := c.ownJob()
	if err == nil {
		j.cancel(errCancelled)
	}
	return none{}, err
}
