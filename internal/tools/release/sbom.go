package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// billOfMaterials lists the modules that the linker recorded in the program.
func billOfMaterials(info *debug.BuildInfo, programs []file, at time.Time) ([]byte, error) {
	product := component(cdx.ComponentTypeApplication, info.Main.Path, info.Main.Version)
	product.Licenses, product.Components = &cdx.Licenses{{License: &cdx.License{ID: "Apache-2.0"}}}, new([]cdx.Component)
	for _, program := range programs {
		hashes := []cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(program.data))}}
		*product.Components = append(*product.Components, cdx.Component{Type: cdx.ComponentTypeFile, Name: program.name, Hashes: &hashes})
	}
	libraries := []cdx.Component{component(cdx.ComponentTypeLibrary, "stdlib", strings.TrimPrefix(info.GoVersion, "go"))}
	for _, module := range info.Deps {
		libraries = append(libraries, component(cdx.ComponentTypeLibrary, module.Path, module.Version))
	}
	var refs []string
	for _, library := range libraries {
		refs = append(refs, library.BOMRef)
	}
	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Timestamp: at.Format(time.RFC3339), Component: &product}
	bom.Components, bom.Dependencies = &libraries, &[]cdx.Dependency{{Ref: product.BOMRef, Dependencies: &refs}}
	var encoded bytes.Buffer
	err := cdx.NewBOMEncoder(&encoded, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_6)
	return encoded.Bytes(), err
}

func component(kind cdx.ComponentType, path, version string) cdx.Component {
	purl := "pkg:golang/" + path + "@" + url.QueryEscape(version)
	return cdx.Component{BOMRef: purl, Type: kind, Name: path, Version: version, PackageURL: purl}
}

var licenceFile = regexp.MustCompile(`(?i)^([a-z0-9]+-)?(licen[cs]e|copying|notice)([.-][a-z0-9-]+)*$`)

// licencesOf gathers the notices that must go along with a static binary.
func licencesOf(info *debug.BuildInfo) (all []byte, err error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Path}} {{.Dir}}")
	for _, module := range info.Deps {
		list.Args = append(list.Args, module.Path)
	}
	modules, err := output(list)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(modules) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		before := len(all)
		for _, entry := range entries {
			if entry.Type().IsRegular() && licenceFile.MatchString(entry.Name()) && filepath.Ext(entry.Name()) != ".go" {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return nil, err
				}
				all = fmt.Appendf(all, "==== %s: %s\n\n%s\n", module, entry.Name(), text)
			}
		}
		if len(all) == before {
			return nil, fmt.Errorf("%s has no licence file", module)
		}
	}
	return append(all, "==== Go's standard library has the licence of golang.org/x/sys above.\n"...), nil
}
