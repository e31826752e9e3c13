package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// podman runs the root that we unpacked, so its own store of images plays no part.
type podman struct {
	path string
	// runc is used if present: unlike crun, it loads the seccomp filter in time for us to see it.
	runc string
}

func (p podman) command(arguments ...string) []string {
	if p.runc == "" {
		return append([]string{p.path}, arguments...)
	}
	return append([]string{p.path, "--runtime", p.runc}, arguments...)
}

func (p podman) remove(w workspace) []string {
	return p.command("rm", "--force", "--ignore", "--time=0", w.name)
}

func (p podman) launch(b bundle) (launch, error) {
	// The variables go in a file, because every user can read a command line.
	env := strings.Join(b.env, "\n")
	if strings.Count(env, "\n") >= len(b.env) {
		return launch{}, errors.New("a variable in the image spans lines, which Podman cannot take; remove it, or use runc")
	}
	create := slices.Concat([]string{
		"create", "--name=" + b.name, "--pidfile=" + b.pidFile(), "--hostname=" + agentHostname,
		"--network=none", "--no-hosts", "--ipc=private", "--pid=private", "--uts=private", "--cgroupns=private",
		"--read-only", "--read-only-tmpfs=false", fmt.Sprint("--tmpfs=/tmp:rw,noexec,nosuid,nodev,mode=1777,size=", tmpBytes),
		fmt.Sprintf("--user=%d:%[1]d", agentUser), "--cap-drop=all", "--security-opt=no-new-privileges",
		"--security-opt=mask=" + strings.Join(maskedPaths, ":"),
		// Podman's own values for the last two are more than some hosts allow.
		"--ulimit=core=0:0", "--ulimit=nofile=4096:4096", fmt.Sprintf("--ulimit=nproc=%d:%[1]d", max(4096, b.limits.Processes)),
		fmt.Sprint("--memory=", b.limits.Memory), fmt.Sprint("--memory-swap=", b.limits.Memory),
		fmt.Sprint("--pids-limit=", b.limits.Processes), fmt.Sprint("--cpu-period=", cpuPeriod), fmt.Sprint("--cpu-quota=", cpuQuota(b.limits)),
		"--env-host=false", "--http-proxy=false", "--unsetenv-all", "--env-file=" + b.path("env"),
		"--log-driver=none", "--systemd=false", "--sdnotify=ignore", "--workdir=" + b.workingDir, "--rootfs", b.root(),
	}, b.arguments)
	return launch{
		Create:      [][]string{p.command(create...), p.command("init", b.name)},
		PIDFile:     b.pidFile(),
		Start:       p.command("start", "--attach", b.name),
		Attached:    true,
		OOMKilled:   p.command("container", "inspect", "--format={{.State.OOMKilled}}", b.name),
		LateSeccomp: p.runc == "",
	}, os.WriteFile(b.path("env"), []byte(env+"\n"), 0o600)
}
