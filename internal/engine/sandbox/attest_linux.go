package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

var (
	namespaces = []string{"cgroup", "ipc", "mnt", "net", "pid", "uts"}
	// With a tunnel module loaded, the kernel puts its device in every network
	// namespace. It is down, and only a capability could bring it up.
	idleTunnels = []string{"erspan0", "gre0", "gretap0", "ip6_vti0", "ip6gre0", "ip6tnl0", "ip_vti0", "sit0", "tunl0"}
	// virtualKinds are the file systems on which a write reaches no disk.
	virtualKinds = []string{"tmpfs", "proc", "devpts", "devtmpfs", "mqueue"}
)

// An attestation collects what was seen, and which of it falls short.
type attestation struct {
	seen   map[string]string
	faults []string
}

func (a *attestation) require(name, value string, holds bool, want string) {
	a.seen[name] = value
	if !holds {
		a.faults = append(a.faults, fmt.Sprintf("%s must be %s", name, want))
	}
}

// attest returns what confines the process, or an ErrUnconfined that names all that does not.
func (o observation) attest(root string, limits Limits, lateSeccomp bool) (map[string]string, error) {
	a := &attestation{seen: map[string]string{}}
	o.attestPrivileges(a, lateSeccomp)
	o.attestNamespaces(a)
	o.attestMounts(a, root)
	o.attestLimits(a, limits)
	if len(a.faults) > 0 {
		return nil, fmt.Errorf("%w, so it was not started: %s; use a Linux host that gives this user namespaces and the memory, pids and cpu cgroup controllers",
			ErrUnconfined, strings.Join(a.faults, ", "))
	}
	return a.seen, nil
}

func (o observation) attestPrivileges(a *attestation, lateSeccomp bool) {
	// Each line has the real, effective, saved and file system id.
	users := slices.Compact(strings.Fields(o.status["Uid"]))
	a.require("uid", strings.Join(users, ","), len(users) == 1 && users[0] != "0", "other than root")
	groups := slices.Compact(strings.Fields(o.status["Gid"] + " " + o.status["Groups"]))
	a.require("gid", strings.Join(groups, ","), len(groups) > 0 && !slices.Contains(groups, "0"), "other than root")

	capable := slices.ContainsFunc([]string{"CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"}, func(set string) bool {
		return o.status[set] != "0000000000000000"
	})
	a.require("capabilities", "none", !capable, "none")
	a.require("no_new_privs", "set", o.status["NoNewPrivs"] == "1", "set")
	if filtered := o.status["Seccomp"] == "2"; filtered || !lateSeccomp {
		a.require("seccomp", "filter", filtered, "a filter")
	} else {
		a.seen["seccomp"] = "not-observed"
	}
}

func (o observation) attestNamespaces(a *attestation) {
	own := slices.DeleteFunc(slices.Clone(namespaces), func(kind string) bool { return !o.ownNamespace(kind) })
	a.require("namespaces", strings.Join(own, ","), len(own) == len(namespaces), "its own for "+strings.Join(namespaces, " "))
	interfaces := o.interfaces()
	live := slices.DeleteFunc(slices.Clone(interfaces), func(name string) bool { return slices.Contains(idleTunnels, name) })
	a.require("interfaces", strings.Join(interfaces, ","), slices.Equal(live, []string{"lo"}), "loopback alone")
}

func (o observation) attestMounts(a *attestation, root string) {
	writable := slices.ContainsFunc(o.mounts, func(m mount) bool { return !m.has("ro") && !slices.Contains(virtualKinds, m.kind) })
	isImage := sameFile(filepath.Join(o.process, "root"), root)
	a.require("root", "read-only", isImage && o.mountAt("/").has("ro") && !writable, "the unpacked image with no writable disk")

	tmp := o.mountAt("/tmp")
	small := slices.Contains(tmp.options, fmt.Sprintf("size=%dk", tmpBytes>>10))
	a.require("tmp", fmt.Sprint("tmpfs,noexec,size=", tmpBytes), tmp.kind == "tmpfs" && tmp.has("noexec") && small, "a small noexec tmpfs")

	exposed := slices.ContainsFunc(maskedPaths, func(path string) bool {
		_, err := os.Lstat(filepath.Join(o.process, "root", path))
		return !os.IsNotExist(err) && o.mountAt(path).kind == ""
	})
	a.require("proc", "masked", !exposed && o.mountAt("/proc/sys").has("ro"), "masked")
}

func (o observation) attestLimits(a *attestation, limits Limits) {
	memory := o.cgroup.memoryLimit()
	processes := o.cgroup.processLimit()
	cpu := o.cgroup.cpuLimit()
	a.require("memory", fmt.Sprint(memory), memory > 0 && memory <= limits.Memory, "limited")
	// A kernel that cannot count swap is fine on a host that has none: /proc/swaps is then just its heading.
	swaps := readText(o.proc, "swaps")
	a.require("swap", "none", o.cgroup.swapless() || swaps != "" && !strings.Contains(swaps, "\n"), "off")
	a.require("processes", fmt.Sprint(processes), processes > 0 && processes <= int64(limits.Processes), "limited")
	a.require("cpu", strconv.FormatFloat(cpu, 'f', -1, 64), cpu > 0 && cpu <= limits.CPU+1.0/cpuPeriod, "limited")
}
