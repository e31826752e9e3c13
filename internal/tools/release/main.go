// Command release builds the archives and wheels of a release, with their checksums and SBOMs.
// The same commit and Go version give the same bytes on any machine. Run it from the
// root of a clone.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
)

func main() {
	out := flag.String("out", "dist", "`folder` to write to")
	flag.Parse()
	platforms := flag.Args()
	if len(platforms) == 0 {
		platforms = strings.Fields("linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64")
	}
	if err := release(*out, platforms); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(2)
	}
}

// A file is one member of an archive, or of the release.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

func release(out string, platforms []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	common, err := documents()
	if err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		products, err := build(platform, common)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		for _, product := range products {
			if err := os.WriteFile(filepath.Join(out, product.name), product.data, 0o644); err != nil {
				return err
			}
			sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(product.data), product.name)
			fmt.Println(filepath.Join(out, product.name))
		}
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// documents returns what every archive holds.
func documents() (files []file, err error) {
	tracked, err := output(exec.Command("git", "ls-files", "LICENSE", "*.md", "docs", "examples/traces", "examples/catalog.json", "integrations/verifier/verifier.html", ":!testdata"))
	if err != nil {
		return nil, err
	}
	for _, name := range strings.Fields(tracked) {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, data})
	}
	for shell, name := range map[string]string{"bash": "counterfoil.bash", "zsh": "_counterfoil", "fish": "counterfoil.fish", "powershell": "counterfoil.ps1"} {
		var script bytes.Buffer
		if cli.Run(context.Background(), []string{"completion", shell}, nil, &script, os.Stderr) != 0 {
			return nil, fmt.Errorf("no completion for %s", shell)
		}
		files = append(files, file{"completions/" + name, 0o644, script.Bytes()})
	}
	return files, nil
}

// build returns one platform's archive and SBOM, and its wheel if pip knows the platform.
func build(platform string, common []file) ([]file, error) {
	system, processor, _ := strings.Cut(platform, "/")
	programs, err := compile(system, processor)
	if err != nil {
		return nil, err
	}
	// The larger program has every module of the smaller.
	info, err := buildinfo.Read(bytes.NewReader(programs[0].data))
	if err != nil {
		return nil, err
	}
	var committed time.Time
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			committed, _ = time.Parse(time.RFC3339, setting.Value)
		}
	}
	if committed.IsZero() {
		return nil, fmt.Errorf("the build names no commit; run this in a git clone")
	}
	sbom, err := billOfMaterials(info, programs, committed)
	if err != nil {
		return nil, err
	}
	licences, err := licencesOf(info)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("counterfoil_%s_%s_%s", info.Main.Version, system, processor)
	thirdParty := file{"THIRD_PARTY_LICENSES.txt", 0o644, licences}
	archive, err := pack(name, slices.Concat(programs, common, []file{thirdParty}), committed, system == "windows")
	if err != nil {
		return nil, err
	}
	products := []file{archive, {name + ".cdx.json", 0o644, sbom}}
	tags, ok := wheelPlatforms[platform]
	if !ok {
		return products, nil
	}
	forPython, err := wheel(tags, info.Main.Version, programs, thirdParty, committed)
	return append(products, forPython), err
}

func compile(system, processor string) (programs []file, err error) {
	dir, err := os.MkdirTemp("", "release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=true", "-gcflags=all=-dwarf=false", "-ldflags=-s -w -buildid=", "-o", dir, "./cmd/...")
	// Nothing in the builder's own settings may reach the programs.
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOAMD64=v1", "GOARM64=v8.0", "GOEXPERIMENT=", "GOWORK=off")
	if _, err := output(cmd); err != nil {
		return nil, err
	}
	for _, name := range []string{"counterfoil", "counterfoil-verify"} {
		if system == "windows" {
			name += ".exe"
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		programs = append(programs, file{name, 0o755, data})
	}
	return programs, nil
}

func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", cmd.Args[0], cmd.Args[1], err)
	}
	return string(text), nil
}
