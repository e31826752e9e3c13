package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An observation is the host's view of a process. What cannot be read is empty,
// and nothing empty passes attestation.
type observation struct {
	// proc is the host's /proc, and process the folder of the process in it.
	proc, process string
	status        map[string]string
	mounts        []mount
	cgroup        cgroup
}

func observe(proc string, pid int) observation {
	o := observation{proc: proc, process: filepath.Join(proc, strconv.Itoa(pid)), status: map[string]string{}}
	for line := range strings.Lines(readText(o.process, "status")) {
		name, value, _ := strings.Cut(line, ":")
		o.status[name] = strings.TrimSpace(value)
	}
	o.mounts = parseMounts(readText(o.process, "mountinfo"))
	o.cgroup = findCgroup(readText(o.process, "cgroup"), parseMounts(readText(proc, "self/mountinfo")))
	return o
}

func readText(folder, name string) string {
	if folder == "" {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(folder, name))
	return strings.TrimSpace(string(text))
}

// ownNamespace reports whether the process is in another namespace than we are.
func (o observation) ownNamespace(kind string) bool {
	theirs, errTheirs := os.Readlink(filepath.Join(o.process, "ns", kind))
	ours, errOurs := os.Readlink(filepath.Join(o.proc, "self/ns", kind))
	return errTheirs == nil && errOurs == nil && theirs != ours
}

func (o observation) interfaces() (names []string) {
	for line := range strings.Lines(readText(o.process, "net/dev")) {
		if name, _, ok := strings.Cut(line, ":"); ok {
			names = append(names, strings.TrimSpace(name))
		}
	}
	slices.Sort(names)
	return names
}

// mountAt returns the topmost mount at a path.
func (o observation) mountAt(point string) mount {
	for _, m := range slices.Backward(o.mounts) {
		if m.point == point {
			return m
		}
	}
	return mount{}
}

type mount struct {
	root, point, kind string
	// flags belong to the mount, and options to its file system.
	flags, options []string
}

func (m mount) has(flag string) bool { return slices.Contains(m.flags, flag) }

func parseMounts(mountinfo string) (mounts []mount) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		own := strings.Fields(before)
		shared := strings.Fields(after)
		if len(own) >= 6 && len(shared) >= 2 {
			mounts = append(mounts, mount{own[3], own[4], shared[0], strings.Split(own[5], ","), strings.Split(shared[len(shared)-1], ",")})
		}
	}
	return mounts
}

// A cgroup is the folder of each controller that holds a process. Under cgroup v2
// they are one folder, whose files have other names.
type cgroup struct{ memory, pids, cpu string }

func findCgroup(membership string, hostMounts []mount) cgroup {
	paths := map[string]string{} // by controller; "" is v2
	for line := range strings.Lines(membership) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				paths[controller] = fields[2]
			}
		}
	}
	folder := func(controller string) string {
		path, v1 := paths[controller]
		if !v1 {
			path = paths[""]
		}
		for _, m := range hostMounts {
			holds := v1 && m.kind == "cgroup" && slices.Contains(m.options, controller) || !v1 && m.kind == "cgroup2"
			if below, err := filepath.Rel(m.root, path); holds && err == nil && filepath.IsLocal(below) {
				return filepath.Join(m.point, below)
			}
		}
		return ""
	}
	return cgroup{folder("memory"), folder("pids"), folder("cpu")}
}

// number returns -1 for "max", and for anything else that is not a number.
func number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return -1
	}
	return n
}

func (c cgroup) memoryLimit() int64 {
	return number(readText(c.memory, "memory.max") + readText(c.memory, "memory.limit_in_bytes"))
}

func (c cgroup) swapless() bool {
	withSwap := number(readText(c.memory, "memory.memsw.limit_in_bytes"))
	return readText(c.memory, "memory.swap.max") == "0" || withSwap > 0 && withSwap == c.memoryLimit()
}

func (c cgroup) processLimit() int64 { return number(readText(c.pids, "pids.max")) }

// cpuLimit is in cores, and 0 if there is none.
func (c cgroup) cpuLimit() float64 {
	quota, period, v2 := strings.Cut(readText(c.cpu, "cpu.max"), " ")
	if !v2 {
		quota = readText(c.cpu, "cpu.cfs_quota_us")
		period = readText(c.cpu, "cpu.cfs_period_us")
	}
	if number(quota) <= 0 || number(period) <= 0 {
		return 0
	}
	return float64(number(quota)) / float64(number(period))
}

func (c cgroup) oomKilled() bool {
	for line := range strings.Lines(readText(c.memory, "memory.events") + readText(c.memory, "memory.oom_control")) {
		if count, ok := strings.CutPrefix(strings.TrimSpace(line), "oom_kill "); ok {
			return number(count) > 0
		}
	}
	return false
}
