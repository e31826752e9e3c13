package sandbox

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
)

var (
	maskedPaths = []string{
		"/proc/acpi", "/proc/asound", "/proc/cmdline", "/proc/interrupts", "/proc/kcore", "/proc/keys",
		"/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list", "/proc/timer_stats",
		"/sys/firmware", "/sys/devices/virtual/powercap",
	}
	readOnlyPaths = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
)

type runc struct{ path string }

func (r runc) command(w workspace, arguments ...string) []string {
	return append([]string{r.path, "--root", w.path("runc")}, arguments...)
}

func (r runc) remove(w workspace) []string { return r.command(w, "delete", "--force", w.name) }

func (r runc) launch(b bundle) (launch, error) {
	config, err := runtimeConfig(b)
	if err != nil {
		return launch{}, err
	}
	encoded, err := json.Marshal(config)
	if err != nil {
		return launch{}, err
	}
	log := b.path("runc.log")
	return launch{
		Create:  [][]string{r.command(b.workspace, "--log", log, "create", "--bundle", b.dir, "--pid-file", b.pidFile(), b.name)},
		PIDFile: b.pidFile(),
		Start:   r.command(b.workspace, "start", b.name),
		Log:     log,
	}, os.WriteFile(b.path("config.json"), encoded, 0o600)
}

func runtimeConfig(b bundle) (*specs.Spec, error) {
	inert := func(more ...string) []string { return append([]string{"nosuid", "nodev", "noexec"}, more...) }
	scratch := inert("mode=1777", fmt.Sprint("size=", tmpBytes))
	config := &specs.Spec{
		Version:  "1.0.2",
		Hostname: agentHostname,
		Root:     &specs.Root{Path: b.root(), Readonly: true},
		Process: &specs.Process{
			Args: b.arguments, Env: b.env, Cwd: b.workingDir,
			User:            specs.User{UID: agentUser, GID: agentUser},
			Capabilities:    &specs.LinuxCapabilities{},
			NoNewPrivileges: true,
			Rlimits:         []specs.POSIXRlimit{{Type: "RLIMIT_CORE"}}, // A core dump would hold content.
		},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc", Options: inert()},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "noexec", "mode=755", "size=64k"}},
			{Destination: "/dev/shm", Type: "tmpfs", Source: "tmpfs", Options: scratch},
			{Destination: "/tmp", Type: "tmpfs", Source: "tmpfs", Options: scratch},
			// Language runtimes size their heaps and thread pools from these two.
			{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: inert("ro")},
			{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: inert("ro")},
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.CgroupNamespace}, {Type: specs.IPCNamespace}, {Type: specs.MountNamespace},
				{Type: specs.NetworkNamespace}, {Type: specs.PIDNamespace}, {Type: specs.UTSNamespace},
			},
			MaskedPaths: maskedPaths, ReadonlyPaths: readOnlyPaths,
			Resources: &specs.LinuxResources{
				Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}},
				// Swap is the limit on memory and swap together.
				Memory: &specs.LinuxMemory{Limit: &b.limits.Memory, Swap: &b.limits.Memory},
				Pids:   &specs.LinuxPids{Limit: int64(b.limits.Processes)},
				CPU:    &specs.LinuxCPU{Quota: new(cpuQuota(b.limits)), Period: new(uint64(cpuPeriod))},
			},
		},
	}
	filter, err := seccomp.GetDefaultProfile(config)
	if err != nil {
		return nil, err
	}
	// The 32-bit calls can open any kind of socket, past the filter on its family.
	filter.Architectures = filter.Architectures[:min(1, len(filter.Architectures))]
	config.Linux.Seccomp = filter
	return config, nil
}

func cpuQuota(limits Limits) int64 { return int64(limits.CPU * cpuPeriod) }
