package sandbox

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
)

func libraryImage(t *testing.T, folder string) v1.Image {
	return must(layout.Path(folder).Image(must(v1.NewHash(must(Resolve(t.Context(), folder)).Digest))))
}

// pushed serves the layout's image from a registry, in an index behind one for another system.
func pushed(t *testing.T, folder string) (ref string) {
	for _, variable := range []string{"HOME", "DOCKER_CONFIG"} {
		t.Setenv(variable, t.TempDir())
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	on := func(system, folder string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: libraryImage(t, folder), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: system, Architecture: runtime.GOARCH}}}
	}
	ref = server.Listener.Addr().String() + "/agent:1"
	must(0, remote.WriteIndex(must(name.ParseReference(ref)), mutate.AppendManifests(empty.Index, on("windows", smallLayout(t, "other")), on("linux", folder))))
	return ref
}

func TestResolve(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	folder := smallLayout(t, "a")
	digest := must(must(layout.ImageIndexFromPath(folder)).IndexManifest()).Manifests[0].Digest.String()
	want := Image{"oci:" + folder, digest}
	for _, ref := range []string{folder, want.Ref, want.Ref + ":latest", want.String()} {
		if got, err := Resolve(t.Context(), ref); got != want {
			t.Errorf("%s: got %v, %v", ref, got, err)
		}
	}
	ref := pushed(t, folder)
	if got, err := Resolve(t.Context(), ref); got.Ref+":1" != ref || got.Digest != digest {
		t.Errorf("%s: got %v, %v", ref, got, err)
	}
	for ref, cause := range map[string]string{
		"": "no image is named", "agent:1": "start with its host", t.TempDir(): "not an OCI layout", ref + "0": "cannot fetch",
		want.Ref + ":old": "no image tagged", want.Ref + "@sha256:../../index.json": "64 hexadecimal",
		sandboxtest.Write(t, nil): "ENTRYPOINT",
	} {
		_, err := Resolve(t.Context(), ref)
		wantText(t, fmt.Sprint(err), cause)
	}
}

// changedImages returns pinned images that each no longer match in one way.
func changedImages(t *testing.T) map[string]Image {
	images := map[string]Image{}
	for _, part := range []string{"manifest", "configuration", "layer", "digest"} {
		folder := smallLayout(t, "a")
		image, m := must(Resolve(t.Context(), folder)), must(libraryImage(t, folder).Manifest())
		if digest, ok := (map[string]string{"manifest": image.Digest, "configuration": m.Config.Digest.String(), "layer": m.Layers[0].Digest.String()})[part]; ok {
			// Each is still well formed with a space after it.
			path := sandboxtest.BlobPath(folder, digest)
			must(0, os.WriteFile(path, append(must(os.ReadFile(path)), ' '), 0o600))
		} else {
			image.Digest = digestOf(nil)
		}
		images[part] = image
	}
	return images
}

func TestResolveRefusesChangedImage(t *testing.T) {
	for part, image := range changedImages(t) {
		if _, err := Resolve(t.Context(), image.String()); !errors.Is(err, ErrImageChanged) {
			t.Errorf("%s: got %v", part, err)
		}
	}
}

func TestNoRuntime(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	spec := Spec{Image: must(Resolve(t.Context(), smallLayout(t, "a"))), Limits: DefaultLimits(), StateDir: t.TempDir(), ID: "step"}
	_, runErr := Run(t.Context(), spec, discardSpans)
	for _, err := range []error{Check(spec.Image), runErr} {
		if !errors.Is(err, ErrNoRuntime) {
			t.Fatalf("got %v", err)
		}
		if runtime.GOOS == "linux" {
			wantText(t, err.Error(), "apt install runc", "Podman")
		} else {
			wantText(t, err.Error(), "needs Linux")
		}
	}
	wantEmpty(t, spec.StateDir)
}
