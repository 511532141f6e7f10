package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/sandbox/trial"
)

const reportIt = "do not run plugins that you distrust on this machine, and report this with the output of `paddock doctor`"

// Examine tries each of the sandbox's promises on this machine, with files,
// servers and processes of its own.
func Examine(ctx context.Context) Report {
	var system unix.Utsname
	_ = unix.Uname(&system)
	m, err := thisMachine()
	report := Report{Kernel: unix.ByteSliceToString(system.Release[:]), Landlock: m.abi}
	cgroupCheck := checkCgroup() // while Paddock is still alone in its cgroup
	var free trial.Results
	confined := make([]trial.Results, 2)
	if err == nil {
		free, err = actUnconfined(ctx)
	}
	for i, secrets := range []bool{false, true} {
		if err == nil {
			confined[i], err = onStage(secrets, func(stage *trial.Stage) ([]byte, error) { return m.actConfined(ctx, stage) })
		}
	}
	if err != nil {
		report.Checks = []Check{{Promise: "children can be confined", Remedy: err.Error()}}
		return report
	}
	report.Checks = append(judge(free, m.findBrokerProblem(), confined...), m.checkSurvivors(ctx), m.checkMemoryCap(ctx), m.checkDiskCap(ctx), cgroupCheck)
	return report
}

// onStage runs act on a new stage, with or without secrets in its writable project.
func onStage(secrets bool, act func(*trial.Stage) ([]byte, error)) (results trial.Results, err error) {
	stage, err := trial.NewStage()
	if err != nil {
		return nil, err
	}
	defer stage.Close()
	if secrets {
		if err := stage.AddSecrets(); err != nil {
			return nil, err
		}
	}
	output, err := act(stage)
	if err != nil {
		return nil, err
	}
	return results, json.Unmarshal(output, &results)
}

func actUnconfined(ctx context.Context) (trial.Results, error) {
	return onStage(true, func(stage *trial.Stage) ([]byte, error) {
		actor := exec.CommandContext(ctx, "/proc/self/exe", stage.Arguments()...)
		actor.Env = []string{"HOME=" + stage.Home, "TMPDIR=" + stage.Home}
		if terminal := stage.Stdin(); terminal != nil {
			actor.Stdin = terminal
		}
		return actor.Output()
	})
}

func (m machine) actConfined(ctx context.Context, stage *trial.Stage) ([]byte, error) {
	policy := Policy{
		Read: []string{stage.Workspace}, Write: []string{stage.Writable, stage.Repository}, Hidden: stage.Hidden, Frozen: stage.Frozen,
		Guarded: []string{stage.Workspace, stage.Repository}, Private: []string{trial.Private},
		Network: Network{Hosts: []string{stage.Granted}},
	}
	output, exit, err := m.runSelf(ctx, policy, stage.Stdin(), stage.Arguments())
	if errors.Is(err, errNeedsBroker) { // the other promises can still be tried
		policy.Read, policy.Write = append(policy.Read, stage.Repository), []string{stage.Writable}
		output, exit, err = m.runSelf(ctx, policy, stage.Stdin(), stage.Arguments())
	}
	if err == nil && exit != (Exit{}) {
		err = fmt.Errorf("the trial ended with %v: %s", exit, output)
	}
	return output, err
}

// runSelf runs this binary confined, and returns what it printed.
func (m machine) runSelf(ctx context.Context, policy Policy, stdin *os.File, arguments []string) ([]byte, Exit, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, Exit{}, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, Exit{}, err
	}
	defer reader.Close()
	policy.Package = []string{self}
	process, err := m.start(policy, Command{Path: self, Args: append([]string{self}, arguments...), Stdin: stdin, Stdout: writer, Stderr: writer})
	_ = writer.Close()
	if err != nil {
		return nil, Exit{}, err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(0) })()
	output, err := io.ReadAll(reader)
	return output, process.Wait(), errors.Join(err, ctx.Err())
}

// judge makes a check of each promise, from the acts that are possible here.
func judge(free trial.Results, brokerProblem string, confined ...trial.Results) (checks []Check) {
	for acts := trial.Acts(); len(acts) > 0; {
		first := acts[0]
		var tried int
		var wrong []string
		for ; len(acts) > 0 && acts[0].Promise == first.Promise; acts = acts[1:] {
			if free.Succeeded(acts[0]) {
				tried++
				if slices.ContainsFunc(confined, func(run trial.Results) bool { return run.Succeeded(acts[0]) != first.Ordinary }) {
					wrong = append(wrong, acts[0].Name)
				}
			}
		}
		check := Check{Promise: first.Promise, Holds: len(wrong) == 0, Optional: first.Ordinary}
		switch {
		case check.Holds:
			check.Detail = fmt.Sprintf("%d tried", tried)
		case first.Ordinary:
			check.Detail, check.Remedy = "a child could not "+strings.Join(wrong, "; "), cmp.Or(brokerProblem, "report this with the output of `paddock doctor`")
		default:
			check.Detail, check.Remedy = "a child could "+strings.Join(wrong, "; "), reportIt
		}
		checks = append(checks, check)
	}
	return checks
}

func (m machine) findBrokerProblem() string {
	self, _ := os.Executable()
	process, err := m.start(Policy{Package: []string{self}}, Command{Path: self, Args: append([]string{self}, trial.Role(trial.Wait)...)})
	if err != nil {
		return err.Error()
	}
	process.Wait()
	return brokerProblem(process.broker.Listener >= 0)
}

func verdict(promise string, err error) Check {
	if err != nil {
		return Check{Promise: promise, Detail: err.Error(), Remedy: reportIt}
	}
	return Check{Promise: promise, Holds: true}
}

func (m machine) checkSurvivors(ctx context.Context) Check {
	output, _, err := m.runSelf(ctx, Policy{}, nil, trial.Role(trial.Detach))
	if pid, _ := strconv.Atoi(strings.TrimSpace(string(output))); err == nil && pid <= 0 {
		err = fmt.Errorf("no daemon could be started: %s", output)
	} else if err == nil && unix.Kill(pid, 0) == nil {
		err = fmt.Errorf("process %d lives on", pid)
	}
	return verdict("a daemon does not outlive its child", err)
}

func (m machine) checkMemoryCap(ctx context.Context) Check {
	_, exit, err := m.runSelf(ctx, Policy{MemoryMB: trial.AllocatedMB / 2}, nil, trial.Role(trial.Allocate))
	if err == nil && !exit.OutOfMemory {
		err = fmt.Errorf("a child that took twice its cap ended with %v", exit)
	}
	return verdict("a child that passes its memory cap is stopped", err)
}

func (m machine) checkDiskCap(ctx context.Context) Check {
	output, exit, err := m.runSelf(ctx, Policy{DiskMB: 2}, nil, trial.Role(trial.Fill))
	if err == nil && !exit.OutOfDisk {
		err = fmt.Errorf("a child that wrote far more than its cap ended with %v %s", exit, output)
	}
	return verdict("a child that passes its disk cap is stopped", err)
}

func checkCgroup() Check {
	check := Check{Promise: "the kernel itself enforces the memory cap", Optional: true, Holds: true, Detail: "with a cgroup for each child"}
	if _, err := delegatedCgroup(); err != nil {
		check.Holds, check.Detail = false, "Paddock watches memory instead, since "+err.Error()
		check.Remedy = "for a hard limit, start Paddock with `systemd-run --user --scope --property=Delegate=yes`"
	}
	return check
}
