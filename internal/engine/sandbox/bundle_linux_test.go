package sandbox

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
)

func special(kind byte, name, target string) sandboxtest.Entry {
	return sandboxtest.Entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

func prepared(t *testing.T, spec Spec) (bundle, error) {
	return prepare(t.Context(), spec, workspace{dir: t.TempDir()})
}

func TestChangedImageIsNotPrepared(t *testing.T) {
	for part, image := range changedImages(t) {
		if _, err := prepared(t, Spec{Image: image}); !errors.Is(err, ErrImageChanged) {
			t.Errorf("%s: got %v", part, err)
		}
	}
}

func TestEverySourceIsUnpacked(t *testing.T) {
	folder, tools := smallLayout(t, "content"), t.TempDir()
	image := libraryImage(t, folder)
	must(0, tarball.WriteToFile(tools+"/saved", must(name.NewTag("agent:1")), image))
	writeTree(t, tools, map[string]string{"docker": fmt.Sprintf(`#!/bin/sh
case "$*" in
"image inspect --format {{.Id}} -- agent:1") echo %[1]s ;;
"save --output "*" %[1]s") /bin/cp %[2]s/saved "$3" ;;
*) exit 1 ;;
esac`, must(image.ConfigName()), tools)})
	t.Setenv("PATH", tools)
	for _, ref := range []string{folder, pushed(t, folder), "agent:1", "docker-daemon:agent:1"} {
		b, err := prepared(t, Spec{Image: must(Resolve(t.Context(), ref))})
		if err != nil || readText(b.root(), "file") != "content" {
			t.Errorf("%s: got %v", ref, err)
		}
	}
}

func TestLayers(t *testing.T) {
	root := must(newRootFS(t.TempDir()))
	lower := sandboxtest.Layer(t, file("gone/a", ""), file("opaque/old", ""), file("opaque/sub/old", ""), file("usr/bin/old", ""),
		special(tar.TypeSymlink, "bin", "/usr/bin"), special(tar.TypeChar, "device", ""))
	setuid := file("bin/new", "")
	setuid.Mode = 0o4700
	upper := sandboxtest.Layer(t, file(".wh.gone", ""), file("opaque/sub/new", ""), file("opaque/.wh..wh..opq", ""),
		setuid, file("bin/.wh.old", ""), special(tar.TypeLink, "same", "bin/new"))
	must(0, root.addLayer(t.Context(), bytes.NewReader(lower)))
	must(0, root.addLayer(t.Context(), bytes.NewReader(must(zstd.NewWriter(nil)).EncodeAll(upper, nil))))
	var got []string
	must(0, fs.WalkDir(os.DirFS(root.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if !entry.IsDir() {
			got = append(got, fmt.Sprint(name, " ", must(entry.Info()).Mode()))
		}
		return err
	}))
	if want := "[bin Lrwxrwxrwx opaque/sub/new -rw-r--r-- same -rwxr-xr-x usr/bin/new -rwxr-xr-x]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	root.bytes = 3
	if err := root.addLayer(t.Context(), bytes.NewReader(sandboxtest.Layer(t, file("a", "12"), file("b", "34")))); !errors.Is(err, errImageSize) {
		t.Errorf("got %v", err)
	}
}

// FuzzLayerStaysInside makes a link and then a second entry, next to a file that must not change.
func FuzzLayerStaysInside(f *testing.F) {
	for _, target := range []string{"..", "/", "../outside"} {
		for _, name := range []string{"link", "link/outside", "link/.wh.outside", "link/.wh..wh..opq", "../outside", ".wh..."} {
			f.Add(target, name, false)
			f.Add(target, name, true)
		}
	}
	f.Fuzz(func(t *testing.T, target, name string, hard bool) {
		// Whatever goes wrong, it stays in the test's own folder.
		if strings.Count(target+name, "../") > 2 || strings.ContainsRune(target+name, 0) || strings.HasSuffix(name, "/") {
			t.Skip()
		}
		around := filepath.Join(t.TempDir(), "a", "b", "c")
		writeTree(t, around, map[string]string{"outside": "kept"})
		if filepath.IsAbs(target) {
			target = around + target
		}
		link := special(tar.TypeSymlink, "link", target)
		if hard {
			link.Typeflag = tar.TypeLink
		}
		root := must(newRootFS(filepath.Join(around, "root")))
		_ = root.addLayer(t.Context(), bytes.NewReader(sandboxtest.Layer(t, link, file(name, "changed"))))
		if readText(around, "outside") != "kept" || len(must(os.ReadDir(around))) != 2 || hard && sameFile(root.dir+"/link", around+"/outside") {
			t.Error("the layer reached outside its root")
		}
	})
}

func TestBundle(t *testing.T) {
	with := func(config map[string]any) Image {
		config["Cmd"] = []string{"agent"}
		return must(Resolve(t.Context(), sandboxtest.Write(t, config)))
	}
	spec := Spec{Env: []string{"A=given"}, Endpoints: []Endpoint{{443, "model.test:443"}},
		Image: with(map[string]any{"Env": []string{"A=image", "BARE", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=elsewhere"}})}
	b := must(prepared(t, spec))
	if env := fmt.Sprint(b.env); !strings.HasPrefix(env, "[A=given HOME=") || strings.Contains(env, "elsewhere") {
		t.Errorf("got %s", env)
	}
	wantText(t, readText(b.root(), "etc/hosts"), "127.0.0.1 model.test")

	spec.Inputs = t.TempDir()
	must(0, os.Symlink("elsewhere", filepath.Join(spec.Inputs, "link")))
	_, err := prepared(t, spec)
	wantText(t, fmt.Sprint(err), `"link" is not a regular file`)
	_, err = prepared(t, Spec{Image: with(map[string]any{"WorkingDir": "/proc/self"})})
	wantText(t, fmt.Sprint(err), "another WORKDIR")
}
