//go:build linux

// Launch measures what the sandbox costs, each figure beside the same work done
// without it in the same run. Name experiments to run only those:
//
//	go run ./cmd/bench/launch [launch] [server] [search] [files] [jobs] [signals] [download] [idle] [memory]
//
// They need the programs of `just tools` on PATH. Run "jobs" where no route leads out.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	_ "paddock/cmd/paddock/cli" // the keeper is this binary, which must be as heavy as Paddock
	"paddock/sandbox"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == allocateRole {
		allocate()
		return
	}
	failed := false
	for _, experiment := range []struct {
		name string
		run  func() (string, error)
	}{{"launch", launch}, {"server", server}, {"search", search}, {"files", files}, {"jobs", jobs}, {"signals", interruptions}, {"download", download}, {"idle", idle}, {"memory", memory}} {
		if len(os.Args) > 1 && !slices.Contains(os.Args[1:], experiment.name) {
			continue
		}
		result, err := experiment.run()
		if err != nil {
			result, failed = "failed: "+err.Error(), true
		}
		fmt.Printf("%-9s %s\n", experiment.name, result)
	}
	if failed {
		os.Exit(1)
	}
}

// job is a command, confined unless its policy is nil.
type job struct {
	policy *sandbox.Policy
	args   []string
	dir    string // a server's workspace, in which it may ask for more
	floor  floor  // what it gets in place of the sandbox
}

func (j job) under(policy *sandbox.Policy) job {
	j.policy = policy
	return j
}

// running is a job with pipes to it.
type running struct {
	stdin, stdout *os.File
	wait          func() error
}

func (j job) start() (*running, error) {
	path, err := exec.LookPath(j.args[0])
	if err != nil {
		return nil, err
	}
	stdin, toChild, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	fromChild, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	r, env := &running{stdin: toChild, stdout: fromChild}, []string{"PATH=/usr/bin:/bin"}
	if j.policy == nil || j.floor != noFloor {
		home := ""
		if j.dir != "" { // a new one each time, as in the sandbox
			if home, err = os.MkdirTemp("/var/tmp", "home"); err != nil {
				return nil, err
			}
			env = append(env, "TMPDIR="+home, "HOME="+home)
		}
		command := &exec.Cmd{Path: path, Args: j.args, Dir: j.dir, Env: env, Stdin: stdin, Stdout: stdout}
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // like a confined one: Linux shares the processor out by session
		r.wait = func() error { return errors.Join(command.Wait(), os.RemoveAll(home)) }
		if j.floor != noFloor {
			return r, startOnFloor(command, j.policy.Read, j.floor)
		}
		return r, command.Start()
	}
	command := sandbox.Command{Path: path, Args: j.args, Dir: j.dir, Env: env, Stdin: stdin, Stdout: stdout}
	if j.dir != "" {
		command.Ask = func(context.Context, sandbox.Refusal) bool { return false }
	}
	process, err := sandbox.Start(*j.policy, command)
	r.wait = func() error {
		if exit := process.Wait(); exit != (sandbox.Exit{}) {
			return fmt.Errorf("%s: %v", path, exit)
		}
		return nil
	}
	return r, err
}

// finish closes the job's input, and returns its output once it has ended.
func (r *running) finish() ([]byte, error) {
	_ = r.stdin.Close()
	defer r.stdout.Close()
	output, _ := io.ReadAll(r.stdout)
	return output, r.wait()
}

func (j job) timeToExit() (time.Duration, error) {
	began := time.Now()
	r, err := j.start()
	if err == nil {
		_, err = r.finish()
	}
	return time.Since(began), err
}

// medians times the jobs in turn, so that a change in load falls on all alike.
func medians(rounds int, measure func(job) (time.Duration, error), jobs ...job) ([]float64, error) {
	samples := make([][]time.Duration, len(jobs))
	for round := range rounds {
		for turn := range jobs {
			i := (round + turn) % len(jobs)
			took, err := measure(jobs[i])
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], took)
			time.Sleep(2 * time.Millisecond) // for the kernel to finish tearing it down
		}
	}
	milliseconds := make([]float64, len(jobs))
	for i, times := range samples {
		slices.Sort(times)
		milliseconds[i] = times[rounds/2].Seconds() * 1000
	}
	return milliseconds, nil
}

// versusBare compares a command with itself unconfined, and on the floor.
func versusBare(rounds int, measure func(job) (time.Duration, error), confined job) (string, error) {
	ms, err := medians(rounds, measure, job{args: confined.args}, confined, job{policy: confined.policy, args: confined.args, floor: allowingFloor})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%.2f × bare (%.0f ms against %.0f); the floor is %.2f ×", ms[1]/ms[0], ms[1], ms[0], ms[2]/ms[0]), nil
}

// usual is a policy of the size that a plugin's child gets.
func usual(read ...string) *sandbox.Policy {
	policy := &sandbox.Policy{Read: read, MemoryMB: 1024, DiskMB: 16384}
	for i := range 140 {
		policy.Hidden = append(policy.Hidden, fmt.Sprint("/home/.secret", i))
	}
	return policy
}

func realPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
