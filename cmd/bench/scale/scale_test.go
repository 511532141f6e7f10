package scale

import (
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

var (
	rounds = flag.Int("rounds", 7, "how many times to time each job, after once to warm up")
	only   = flag.String("only", "", "run only the paragraphs of jobs.txt that match this `regexp`")

	//go:embed jobs.txt
	table string
)

// noise is the difference that counts as none.
const noise = time.Millisecond

// allowed is how much slower a job may be in the larger world.
var allowed = map[string]float64{"1": 1.5, "n": 13}

// floors are the least that each kind of job can cost. Any other kind is a route.
var floors = map[string]string{"paddock": "paddock version", "mcp": "mcp ping {}", "host": "mcp ping {}", "": "GET /me"}

type job struct {
	grows, line, want string
	times             [2][]time.Duration // in each world
}

func paragraphs() (all [][]*job) {
	for text := range strings.SplitSeq(table, "\n\n") {
		if strings.HasPrefix(text, "#") {
			continue
		}
		subject := regexp.MustCompile(`\$p\b|\$\{p}`)
		all = append(all, parse(subject.ReplaceAllString(text, "one")))
		if subject.MatchString(text) {
			all = append(all, parse(strings.ReplaceAll("\n"+subject.ReplaceAllString(text, "wide"), "\n1 ", "\nn ")))
		}
	}
	return all
}

func parse(text string) (jobs []*job) {
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		j := &job{grows: line[:1]}
		j.line, j.want, _ = strings.Cut(line[2:], " => ")
		jobs = append(jobs, j)
	}
	return jobs
}

func (j *job) floor() string {
	kind, _, _ := strings.Cut(j.line, " ")
	if floor, listed := floors[kind]; listed {
		return floor
	}
	return floors[""]
}

// least is the time that other work on the machine has added least to.
func (j *job) least(world int) time.Duration { return slices.Min(j.times[world]) }

// measure has the worlds take turns, so that a noisy moment affects them alike.
func measure(worlds [2]*world, jobs []*job) {
	for round := range *rounds + 1 {
		for i, w := range worlds {
			w.serial++
			for _, j := range jobs {
				if took := w.do(j.line, j.want); round > 0 {
					j.times[i] = append(j.times[i], took)
				}
			}
		}
	}
}

func BenchmarkScale(b *testing.B) {
	programs, chosen := build(b, "paddock/cmd/paddock", "./plugin"), regexp.MustCompile(*only)
	worlds := [2]*world{newWorld(b, programs), newWorld(b, programs)}
	worlds[0].fill(1)
	worlds[1].fill(10)
	var timed []*job
	bases := map[string]*job{}
	for _, jobs := range paragraphs() {
		if !slices.ContainsFunc(jobs, func(j *job) bool { return chosen.MatchString(j.line) }) {
			continue
		}
		floor := jobs[len(jobs)-1].floor()
		bases[floor] = cmp.Or(bases[floor], &job{line: floor})
		measure(worlds, []*job{bases[floor]})
		measure(worlds, jobs)
		timed = append(timed, slices.DeleteFunc(jobs, func(j *job) bool { return j.grows == "-" })...)
	}
	report := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer report.Flush()
	fmt.Fprintln(report, "\nusual, ms\t× floor\tten times, ms\tgrowth\twork\t")
	for _, j := range timed {
		usual, large, floor := j.least(0), j.least(1), bases[j.floor()].least(0)
		growth := float64(large) / float64(usual)
		fmt.Fprintf(report, "%.3f\t%.1f\t%.3f\t%.1f\t%s\t  %.90s\n",
			usual.Seconds()*1000, float64(usual)/float64(floor), large.Seconds()*1000, growth, j.grows, j.line)
		if growth > allowed[j.grows] && large-usual > noise {
			b.Errorf("%.90s grows %.1f times, from %v", j.line, growth, usual)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
