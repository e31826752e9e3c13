package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// An opener returns what claims to have a digest. Only readBlob calls one.
type opener func(digest string) (io.ReadCloser, error)

// A source is a place that holds an image.
type source struct {
	ref string
	// top is the digest of the manifest or index that the reference names.
	top            string
	manifest, blob opener
	local          bool
	// scratch is a folder that close removes.
	scratch string
}

func (s *source) close() {
	if s.scratch != "" {
		_ = os.RemoveAll(s.scratch)
	}
}

// locate finds the source of ref by its form alone, so that a mistyped name is
// never sent to a registry that the user did not name. Scratch files go under temp.
func locate(ctx context.Context, ref, temp string) (*source, error) {
	if rest, ok := strings.CutPrefix(ref, "oci:"); ok {
		return openLayout(rest)
	}
	for _, engine := range engines {
		if rest, ok := strings.CutPrefix(ref, engine.prefix); ok {
			return engine.open(ctx, rest, temp)
		}
	}
	folder, _ := splitLayout(ref)
	host, _, hasPath := strings.Cut(ref, "/")
	switch {
	case ref == "":
		return nil, errors.New("no image is named; give an OCI layout folder or an image reference")
	case isLayout(folder), filepath.IsAbs(ref), strings.HasPrefix(ref, "."):
		return openLayout(ref)
	case hasPath && strings.ContainsAny(host, ".:"):
		return openRegistry(ctx, ref)
	}
	for _, engine := range engines {
		if _, err := engine.imageID(ctx, ref); err == nil {
			return engine.open(ctx, ref, temp)
		}
	}
	return nil, fmt.Errorf("%q is neither an OCI layout folder nor an image in a local Docker or Podman; for a registry, start with its host, as in docker.io/team/agent:1", ref)
}

func isLayout(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "oci-layout"))
	return err == nil
}

// splitLayout cuts "DIR:TAG" or "DIR@DIGEST" before the separator. Folders and
// tags can both hold colons, so it looks for the longest folder that is a layout.
func splitLayout(ref string) (folder, selector string) {
	for end := len(ref); end > 0; end = strings.LastIndexAny(ref[:end], ":@") {
		if isLayout(ref[:end]) {
			return ref[:end], ref[end:]
		}
	}
	return ref, ""
}

func openLayout(ref string) (*source, error) {
	folder, selector := splitLayout(ref)
	if !isLayout(folder) {
		return nil, fmt.Errorf("%s is not an OCI layout folder; make one with: docker buildx build --output type=oci,tar=false,dest=FOLDER", folder)
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	open := func(digest string) (io.ReadCloser, error) {
		file, err := openRegular(filepath.Join(folder, "blobs", "sha256", strings.TrimPrefix(digest, "sha256:")))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: %s has no such blob; restore the image, or make a new plan", ErrImageChanged, folder)
		}
		return file, err
	}
	top, pinned := strings.CutPrefix(selector, "@")
	if !pinned {
		if top, err = findTag(folder, strings.TrimPrefix(selector, ":")); err != nil {
			return nil, err
		}
	}
	return &source{ref: "oci:" + folder, top: top, manifest: open, blob: open, local: true}, nil
}

// openRegular refuses a pipe or a device, which could block for ever.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.Open(path)
}

// findTag returns the digest of the layout's image with a tag, or of its only image.
func findTag(folder, tag string) (string, error) {
	file, err := openRegular(filepath.Join(folder, "index.json"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	var index manifest
	if json.UnmarshalRead(io.LimitReader(file, maxDocument), &index) != nil {
		return "", fmt.Errorf("%s is not an OCI index; export the image again", file.Name())
	}
	candidates := forThisHost(index.Manifests)
	if len(candidates) == 0 && len(index.Manifests) > 0 {
		return "", errPlatform
	}
	var digests []string
	for _, candidate := range candidates {
		named := candidate.Annotations["org.opencontainers.image.ref.name"]
		if (tag == "" || named == tag || strings.HasSuffix(named, ":"+tag)) && !slices.Contains(digests, candidate.Digest) {
			digests = append(digests, candidate.Digest)
		}
	}
	switch {
	case len(digests) == 1:
		return digests[0], nil
	case len(digests) == 0 && tag != "":
		return "", fmt.Errorf("%s has no image tagged %q; its index.json lists the tags", folder, tag)
	}
	return "", fmt.Errorf("%s holds %d images; name one as oci:FOLDER:TAG or oci:FOLDER@DIGEST", folder, len(digests))
}

func openRegistry(ctx context.Context, ref string) (*source, error) {
	reference, err := name.ParseReference(ref)
	if err != nil {
		return nil, errors.New("the image reference is not HOST/NAME:TAG or HOST/NAME@DIGEST")
	}
	repository := reference.Context()
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, err
	}
	top, err := puller.Get(ctx, reference)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %s; check its name, and log in with docker login: %w", reference, err)
	}
	return &source{
		ref: repository.Name(),
		top: top.Digest.String(),
		manifest: func(digest string) (io.ReadCloser, error) {
			found, err := top, error(nil)
			if digest != top.Digest.String() {
				if found, err = puller.Get(ctx, repository.Digest(digest)); err != nil {
					return nil, err
				}
			}
			return io.NopCloser(bytes.NewReader(found.Manifest)), nil
		},
		blob: func(digest string) (io.ReadCloser, error) {
			layer, err := puller.Layer(ctx, repository.Digest(digest))
			if err != nil {
				return nil, err
			}
			return layer.Compressed()
		},
	}, nil
}
