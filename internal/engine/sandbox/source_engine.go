package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// An engine is a local store of images, read through its own command.
type engine struct{ prefix, command string }

var engines = []engine{{"docker-daemon:", "docker"}, {"podman:", "podman"}}

func (e engine) imageID(ctx context.Context, name string) (string, error) {
	id, err := output(exec.CommandContext(ctx, e.command, "image", "inspect", "--format", "{{.Id}}", "--", name))
	if err != nil {
		return "", fmt.Errorf("cannot find the image %q: %w", name, err)
	}
	id = "sha256:" + strings.TrimPrefix(id, "sha256:")
	if !digestForm.MatchString(id) {
		return "", fmt.Errorf("%s did not give the id of the image %q", e.command, name)
	}
	return id, nil
}

// open exports an image, so that it is checked and unpacked like any other.
func (e engine) open(ctx context.Context, name, temp string) (*source, error) {
	id, pinned, _ := strings.Cut(name, "@")
	var err error
	if !digestForm.MatchString(id) {
		pinned = ""
		if id, err = e.imageID(ctx, name); err != nil {
			return nil, err
		}
	}
	from := &source{ref: e.prefix + id, local: true}
	if from.scratch, err = os.MkdirTemp(temp, "counterfoil-image-"); err != nil {
		return nil, err
	}
	if err := e.export(ctx, from, id, pinned); err != nil {
		from.close()
		return nil, fmt.Errorf("cannot export %s: %w", from.ref, err)
	}
	return from, nil
}

// export saves an image in the source's scratch folder. Pinned is the digest that it must have, if any.
func (e engine) export(ctx context.Context, to *source, id, pinned string) error {
	archive := filepath.Join(to.scratch, "image.tar")
	if _, err := output(exec.CommandContext(ctx, e.command, "save", "--output", archive, id)); err != nil {
		return err
	}
	if err := to.readArchive(archive); err != nil {
		return err
	}
	if pinned != "" && pinned != to.top {
		return ErrImageChanged
	}
	return nil
}

// readArchive gives a saved image a manifest. Engines keep none that lasts, so
// this one lists what does: the digests of the configuration and the plain layers.
func (s *source) readArchive(path string) error {
	image, err := tarball.ImageFromPath(path, nil)
	if err != nil {
		return err
	}
	raw, err := image.RawConfigFile()
	if err != nil {
		return err
	}
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	m := manifest{Config: descriptor{Digest: digestOf(raw)}}
	for _, layer := range config.RootFS.DiffIDs {
		m.Layers = append(m.Layers, descriptor{Digest: layer.String()})
	}
	encoded, err := json.Marshal(m)
	s.top = digestOf(encoded)
	s.manifest = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(encoded)), nil }
	s.blob = func(digest string) (io.ReadCloser, error) {
		if digest == m.Config.Digest {
			return io.NopCloser(bytes.NewReader(raw)), nil
		}
		layer, err := image.LayerByDiffID(v1.Hash{Algorithm: "sha256", Hex: strings.TrimPrefix(digest, "sha256:")})
		if err != nil {
			return nil, err
		}
		return layer.Uncompressed()
	}
	return err
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// output runs a command of the host's. Its error carries the command's last complaint.
func output(command *exec.Cmd) (string, error) {
	printed, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s failed (%w): %s", filepath.Base(command.Path), err, lastLine(exit.Stderr))
	}
	return strings.TrimSpace(string(printed)), err
}

func lastLine(text []byte) []byte {
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}
