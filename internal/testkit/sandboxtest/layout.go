// Package sandboxtest makes images and a scripted model for tests of replay.
package sandboxtest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// Agent is the example agent's package.
const Agent = "./examples/replay-agent"

// Layout builds a Go program into a one-layer OCI layout, and returns its folder.
// goPackage is an import path, or a path from the repository's root.
func Layout(t testing.TB, goPackage string) string {
	t.Helper()
	return LayoutOf(t, Program(t, goPackage))
}

// Program builds a static Go program for Linux, and returns its path.
func Program(t testing.TB, goPackage string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, goPackage)
	build.Dir = testenv.Path()
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if printed, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", goPackage, err, printed)
	}
	return program
}

// LayoutOf is Layout for a program that is already built.
func LayoutOf(t testing.TB, program string) string {
	t.Helper()
	content, err := os.ReadFile(program)
	must(t, err)
	// The folder and the user are ones that the sandbox must overrule.
	return Write(t, map[string]any{"Entrypoint": []string{"/program"}, "User": "root"},
		Layer(t, Entry{tar.Header{Name: "program", Mode: 0o700}, string(content)}, Entry{Header: tar.Header{Name: "tmp", Typeflag: tar.TypeSymlink, Linkname: "/"}}))
}

// An Entry is one member of a layer.
type Entry struct {
	tar.Header
	Content string
}

// Layer returns a plain tar archive.
func Layer(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, entry := range entries {
		entry.Size = int64(len(entry.Content))
		must(t, archive.WriteHeader(&entry.Header))
		_, err := archive.Write([]byte(entry.Content))
		must(t, err)
	}
	must(t, archive.Close())
	return layer.Bytes()
}

// Write makes a layout of one image, tagged "latest", from its runtime settings
// and plain layers.
func Write(t testing.TB, config map[string]any, layers ...[]byte) string {
	t.Helper()
	type object = map[string]any
	const media = "application/vnd.oci.image."
	folder := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(folder, "blobs", "sha256"), 0o755))
	encode := func(value object) []byte {
		encoded, err := json.Marshal(value)
		must(t, err)
		return encoded
	}
	store := func(kind string, blob []byte) object {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(blob))
		must(t, os.WriteFile(BlobPath(folder, digest), blob, 0o644))
		return object{"mediaType": media + kind, "digest": digest, "size": len(blob)}
	}
	stored, digests := []object{}, []any{}
	for i, layer := range layers {
		stored = append(stored, store("layer.v1.tar", layer))
		digests = append(digests, stored[i]["digest"])
	}
	settings := store("config.v1+json", encode(object{
		"os": "linux", "architecture": runtime.GOARCH, "config": config, "rootfs": object{"type": "layers", "diff_ids": digests},
	}))
	manifest := store("manifest.v1+json", encode(object{"schemaVersion": 2, "mediaType": media + "manifest.v1+json", "config": settings, "layers": stored}))
	manifest["annotations"] = object{"org.opencontainers.image.ref.name": "latest"}
	must(t, os.WriteFile(filepath.Join(folder, "index.json"), encode(object{"schemaVersion": 2, "manifests": []object{manifest}}), 0o644))
	must(t, os.WriteFile(filepath.Join(folder, "oci-layout"), encode(object{"imageLayoutVersion": "1.0.0"}), 0o644))
	return folder
}

// BlobPath returns the file of a layout that holds digest.
func BlobPath(layout, digest string) string {
	return filepath.Join(layout, "blobs", "sha256", digest[len("sha256:"):])
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
