package config

import (
	_ "embed" // for the sample
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
)

//go:embed config.yaml
var sampleConfig []byte

// Create sets up the home unless it exists, and reports whether it did.
func (c *Config) Create() (created bool, err error) {
	if c.Exists() {
		return false, nil
	}
	if created, err = c.createFiles(); err != nil {
		return false, fmt.Errorf("cannot create a home in %s: %w; name another folder with --home", c.Dir, err)
	}
	return created, nil
}

func (c *Config) createFiles() (created bool, err error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return false, err
	}
	if err := atomicfile.WriteNew(c.ConfigFile(), sampleConfig, 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return false, err
	}
	return c.Files.Create()
}
