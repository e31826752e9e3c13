// Package dbt reads the artifacts that dbt writes to its target folder: as a catalog
// ([Read]), and as checks and rebuilds ([ReadResults]).
package dbt

import (
	"bufio"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// ManifestFile is the name of the manifest in a target folder.
const ManifestFile = "manifest.json"

// tested gives the version of each artifact's schema that the tests have a real sample of.
var tested = map[string]string{"manifest": "v12", "catalog": "v1", "run-results": "v6", "sources": "v3"}

// A header starts every artifact.
type header struct {
	Metadata struct {
		// Schema is such as https://schemas.getdbt.com/dbt/manifest/v12.json.
		Schema  string `json:"dbt_schema_version"`
		Adapter string `json:"adapter_type"`
	} `json:"metadata"`
}

// Kind returns which artifact a dbt_schema_version is of: manifest, catalog, run-results or sources.
func Kind(schema string) string { return path.Base(path.Dir(schema)) }

func (h *header) schema() string { return h.Metadata.Schema }

// decode reads an artifact of one of the kinds.
func decode(file string, artifact interface{ schema() string }, kinds ...string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	err = json.UnmarshalRead(bufio.NewReaderSize(textfile.NewReader(f), 1<<16), artifact, jsontext.AllowInvalidUTF8(true))
	// Another version may well have another shape, and then the version is the better explanation.
	kind, version := Kind(artifact.schema()), strings.TrimSuffix(path.Base(artifact.schema()), ".json")
	switch wanted := slices.Contains(kinds, kind); {
	case wanted && version != tested[kind]:
		return fmt.Errorf("%s has version %q of dbt's %s schema, and only %s is tested; write it with dbt 1.11 or 1.12",
			file, version, kind, tested[kind])
	case err != nil && (wanted || artifact.schema() == ""):
		return fmt.Errorf("%s is not as dbt writes it, or dbt is still writing it: %w", file, err)
	case !wanted:
		return fmt.Errorf("%s is not dbt's %s file", file, strings.Join(kinds, " or "))
	}
	return nil
}
