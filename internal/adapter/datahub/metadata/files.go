package metadata

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Load returns the catalog that DataHub would hold after ingesting the given
// metadata files in order. A folder stands for its .json and .jsonl files, by
// name.
func Load(paths ...string) (*catalog.Catalog, error) {
	snapshot, _, err := Read(paths...)
	if err != nil {
		return nil, fmt.Errorf("cannot load the catalog: %w", err)
	}
	return snapshot.Catalog(), nil
}

// Read is [Load] for those who combine or compare catalogs.
func Read(paths ...string) (*catalog.Snapshot, Aspects, error) {
	loaded := Aspects{}
	for _, path := range paths {
		files, err := FilesIn(path)
		if err != nil {
			return nil, nil, err
		}
		for _, file := range files {
			if err := aspect.ReadFile(file, loaded.apply); err != nil {
				return nil, nil, err
			}
		}
	}
	assets := make(map[string]*catalog.Asset, len(loaded))
	for _, entity := range slices.Sorted(maps.Keys(loaded)) {
		asset, err := newAsset(datahub.Entity{URN: entity, Aspects: loaded[entity]})
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
		}
		assets[entity] = asset
	}
	pairSiblings(assets)
	return catalog.NewSnapshot(assets), loaded, nil
}

// FilesIn returns a file itself, or the .json and .jsonl files of a folder by name.
func FilesIn(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && (extension == ".json" || extension == ".jsonl") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if files == nil {
		return nil, fmt.Errorf("%s holds no .json or .jsonl file", path)
	}
	return files, nil
}

// onlyCompared are the aspects that no asset is built from, and in which two catalogs can differ.
var onlyCompared = []string{Operation, "semanticFieldAnnotation"}

func (in Aspects) apply(p aspect.Proposal) error {
	entityType := urn.Type(p.URN)
	if p.Change == aspect.Delete {
		delete(in[p.URN], p.Name)
		if p.Name == urn.KeyAspect(entityType) {
			delete(in, p.URN)
		}
		return nil
	}
	if in[p.URN] == nil {
		in[p.URN] = map[string]datahub.Aspect{}
	}
	current, present := in[p.URN][p.Name]
	wanted := slices.Contains(aspectsOf(entityType), p.Name) || slices.Contains(onlyCompared, p.Name)
	if !wanted || p.Change == aspect.Create && present || present && earlierRun(p, current) {
		return nil
	}
	if p.Change == aspect.Patch {
		patched := map[string]any{}
		if present {
			if err := json.Unmarshal(current.Value, &patched); err != nil {
				return err
			}
		}
		if err := aspect.ApplyPatch(p.Name, patched, p.Value); err != nil {
			return err
		}
		p.Value = patched
	}
	value, err := json.Marshal(p.Value)
	in[p.URN][p.Name] = datahub.Aspect{Value: value}
	return err
}
