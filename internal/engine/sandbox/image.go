package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

const (
	maxDocument   = 4 << 20
	maxIndexDepth = 4
	maxImageBytes = 16 << 30
)

var digestForm = lazy.Regexp(`^sha256:[0-9a-f]{64}$`)

// An Image is an OCI image, pinned.
type Image struct {
	// Ref says where to find it again, without a tag.
	Ref string
	// Digest is the "sha256:…" of its manifest.
	Digest string
}

// String returns a reference that Resolve turns into this Image or refuses.
func (i Image) String() string { return i.Ref + "@" + i.Digest }

// Resolve pins the image that ref names, for this host's processor. It executes
// nothing from the image. The layers of a local image are checked too; those in a
// registry are checked when Run fetches them. docs/operating/sandbox.md lists the forms of ref.
func Resolve(ctx context.Context, ref string) (Image, error) {
	from, err := locate(ctx, ref, "")
	if err != nil {
		return Image{}, err
	}
	defer from.close()
	found, err := readImage(ctx, from)
	if err != nil {
		return Image{}, err
	}
	if from.local {
		for _, layer := range found.layers {
			if err := readBlob(ctx, from.blob, layer.Digest, maxImageBytes, func(io.Reader) error { return nil }); err != nil {
				return Image{}, err
			}
		}
	}
	return Image{Ref: from.ref, Digest: found.digest}, nil
}

type descriptor struct {
	Digest      string            `json:"digest"`
	Platform    *platform         `json:"platform,omitzero"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type platform struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
}

func (p platform) runsHere() bool { return p.OS == "linux" && p.Architecture == runtime.GOARCH }

// A manifest describes one image, or with Manifests is an index of several.
type manifest struct {
	Config    descriptor   `json:"config"`
	Layers    []descriptor `json:"layers"`
	Manifests []descriptor `json:"manifests,omitempty"`
}

// A program is all that is taken from an image's configuration. Its user,
// volumes, ports and health check are ignored.
type program struct {
	Entrypoint, Cmd, Env []string
	WorkingDir           string
}

func (p program) arguments() []string { return slices.Concat(p.Entrypoint, p.Cmd) }

type contents struct {
	digest  string
	program program
	layers  []descriptor
}

// readImage follows indexes down to this host's manifest, and reads its configuration.
func readImage(ctx context.Context, from *source) (contents, error) {
	digest := from.top
	for range maxIndexDepth {
		var m manifest
		if err := readDocument(ctx, from.manifest, digest, &m); err != nil {
			return contents{}, err
		}
		if len(m.Manifests) == 0 {
			program, err := readProgram(ctx, from, m.Config.Digest)
			return contents{digest, program, m.Layers}, err
		}
		candidates := forThisHost(m.Manifests)
		if len(candidates) == 0 {
			return contents{}, errPlatform
		}
		digest = candidates[0].Digest
	}
	return contents{}, errors.New("the image's indexes are nested too deeply; name its manifest by digest")
}

var errPlatform = fmt.Errorf("the image is not for linux/%[1]s; build it with --platform linux/%[1]s", runtime.GOARCH)

func forThisHost(all []descriptor) []descriptor {
	return slices.DeleteFunc(slices.Clone(all), func(d descriptor) bool { return d.Platform != nil && !d.Platform.runsHere() })
}

func readProgram(ctx context.Context, from *source, digest string) (program, error) {
	var config struct {
		platform
		Config program `json:"config"`
	}
	if err := readDocument(ctx, from.blob, digest, &config); err != nil {
		return program{}, err
	}
	if !config.runsHere() {
		return program{}, errPlatform
	}
	if len(config.Config.arguments()) == 0 {
		return program{}, errors.New("the image names no program; give it an ENTRYPOINT or a CMD")
	}
	return config.Config, nil
}

func readDocument(ctx context.Context, open opener, digest string, into any) error {
	return readBlob(ctx, open, digest, maxDocument, func(r io.Reader) error {
		if json.UnmarshalRead(r, into) != nil {
			return fmt.Errorf("%s is not an OCI manifest or configuration; build the image again", digest)
		}
		return nil
	})
}

// readBlob streams a blob through use. What use made of it counts only if the
// result is nil. A wrong digest is reported before any error that it caused in use.
func readBlob(ctx context.Context, open opener, digest string, limit int64, use func(io.Reader) error) error {
	if !digestForm.MatchString(digest) {
		return errors.New(`the image has a digest that is not "sha256:" and 64 hexadecimal digits`)
	}
	blob, err := open(digest)
	if err != nil {
		return fmt.Errorf("cannot read %s of the image: %w", digest, err)
	}
	defer blob.Close()
	hash := sha256.New()
	bounded := &io.LimitedReader{R: contextReader{ctx, blob}, N: limit + 1}
	useErr := use(io.TeeReader(bounded, hash))
	_, err = io.Copy(hash, bounded)
	switch {
	case bounded.N == 0:
		return fmt.Errorf("%s of the image is larger than %d MiB", digest, limit>>20)
	case err != nil:
		return fmt.Errorf("cannot read %s of the image: %w", digest, err)
	case fmt.Sprintf("sha256:%x", hash.Sum(nil)) != digest:
		return fmt.Errorf("%w: the content of %s has changed; restore the image, or make a new plan", ErrImageChanged, digest)
	}
	return useErr
}

type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
