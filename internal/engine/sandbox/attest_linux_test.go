package sandbox

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var confined = map[string]string{
	"uid": "65532", "gid": "65532", "capabilities": "none", "no_new_privs": "set", "seccomp": "filter",
	"namespaces": "cgroup,ipc,mnt,net,pid,uts", "interfaces": "lo", "root": "read-only", "tmp": "tmpfs,noexec,size=67108864",
	"proc": "masked", "memory": "134217728", "swap": "none", "processes": "48", "cpu": "1.5",
}

// attestTree attests process 7 of a written /proc on a host with cgroup v2 and swap,
// after one replacement in one of its files.
func attestTree(t *testing.T, name, old, replacement string) (observation, map[string]string, error) {
	proc, none := t.TempDir(), ":\t0000000000000000\n"
	files := map[string]string{
		"swaps":          "Filename Type\n/swap file\n",
		"self/mountinfo": "1 1 0:1 /outer " + proc + "/cgroups rw shared:9 - cgroup2 cgroup2 rw\n",
		"7/cgroup":       "0::/outer/c\n",
		"7/status": "Uid:\t65532\t65532\t65532\t65532\nGid:\t65532\t65532\t65532\t65532\nGroups:\t\nNoNewPrivs:\t1\nSeccomp:\t2\n" +
			"CapInh" + none + "CapPrm" + none + "CapEff" + none + "CapBnd" + none + "CapAmb" + none,
		"7/net/dev": "Inter-| Receive\n face |bytes\n    lo: 0 0\n",
		"7/mountinfo": "1 1 8:1 /x / ro - ext4 /dev/sda rw\n2 1 0:2 / /tmp rw,noexec - tmpfs tmpfs rw,size=65536k\n" +
			"3 1 0:3 /sys /proc/sys ro - proc proc rw\n4 1 0:4 /null /proc/kcore rw - tmpfs tmpfs rw\n",
		"7/root/proc/kcore":    "",
		"cgroups/c/memory.max": "134217728\n", "cgroups/c/memory.swap.max": "0\n", "cgroups/c/memory.events": "oom 0\noom_kill 0\n",
		"cgroups/c/pids.max": "48\n", "cgroups/c/cpu.max": "150000 100000\n",
	}
	files[name] = strings.Replace(files[name], old, replacement, 1)
	writeTree(t, proc, files)
	for _, process := range []string{"self", "7"} {
		must(0, os.MkdirAll(filepath.Join(proc, process, "ns"), 0o700))
		for _, kind := range namespaces {
			must(0, os.Symlink(process+kind, filepath.Join(proc, process, "ns", kind)))
		}
	}
	seen := observe(proc, 7)
	isolation, err := seen.attest(filepath.Join(proc, "7/root"), Limits{Memory: 128 << 20, Processes: 48, CPU: 1.5}, false)
	return seen, isolation, err
}

func TestAttestation(t *testing.T) {
	seen, isolation, err := attestTree(t, "swaps", "", "")
	if err != nil || !maps.Equal(isolation, confined) || seen.cgroup.oomKilled() {
		t.Errorf("got %v, %v", isolation, err)
	}
	if seen, _, _ := attestTree(t, "cgroups/c/memory.events", "kill 0", "kill 1"); !seen.cgroup.oomKilled() {
		t.Error("a kill for memory went unseen")
	}
	for _, test := range []struct{ fault, file, old, replacement string }{
		{"uid", "7/status", "\t65532\t65532\t", "\t65532\t0\t"},
		{"gid", "7/status", "Groups:\t", "Groups:\t0"},
		{"capabilities", "7/status", "CapAmb:\t00", "CapAmb:\t01"},
		{"no_new_privs", "7/status", "Privs:\t1", "Privs:\t0"},
		{"seccomp", "7/status", "Seccomp:\t2", "Seccomp:\t0"},
		{"interfaces", "7/net/dev", "    lo:", "eth0: 0\nlo:"},
		{"root", "7/mountinfo", "/ ro", "/ rw"},
		{"root", "7/mountinfo", "3 1", "9 1 8:1 /home /data rw - ext4 /dev/sda rw\n3 1"},
		{"tmp", "7/mountinfo", ",noexec", ""},
		{"tmp", "7/mountinfo", ",size=65536k", ""},
		{"proc", "7/mountinfo", "/proc/kcore", "/proc/other"},
		{"memory", "cgroups/c/memory.max", "134217728", "max"},
		{"memory", "cgroups/c/memory.max", "134217728", "134217729"},
		{"memory", "7/cgroup", "/outer/c", "/c"},
		{"swap", "cgroups/c/memory.swap.max", "0", "max"},
		{"processes", "cgroups/c/pids.max", "48", "max"},
		{"cpu", "cgroups/c/cpu.max", "150000", "max"},
		{"cpu", "cgroups/c/cpu.max", "150000", "200000"},
	} {
		if _, _, err := attestTree(t, test.file, test.old, test.replacement); !errors.Is(err, ErrUnconfined) || !strings.Contains(err.Error(), " "+test.fault+" must be") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestWhatCannotBeReadIsNotAttested(t *testing.T) {
	_, err := observe(t.TempDir(), 7).attest("/", DefaultLimits(), false)
	if err == nil {
		t.Fatal("an absent process passed")
	}
	for name := range confined {
		wantText(t, err.Error(), name+" must be")
	}
}
