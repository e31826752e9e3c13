package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// The YAML library's errors name our types, which users never see.
var (
	unknownSetting = lazy.Regexp(`field (\S+) not found in type \S+`)
	wrongType      = lazy.Regexp("cannot unmarshal !!\\w+ (?:`[^`]*` )?into (\\S+)")
)

// ReadFile sets the fields that a file names. The file need not exist.
func ReadFile(target any, path string) error {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the settings: %w", err)
	}
	if err := decode(target, data); err != nil && !errors.Is(err, io.EOF) {
		cause := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "\n  ", "; ").Replace(err.Error())
		cause = unknownSetting.ReplaceAllString(cause, "there is no setting $1 here")
		cause = wrongType.ReplaceAllStringFunc(cause, func(mismatch string) string {
			return "expected " + expected(wrongType.FindStringSubmatch(mismatch)[1])
		})
		return fmt.Errorf("%s: %s; the settings are listed in docs/reference/settings.md", path, cause)
	}
	for _, s := range List(target) {
		s.resolve(filepath.Dir(path))
	}
	return nil
}

func decode(target any, data []byte) error {
	text, err := textfile.Text(data)
	if err != nil {
		return err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&document{target}); err != nil {
		return err
	}
	var second any
	err = decoder.Decode(&second)
	if second == nil {
		return err
	}
	return errors.New("it holds a second YAML document")
}

// A document takes "10" for 10 and "true" for true, as templates quote every value.
type document struct{ target any }

func (d *document) UnmarshalYAML(decode func(any) error) error {
	return errors.Join(decode(new(unquoter)), decode(d.target))
}

type unquoter struct{}

var plainValue = lazy.Regexp(`^(0|-?[1-9]\d*|true|false)$`)

func (u unquoter) UnmarshalYAML(node *yaml.Node) error {
	if plainValue.MatchString(node.Value) {
		node.Tag, node.Style = "", 0
	}
	for _, child := range node.Content {
		_ = u.UnmarshalYAML(child) // It never fails.
	}
	return nil
}

func expected(goType string) string {
	if strings.HasPrefix(goType, "[]") {
		return "a list such as [a, b]"
	}
	return cmp.Or(map[string]string{
		"time.Duration": "a duration such as 5s or 10m", "bool": "true or false", "int": "a whole number", "string": "one value",
	}[strings.TrimSuffix(goType, ";")], "settings, indented below it")
}

func (s Setting) resolve(dir string) {
	resolve := func(path *string) {
		if s.path && *path != "" && !filepath.IsAbs(*path) && !urlStart.MatchString(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	switch field := s.Value.(type) {
	case *string:
		resolve(field)
	case *[]string:
		for i := range *field {
			resolve(&(*field)[i])
		}
	}
}
