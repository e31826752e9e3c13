package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
)

const pythonPackage = "integrations/python"

// wheelPlatforms has pip's tags for each platform. The programs are static, so they need no
// particular C library, and macOS 12 is the oldest that Go supports.
var wheelPlatforms = map[string][]string{
	"linux/amd64":   {"manylinux2014_x86_64", "manylinux_2_17_x86_64", "musllinux_1_1_x86_64"},
	"linux/arm64":   {"manylinux2014_aarch64", "manylinux_2_17_aarch64", "musllinux_1_1_aarch64"},
	"darwin/amd64":  {"macosx_12_0_x86_64"},
	"darwin/arm64":  {"macosx_12_0_arm64"},
	"windows/amd64": {"win_amd64"},
	"windows/arm64": {"win_arm64"},
}

// A project is the Python package's table in pyproject.toml.
type project struct {
	Name, Description, License string
	RequiresPython             string                       `toml:"requires-python"`
	Dependencies               []string                     `toml:"dependencies"`
	EntryPoints                map[string]map[string]string `toml:"entry-points"`
}

// wheel returns the Python package with the programs as its scripts, which pip puts beside
// the interpreter.
func wheel(tags []string, goVersion string, programs []file, thirdParty file, at time.Time) (file, error) {
	var settings struct{ Project project }
	if _, err := toml.DecodeFile(filepath.Join(pythonPackage, "pyproject.toml"), &settings); err != nil {
		return file{}, err
	}
	version, err := pythonVersion(goVersion)
	if err != nil {
		return file{}, err
	}
	files, err := pythonSources()
	if err != nil {
		return file{}, err
	}
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return file{}, err
	}
	release := settings.Project.Name + "-" + version
	for _, program := range programs {
		files = append(files, file{release + ".data/scripts/" + program.name, program.mode, program.data})
	}
	info := release + ".dist-info/"
	files = append(files,
		file{info + "licenses/LICENSE", 0o644, licence},
		file{info + "licenses/" + thirdParty.name, 0o644, thirdParty.data},
		file{info + "METADATA", 0o644, settings.Project.metadata(version, "LICENSE", thirdParty.name)},
		file{info + "entry_points.txt", 0o644, settings.Project.entryPoints()},
		file{info + "WHEEL", 0o644, wheelHeader(tags)},
	)
	files = append(files, record(info+"RECORD", files))
	var packed bytes.Buffer
	err = writeZip(&packed, files, at)
	return file{release + "-py3-none-" + strings.Join(tags, ".") + ".whl", 0o644, packed.Bytes()}, err
}

func pythonSources() (files []file, err error) {
	list := exec.Command("git", "ls-files")
	list.Dir = filepath.Join(pythonPackage, "src")
	tracked, err := output(list)
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(tracked) {
		data, err := os.ReadFile(filepath.Join(list.Dir, name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, data})
	}
	return files, nil
}

func (p project) metadata(version string, licences ...string) []byte {
	text := fmt.Appendf(nil, "Metadata-Version: 2.4\nName: %s\nVersion: %s\nSummary: %s\nLicense-Expression: %s\nRequires-Python: %s\n",
		p.Name, version, p.Description, p.License, p.RequiresPython)
	for _, name := range licences {
		text = fmt.Appendf(text, "License-File: %s\n", name)
	}
	for _, dependency := range p.Dependencies {
		text = fmt.Appendf(text, "Requires-Dist: %s\n", dependency)
	}
	return text
}

func (p project) entryPoints() (text []byte) {
	for _, group := range slices.Sorted(maps.Keys(p.EntryPoints)) {
		text = fmt.Appendf(text, "[%s]\n", group)
		for _, name := range slices.Sorted(maps.Keys(p.EntryPoints[group])) {
			text = fmt.Appendf(text, "%s = %s\n", name, p.EntryPoints[group][name])
		}
	}
	return text
}

func wheelHeader(tags []string) []byte {
	text := []byte("Wheel-Version: 1.0\nGenerator: counterfoil-release\nRoot-Is-Purelib: false\n")
	for _, tag := range tags {
		text = fmt.Appendf(text, "Tag: py3-none-%s\n", tag)
	}
	return text
}

// record lists each file with its hash, and itself without one.
func record(name string, files []file) file {
	var text []byte
	for _, f := range files {
		sum := sha256.Sum256(f.data)
		text = fmt.Appendf(text, "%s,sha256=%s,%d\n", f.name, base64.RawURLEncoding.EncodeToString(sum[:]), len(f.data))
	}
	return file{name, 0o644, fmt.Appendf(text, "%s,,\n", name)}
}

// moduleVersion matches a tag or a pseudo-version: the release, a pre-release, the time and
// hash of an untagged commit, and the mark of uncommitted changes.
var moduleVersion = regexp.MustCompile(`^v(\d+\.\d+\.\d+)(?:-(alpha|beta|rc)\.?(\d+))?(?:[-.](?:0\.)?(\d{14})-([0-9a-f]{12}))?(\+dirty)?$`)

// pythonVersion spells a Go version as PEP 440 does, so that both sort alike.
func pythonVersion(goVersion string) (string, error) {
	parts := moduleVersion.FindStringSubmatch(goVersion)
	if parts == nil {
		return "", fmt.Errorf("%s is no version for a wheel; tag releases like v1.2.3 or v1.2.3-rc.1", goVersion)
	}
	version, stage, number, committed, commit, dirty := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	if stage != "" {
		version += map[string]string{"alpha": "a", "beta": "b", "rc": "rc"}[stage] + number
	}
	if commit == "" {
		return version + dirty, nil
	}
	if stage != "" {
		version += ".post0" // The commit comes after that pre-release.
	}
	return version + ".dev" + committed + "+g" + commit + strings.Replace(dirty, "+", ".", 1), nil
}
