package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Migrations says where the migrations of gate sql run. Only the operator says
// so, since an agent may be able to edit the catalog.
type Migrations struct {
	Databases []MigrationDatabase `yaml:"databases"`
	// LockTimeout bounds the wait for a table.
	LockTimeout time.Duration `yaml:"lock_timeout"`
}

// A MigrationDatabase is the PostgreSQL that holds some of the catalog's datasets.
type MigrationDatabase struct {
	// Datasets is how their names start, in whole parts, such as clinic or clinic.public.
	Datasets string `yaml:"datasets"`
	// Environment is DataHub's, and PROD unless given.
	Environment string `yaml:"environment"`
	URL         string `yaml:"url"`
	URLFile     string `yaml:"url_file"`
}

// MigrationURL returns the URL of the first database that holds a dataset.
func (c *Config) MigrationURL(dataset string) (string, error) {
	key, _ := urn.ParseDataset(dataset)
	for _, database := range c.Migrations.Databases {
		prefix := strings.ToLower(strings.TrimSuffix(database.Datasets, ".")) + "."
		if !strings.HasPrefix(strings.ToLower(urn.Display(key.Name))+".", prefix) || !strings.EqualFold(cmp.Or(database.Environment, "PROD"), key.Environment) {
			continue
		}
		if database.URLFile != "" && !filepath.IsAbs(database.URLFile) {
			database.URLFile = filepath.Join(c.Dir, database.URLFile)
		}
		url, err := secret(database.URL, database.URLFile)
		if err == nil && url == "" {
			err = fmt.Errorf("%s: the entry %q under migrations.databases needs a url or a url_file", c.ConfigFile(), database.Datasets)
		}
		return url, err
	}
	return "", fmt.Errorf("no database is configured for %q in %s; add one under migrations.databases in %s", key.Name, key.Environment, c.ConfigFile())
}
