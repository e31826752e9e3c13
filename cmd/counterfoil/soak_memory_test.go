package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A memorySample has the server's metrics, and what Linux says of it, in MB.
type memorySample map[string]float64

// goMemory is all that Go's runtime has taken and not given back.
func (m memorySample) goMemory() float64 {
	return m["go_memstats_sys_bytes"] - m["go_memstats_heap_released_bytes"]
}

const (
	residentMetric = "process_resident_memory_bytes"
	liveMetric     = "counterfoil_live_heap_bytes"
	sqliteMetric   = "counterfoil_sqlite_memory_bytes"
)

// memoryParts are the rows of the report. The five after the first add up to it.
var memoryParts = []struct {
	name string
	of   func(memorySample) float64
	// slack is how many MB it may gain, beyond a tenth, from the fourth sixth to the last.
	slack float64
}{
	{"Resident", func(m memorySample) float64 { return m[residentMetric] }, 8},
	{"  Go's live heap", func(m memorySample) float64 { return m[liveMetric] }, 4},
	{"  Go's other memory: garbage, stacks and the runtime", func(m memorySample) float64 { return m.goMemory() - m[liveMetric] }, 12},
	{"  SQLite's pages and statements", func(m memorySample) float64 { return m[sqliteMetric] }, 4},
	{"  The rest, such as what SQLite's allocator rounds up", func(m memorySample) float64 {
		return m[residentMetric] - m.goMemory() - m[sqliteMetric] - m["RssFile:"]
	}, 8},
	{"  Mapped files, such as the program (on Linux)", func(m memorySample) float64 { return m["RssFile:"] }, 4},
}

func (s *soak) sampleMemory() {
	sample := memorySample{}
	read := func(text string, bytesInUnit float64) {
		for line := range strings.Lines(text) {
			if fields := strings.Fields(line); len(fields) > 1 {
				value, _ := strconv.ParseFloat(fields[1], 64) // Only numbers are looked at.
				sample[fields[0]] = value * bytesInUnit / 1e6
			}
		}
	}
	read(s.serve.Get(s, "/metrics").Body, 1)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.serve.PID())) // Only Linux has it.
	read(string(status), 1024)
	profile := s.serve.Get(s, "/v1/heap-profile")
	if profile.Status != http.StatusOK {
		s.Errorf("the heap profile got %d", profile.Status)
	}
	if err := os.WriteFile(s.profilePath(len(s.samples)), []byte(profile.Body), 0o600); err != nil {
		s.Error(err)
	}
	s.samples = append(s.samples, sample)
}

func (s *soak) profilePath(sample int) string {
	return filepath.Join(s.profiles, fmt.Sprintf("heap-%03d.pprof", sample))
}

// medians returns, for each sixth of the soak, the sample in which a figure has its median.
func (s *soak) medians(of func(memorySample) float64) (samples [6]int) {
	for sixth := range samples {
		var within []int
		for i := sixth * len(s.samples) / 6; i < (sixth+1)*len(s.samples)/6; i++ {
			within = append(within, i)
		}
		slices.SortFunc(within, func(a, b int) int { return cmp.Compare(of(s.samples[a]), of(s.samples[b])) })
		samples[sixth] = within[len(within)/2]
	}
	return samples
}

// reportMemory prints where memory went, and fails if a part of it has not levelled off.
func (s *soak) reportMemory() {
	if len(s.samples) < 6 {
		s.Fatalf("only %d samples of memory were taken", len(s.samples))
	}
	if last := s.samples[len(s.samples)-1]; last[liveMetric] == 0 || last[sqliteMetric] == 0 {
		s.Errorf("the server does not report %s and %s", liveMetric, sqliteMetric)
	}
	fmt.Printf("Memory in MB over %v: the median of each sixth, and the most.\n", *soakTime)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, part := range memoryParts {
		var medians []float64
		fmt.Fprint(table, part.name)
		for _, sample := range s.medians(part.of) {
			medians = append(medians, part.of(s.samples[sample]))
			fmt.Fprintf(table, "\t%5.1f", part.of(s.samples[sample]))
		}
		most := part.of(s.samples[0])
		for _, sample := range s.samples {
			most = max(most, part.of(sample))
		}
		fmt.Fprintf(table, "\t%5.1f\n", most)
		if *soakTime >= soakWarm && medians[5] > 1.1*medians[3]+part.slack {
			s.Errorf("%s grew from %.0f to %.0f MB in the last third", strings.TrimSpace(part.name), medians[3], medians[5])
		}
	}
	table.Flush()
	s.reportGrowth()
}

// reportGrowth compares the profiles of two typical moments, so that no request in flight is taken for growth.
func (s *soak) reportGrowth() {
	typical := s.medians(func(m memorySample) float64 { return m[liveMetric] })
	growth, err := exec.Command("go", "tool", "pprof", "-top", "-nodecount=12", "-unit=MB", "-symbolize=none",
		"-diff_base", s.profilePath(typical[1]), s.profilePath(typical[5])).CombinedOutput()
	if err != nil {
		s.Errorf("cannot compare the heap profiles: %v\n%s", err, growth)
	}
	fmt.Printf("\nThe change in the live heap from the second sixth to the last, by who allocated it:\n%s\nThe profiles are in %s.\n", growth, s.profiles)
}
