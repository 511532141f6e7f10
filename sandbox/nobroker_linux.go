package sandbox

import (
	"os"
	"slices"
	"strings"
)

// brokerProblem says why a child has no working broker, and what to do. It returns "" if the child has one.
func brokerProblem(hasListener bool) string {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	return wordBrokerProblem(hasListener, string(release), strings.TrimSpace(string(scope)))
}

func wordBrokerProblem(hasListener bool, kernelRelease, ptraceScope string) string {
	const problem = "Paddock cannot answer a child's system calls here, since "
	switch {
	case !hasListener && strings.Contains(strings.ToLower(kernelRelease), "microsoft"):
		return problem + "another program has taken the seccomp listener, as WSL2's mirrored networking does; " +
			"set networkingMode=nat under [wsl2] in .wslconfig, then run `wsl --shutdown`"
	case !hasListener:
		return problem + "it runs in a sandbox that has taken the seccomp listener; start Paddock outside that sandbox"
	case ptraceScope == "2" || ptraceScope == "3":
		return problem + "kernel.yama.ptrace_scope is " + ptraceScope + "; set it to 1 in /etc/sysctl.d, and restart the machine"
	}
	return ""
}

// mayNeedBroker reports whether a failure reads like one of those that a child has without a broker.
func mayNeedBroker(complaint string) bool {
	complaint = strings.ToLower(complaint)
	return slices.ContainsFunc([]string{
		"eacces", "eperm", "permission denied", "not permitted", "eai_again", "enotfound", "getaddrinfo", "resol", "lookup", "unknownhost",
		"connect", "socket", "network", "fetch failed",
	}, func(sign string) bool { return strings.Contains(complaint, sign) })
}
