package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

const (
	agentUser     = 65532
	agentHostname = "replay"
	tmpBytes      = 64 << 20
)

// mountPoints become plain empty folders, so that no link in the image redirects a mount.
var mountPoints = []string{"proc", "sys", "dev", "tmp"}

// A bundle is a container that is ready for a runtime to create.
type bundle struct {
	workspace
	arguments, env []string
	workingDir     string
	limits         Limits
}

// prepare unpacks the image into the workspace, with the inputs beside its files.
func prepare(ctx context.Context, spec Spec, space workspace) (bundle, error) {
	from, err := locate(ctx, spec.Image.String(), space.dir)
	if err != nil {
		return bundle{}, err
	}
	defer from.close()
	image, err := readImage(ctx, from)
	if err != nil {
		return bundle{}, err
	}
	if image.digest != spec.Image.Digest {
		return bundle{}, fmt.Errorf("%w: %s is not the digest of a manifest; make a new plan", ErrImageChanged, spec.Image.Digest)
	}
	root, err := newRootFS(space.root())
	if err != nil {
		return bundle{}, err
	}
	for i, layer := range image.layers {
		err := readBlob(ctx, from.blob, layer.Digest, maxImageBytes, func(blob io.Reader) error { return root.addLayer(ctx, blob) })
		if err != nil {
			return bundle{}, fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	if err := root.furnish(ctx, spec); err != nil {
		return bundle{}, err
	}
	workingDir, err := root.workingDir(image.program.WorkingDir)
	return bundle{space, image.program.arguments(), environment(image.program.Env, spec.Env), workingDir, spec.Limits}, err
}

func (r *rootFS) furnish(ctx context.Context, spec Spec) error {
	for _, name := range append([]string{"inputs"}, mountPoints...) {
		path := filepath.Join(r.dir, name)
		if err := errors.Join(os.RemoveAll(path), makeFolders(path)); err != nil {
			return err
		}
	}
	// runc gives a tmpfs the mode of the folder that it covers.
	if err := os.Chmod(filepath.Join(r.dir, "tmp"), fs.ModeSticky|0o777); err != nil {
		return err
	}
	hosts, err := r.place("etc/hosts")
	if err != nil {
		return err
	}
	if err := vacate(hosts); err != nil {
		return err
	}
	if err := writeFile(hosts, 0, strings.NewReader(hostsFile(spec.Endpoints))); err != nil || spec.Inputs == "" {
		return err
	}
	return r.copyInputs(ctx, spec.Inputs)
}

// hostsFile points each target's name at the relays, so that an agent can keep its
// URLs and check certificates as usual.
func hostsFile(endpoints []Endpoint) string {
	text := "127.0.0.1 localhost " + agentHostname + "\n"
	for _, endpoint := range endpoints {
		if host, _, _ := net.SplitHostPort(endpoint.Target); net.ParseIP(host) == nil {
			text += "127.0.0.1 " + host + "\n"
		}
	}
	return text
}

// copyInputs copies where it could mount: a socket in a mounted folder would be a
// way out, and private files would be closed to the agent's user.
func (r *rootFS) copyInputs(ctx context.Context, folder string) error {
	inputs, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer inputs.Close()
	root, err := os.Stat(r.dir)
	if err != nil {
		return err
	}
	return fs.WalkDir(inputs.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if err := r.charge(info.Size()); err != nil {
			return err
		}
		path := filepath.Join(r.dir, "inputs", name)
		switch {
		case os.SameFile(info, root):
			return fmt.Errorf("the inputs %s hold the sandbox's own state; give them a folder of their own", folder)
		case info.IsDir():
			return makeFolders(path)
		case !info.Mode().IsRegular():
			return fmt.Errorf("the input %q is not a regular file or a folder; replace it with a copy", name)
		}
		file, err := inputs.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		return writeFile(path, 0, contextReader{ctx, file})
	})
}

// workingDir makes the image's working folder, and returns it free of links. One
// that led through /proc could be a folder of the host's that the runtime has open.
func (r *rootFS) workingDir(named string) (string, error) {
	path, err := securejoin.SecureJoin(r.dir, named)
	if err != nil {
		return "", err
	}
	inside := filepath.Join("/", strings.TrimPrefix(path, r.dir))
	if top, _, _ := strings.Cut(inside[1:], "/"); top != "tmp" && slices.Contains(mountPoints, top) {
		return "", fmt.Errorf("the image's working folder is under /%s; give it another WORKDIR", top)
	}
	return inside, makeFolders(path)
}

// environment returns the agent's variables. None comes from the host.
func environment(image, given []string) []string {
	defaults := []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/tmp",
		"OTEL_METRICS_EXPORTER=none", "OTEL_LOGS_EXPORTER=none",
	}
	fixed := []string{
		"INPUTS=/inputs", "OTEL_TRACES_SAMPLER=always_on",
		fmt.Sprintf("OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:%d", httpPort),
	}
	byName := map[string]string{}
	for _, entry := range slices.Concat(defaults, image, given, fixed) {
		// Podman fills in a bare name from the host.
		if name, _, ok := strings.Cut(entry, "="); ok && name != "" {
			byName[name] = entry
		}
	}
	delete(byName, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	return slices.Sorted(maps.Values(byName))
}
