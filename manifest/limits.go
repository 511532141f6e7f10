package manifest

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Limits bound what a plugin uses. Zero stands for the default.
type Limits struct {
	MemoryMB     int `json:"mcp_memory_mb,omitempty"`
	DiskMB       int `json:"disk_mb,omitempty"`
	AgentStarts  int `json:"agent_starts,omitempty"`
	StartSeconds int `json:"start_seconds,omitempty"`
	RunSeconds   int `json:"run_seconds,omitempty"`

	WasmModuleMB  int `json:"wasm_module_mb,omitempty"`
	WasmMemoryMB  int `json:"wasm_memory_mb,omitempty"`
	WasmRunMS     int `json:"wasm_run_ms,omitempty"`
	WasmHostCalls int `json:"wasm_host_calls,omitempty"`
}

type limit struct {
	key            string
	value          *int
	usual, highest int
	sentence       string
}

func (l *Limits) all() []limit {
	return []limit{
		{"mcp_memory_mb", &l.MemoryMB, 1024, 1 << 20, "can use %d MiB of memory for each child, where %d is usual"},
		{"disk_mb", &l.DiskMB, 16384, 1 << 24, "can keep %d MiB of files for each child, where %d is usual"},
		{"agent_starts", &l.AgentStarts, 3, 1000, "can start %d agents in ten minutes, where %d is usual"},
		{"start_seconds", &l.StartSeconds, 30, 86400, "can take %d seconds to start, where %d is usual"},
		{"run_seconds", &l.RunSeconds, 120, 86400, "can take %d seconds for a run tool's call, where %d is usual"},
		{"wasm_module_mb", &l.WasmModuleMB, 8, 256, "can have a module of %d MiB, where %d is usual"},
		{"wasm_memory_mb", &l.WasmMemoryMB, 64, 2048, "can use %d MiB of memory for each run of its module, where %d is usual"},
		{"wasm_run_ms", &l.WasmRunMS, 250, 3_600_000, "can take %d ms for each run of its module, where %d is usual"},
		{"wasm_host_calls", &l.WasmHostCalls, 32, 100_000, "can make %d host calls in each run of its module, where %d is usual"},
	}
}

// LimitKeys returns the keys that [Limits.Set] takes.
func LimitKeys() []string {
	var keys []string
	for _, limit := range new(Limits).all() {
		keys = append(keys, limit.key)
	}
	return keys
}

// WithDefaults returns l with each zero replaced by its default.
func (l Limits) WithDefaults() Limits {
	for _, limit := range l.all() {
		*limit.value = cmp.Or(*limit.value, limit.usual)
	}
	return l
}

// Over returns l with each zero replaced by the limit in base.
func (l Limits) Over(base Limits) Limits {
	bases := base.all()
	for i, limit := range l.all() {
		*limit.value = cmp.Or(*limit.value, *bases[i].value)
	}
	return l
}

// Under returns l with each limit no higher than that in ceilings, where zero is no ceiling.
func (l Limits) Under(ceilings Limits) Limits {
	highest := ceilings.Over(l)
	for i, limit := range l.all() {
		*limit.value = min(*limit.value, *highest.all()[i].value)
	}
	return l
}

// Raised returns a sentence for each limit above its default, to follow the plugin's name at approval.
func (l Limits) Raised() []string {
	var sentences []string
	for _, limit := range l.all() {
		if *limit.value > limit.usual {
			sentences = append(sentences, fmt.Sprintf(limit.sentence, *limit.value, limit.usual))
		}
	}
	return sentences
}

// Get returns the limit with this key.
func (l Limits) Get(key string) (int, bool) {
	for _, limit := range l.all() {
		if limit.key == key {
			return *limit.value, true
		}
	}
	return 0, false
}

// Set changes the limit with this key.
func (l *Limits) Set(key, value string) error {
	for _, limit := range l.all() {
		if limit.key != key {
			continue
		}
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || n < 1 || n > limit.highest {
			return fmt.Errorf("%s cannot be %q; give a whole number from 1 to %d", key, value, limit.highest)
		}
		*limit.value = n
		return nil
	}
	return fmt.Errorf("there is no limit %q; use one of %s", key, strings.Join(LimitKeys(), ", "))
}

// Unset returns the limit with this key to zero.
func (l *Limits) Unset(key string) {
	for _, limit := range l.all() {
		if limit.key == key {
			*limit.value = 0
		}
	}
}
