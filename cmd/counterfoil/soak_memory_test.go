package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// A memorySample has sizes in MB, by name.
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

// sampleMemory reads the server's metrics, and what Linux says of it.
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
	s.samples = append(s.samples, sample)
}

func (s *soak) takeProfile() {
	profile := s.serve.Get(s, "/v1/heap-profile")
	if profile.Status != http.StatusOK {
		s.Errorf("the heap profile got %d", profile.Status)
	}
	path := filepath.Join(s.profileDir, fmt.Sprintf("heap-%02d.pprof", len(s.profiles)))
	if err := os.WriteFile(path, []byte(profile.Body), 0o600); err != nil {
		s.Error(err)
	}
	s.profiles = append(s.profiles, path)
}

// bySixth returns a quantile of a figure in each sixth of some samples.
func bySixth(samples []memorySample, quantile float64, of func(memorySample) float64) (figures [6]float64) {
	for sixth := range figures {
		var within []float64
		for _, sample := range samples[sixth*len(samples)/6 : (sixth+1)*len(samples)/6] {
			within = append(within, of(sample))
		}
		slices.Sort(within)
		figures[sixth] = within[int(quantile*float64(len(within)-1))]
	}
	return figures
}

// reportMemory prints where memory went, and fails if a part of it has not levelled off.
func (s *soak) reportMemory() {
	if len(s.samples) < 6 || len(s.profiles) < 6 {
		s.Fatalf("only %d samples and %d profiles were taken", len(s.samples), len(s.profiles))
	}
	if last := s.samples[len(s.samples)-1]; last[liveMetric] == 0 || last[sqliteMetric] == 0 {
		s.Errorf("the server does not report %s and %s", liveMetric, sqliteMetric)
	}
	fmt.Printf("The median MB in each sixth of %v:\n", *soakTime)
	for _, part := range memoryParts {
		medians := bySixth(s.samples, 0.5, part.of)
		fmt.Printf("%6.1f  %s\n", medians, part.name)
		if *soakTime >= soakWarm && medians[5] > 1.1*medians[3]+part.slack {
			s.Errorf("%s grew from %.0f to %.0f MB in the last third", strings.TrimSpace(part.name), medians[3], medians[5])
		}
	}
	fmt.Printf("%6.1f  Resident, at its most\n", bySixth(s.samples, 1, memoryParts[0].of))
	s.reportKept()
}

// reportKept takes the least that each function had allocated and in use during a sixth.
// That leaves out work in progress, and so shows what the server keeps.
func (s *soak) reportKept() {
	var profiles []memorySample
	for _, path := range s.profiles {
		profiles = append(profiles, s.readProfile(path))
	}
	kept := map[string][6]float64{}
	for _, profile := range profiles {
		for function := range profile {
			kept[function] = bySixth(profiles, 0, func(m memorySample) float64 { return m[function] })
		}
	}
	var total [6]float64
	for _, sizes := range kept {
		for sixth, size := range sizes {
			total[sixth] += size
		}
	}
	fmt.Printf("\nThe MB of live heap that stayed throughout each sixth, and who allocated what grew most:\n%6.2f  In all\n", total)
	growth := func(function string) float64 { return kept[function][5] - kept[function][1] }
	functions := slices.SortedFunc(maps.Keys(kept), func(a, b string) int { return cmp.Compare(growth(b), growth(a)) })
	for _, function := range functions[:min(len(functions), 6)] {
		fmt.Printf("%6.2f  %.100s\n", kept[function], strings.TrimPrefix(function, "github.com/counterfoil-dev/counterfoil/"))
	}
	fmt.Printf("\nThat is %.0f bytes for each run since the second sixth. The heap profiles are in %s.\n",
		(total[5]-total[1])*1e6/(float64(s.runs.Load())*4/6), s.profileDir)
}

var profileRow = regexp.MustCompile(`(?m)^ *(\d+)B +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$`)

// readProfile returns the MB in use, by the function that allocated them.
func (s *soak) readProfile(path string) memorySample {
	top, err := exec.Command("go", "tool", "pprof", "-top", "-nodefraction=0", "-unit=B", "-symbolize=none", path).CombinedOutput()
	if err != nil {
		s.Fatalf("cannot read %s: %v\n%s", path, err, top)
	}
	sizes := memorySample{}
	for _, row := range profileRow.FindAllStringSubmatch(string(top), -1) {
		sizes[row[2]] += rt.Must(strconv.ParseFloat(row[1], 64)) / 1e6
	}
	return sizes
}
