package schemagate

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// Settings say where migrations run. Only the operator says so, since an agent may be
// able to edit the catalog.
type Settings struct {
	Databases   []DatabaseSettings `yaml:"databases" help:"the PostgreSQL databases in which approved migrations run, each with datasets, environment, and url or url_file"`
	LockTimeout time.Duration      `yaml:"lock_timeout" help:"how long a migration waits for a table; 5s unless given"`
}

// DatabaseSettings name the PostgreSQL that holds some of the catalog's datasets.
type DatabaseSettings struct {
	// Datasets is how their names start, in whole parts, such as clinic or clinic.public.
	Datasets string `yaml:"datasets"`
	// Environment is DataHub's, and PROD unless given.
	Environment string `yaml:"environment"`
	URL         string `yaml:"url"`
	URLFile     string `yaml:"url_file"`
}

// URL returns that of the first database that holds a dataset. The settings were read
// from file.
func (s *Settings) URL(dataset, file string) (string, error) {
	key, _ := urn.ParseDataset(dataset)
	for _, database := range s.Databases {
		prefix := strings.ToLower(strings.TrimSuffix(database.Datasets, ".")) + "."
		if !strings.HasPrefix(strings.ToLower(urn.Display(key.Name))+".", prefix) || !strings.EqualFold(cmp.Or(database.Environment, "PROD"), key.Environment) {
			continue
		}
		if database.URLFile != "" && !filepath.IsAbs(database.URLFile) {
			database.URLFile = filepath.Join(filepath.Dir(file), database.URLFile)
		}
		url, err := textfile.Secret(database.URL, database.URLFile)
		if err != nil || url != "" {
			return url, err
		}
		return "", fmt.Errorf("%s: the entry %q under migrations.databases needs a url or a url_file", file, database.Datasets)
	}
	return "", fmt.Errorf("no database is configured for %q in %s; add one under migrations.databases in %s", key.Name, key.Environment, file)
}
