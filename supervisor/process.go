package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"paddock/manifest/plain"
	"paddock/sandbox"
)

// A stop takes at most these two together, which keeps Paddock's own exit
// within the 400 ms that a harness allows it.
const (
	exitGrace      = 100 * time.Millisecond // after its stdin is closed
	terminateGrace = 150 * time.Millisecond // after SIGTERM
)

// lastWordsTime is how long the stderr of a tree that is gone may stay open.
const lastWordsTime = time.Second

// A Process is a confined process tree whose stderr is being drained.
type Process struct {
	*sandbox.Process
	Stdin, Stdout *os.File // the caller closes both

	policy sandbox.Policy
	stderr *drain
	done   chan struct{}
}

// Launch starts a command under a policy, with pipes for its three streams.
func Launch(policy sandbox.Policy, command sandbox.Command, log Log) (*Process, error) {
	StayAwake()
	stdinR, stdinW, stdinErr := os.Pipe()
	stdoutR, stdoutW, stdoutErr := os.Pipe()
	stderrR, stderrW, stderrErr := os.Pipe()
	defer closeAll(stdinR, stdoutW, stderrW)
	err := errors.Join(stdinErr, stdoutErr, stderrErr)

	p := &Process{Stdin: stdinW, Stdout: stdoutR, policy: policy, stderr: &drain{log: log}, done: make(chan struct{})}
	if err == nil {
		command.Stdin, command.Stdout, command.Stderr = stdinR, stdoutW, stderrW
		p.Process, err = sandbox.Start(policy, command)
	}
	if errors.Is(err, sandbox.ErrOutOfDisk) {
		err = fmt.Errorf("%w of %d MiB, the disk_mb limit%s", err, policy.DiskMB, diskAdvice(policy))
	} else if errors.Is(err, sandbox.ErrDiskFull) {
		err = fmt.Errorf("%w; free some space%s", err, diskAdvice(policy))
	}
	if err != nil {
		closeAll(stdinW, stdoutR, stderrR)
		return nil, err
	}
	go func() {
		defer close(p.done)
		defer stderrR.Close()
		var draining sync.WaitGroup
		draining.Go(func() { p.stderr.run(stderrR) })
		p.Wait()
		// The pipe can outlive the tree, as in a message that the child sent and nobody reads.
		_ = stderrR.SetReadDeadline(time.Now().Add(lastWordsTime)) // a pipe takes deadlines
		draining.Wait()
	}()
	return p, nil
}

func diskAdvice(policy sandbox.Policy) string {
	if policy.Home == "" {
		return ""
	}
	return "; remove what it does not need from " + policy.Home
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// Done is closed when the whole tree is gone and its last words are read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err says how the process ended, with the last lines of its stderr. The text
// follows the process's name. Call it after Done.
func (p *Process) Err() error {
	switch exit := p.Wait(); {
	case exit.OutOfMemory:
		return p.Failure(fmt.Sprintf("was killed for using more than %d MiB of memory, its mcp_memory_mb limit", p.policy.MemoryMB))
	case exit.OutOfDisk:
		return p.Failure(fmt.Sprintf("was killed for keeping more than %d MiB of files, its disk_mb limit%s", p.policy.DiskMB, diskAdvice(p.policy)))
	case exit.DiskFull:
		return p.Failure("was " + exit.String() + "; free some space" + diskAdvice(p.policy))
	case exit.Code >= 0 && !exit.TooManyTasks:
		return p.Failure("ended with " + exit.String())
	default:
		return p.Failure("was " + exit.String())
	}
}

// Mask removes the process's secrets from text.
func (p *Process) Mask(text string) string { return p.stderr.log.Mask(text) }

// Failure returns an error of what happened and the last lines of stderr. Call it after Done.
func (p *Process) Failure(what string) error { return &failure{what, p.stderr.lastLines()} }

type failure struct{ what, stderr string }

func (f *failure) Error() string {
	if f.stderr == "" {
		return f.what
	}
	return f.what + ". The end of its stderr:\n" + f.stderr
}

// Summary returns an error's text on one line, without the stderr that a [Process.Failure] in it quotes.
func Summary(err error) string {
	text := err.Error()
	if f, ok := errors.AsType[*failure](err); ok {
		text = strings.Replace(text, f.Error(), f.what, 1)
	}
	return plain.Line(text)
}

// Stop ends a tree whose stdin has been closed: it waits a moment, then sends
// SIGTERM, then SIGKILL. It returns after Done.
func (p *Process) Stop() {
	select {
	case <-p.done:
	case <-time.After(exitGrace):
		p.Terminate()
	}
}

// Terminate is Stop without the first wait.
func (p *Process) Terminate() {
	p.Process.Stop(terminateGrace)
	<-p.done
}
