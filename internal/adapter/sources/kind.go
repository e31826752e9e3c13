package sources

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/database"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/dbt"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// A Kind is a kind of source. Where two disagree about a table, the earlier constant wins.
type Kind int

// The kinds of source.
const (
	DatabaseURL Kind = iota
	SQLite
	DbtManifest
	ColumnsCSV
	DataHub
	OpenLineage
	// DbtResults is run_results.json or sources.json, which is no catalog.
	DbtResults
)

// The errors that callers can branch on.
var (
	// ErrEmpty says that a source holds nothing, which is never taken to mean that all was deleted.
	ErrEmpty = errors.New("it is empty; if it should not be, check that it was written whole or that the user may see its tables")
	// ErrUnknownKind says that a file is of no [Kind].
	ErrUnknownKind = errors.New("it is no kind of catalog that Counterfoil knows; give dbt's target folder or manifest.json, " +
		"a postgres:// or mysql:// URL, a SQLite file, a CSV of information_schema.columns with its headings, " +
		"OpenLineage events or DataHub's metadata")
)

// A source is one value, with the files that it stands for.
type source struct {
	kind  Kind
	value string
	files []string
}

// KindOf tells a value's kind by its content. Text that is no JSON is taken for a CSV.
func KindOf(value string) (Kind, error) {
	s, err := identify(value)
	return s.kind, err
}

// KindOfText is [KindOf] for JSON that has been read already.
func KindOfText(data []byte) (Kind, error) {
	return kindOfJSON(textfile.NewReader(bytes.NewReader(data)))
}

// connectionString matches those that are no URL, and so look like the name of a file.
var connectionString = lazy.Regexp(`(?i)(password|pwd)\s*=|:.*@`)

// Name returns a value as it may be shown or stored: with no password.
func Name(value string) string {
	if database.IsURL(value) {
		return database.Redact(value)
	}
	if _, err := os.Stat(value); err != nil && connectionString.MatchString(value) {
		return "(a value that may hold a password)"
	}
	return value
}

func identify(value string) (source, error) {
	s := source{value: value}
	if database.IsURL(value) {
		return s, nil
	}
	info, err := os.Stat(value)
	var failure *fs.PathError
	if errors.As(err, &failure) {
		return s, fmt.Errorf("%w; give a file, a folder or a database's URL", failure.Err)
	}
	if s.files, err = filesOf(value, info); err != nil {
		return s, err
	}
	// A pipe can be read only once, so it cannot be looked into first.
	if !info.IsDir() && !info.Mode().IsRegular() {
		s.kind = DataHub
		return s, nil
	}
	s.kind, err = kindOfFile(s.files[0])
	if s.kind == DbtResults || len(s.files) == 1 {
		return s, err
	}
	// The reader of a folder says which of its files is wrong, and one of them may be empty.
	if s.kind != OpenLineage {
		s.kind = DataHub
	}
	return s, nil
}

func filesOf(value string, info fs.FileInfo) ([]string, error) {
	if !info.IsDir() {
		return []string{value}, nil
	}
	for _, folder := range []string{value, filepath.Join(value, "target")} {
		manifest := filepath.Join(folder, dbt.ManifestFile)
		if _, err := os.Stat(manifest); err != nil {
			continue
		}
		if kind, err := kindOfFile(manifest); kind == DbtManifest || err != nil {
			return []string{manifest}, err
		}
	}
	return metadata.FilesIn(value)
}

func kindOfFile(file string) (Kind, error) {
	f, err := os.Open(file)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	text := bufio.NewReader(textfile.NewReader(f))
	start, _ := text.Peek(text.Size()) // A short file is no error, and a reader will meet any other.
	// JSON in an unmarked encoding has zeros, and is for the reader of JSON to explain.
	switch first := strings.TrimLeft(string(start), " \t\r\n\x00"); {
	case strings.HasPrefix(string(start), database.SQLiteHeader):
		return SQLite, nil
	case first == "":
		return 0, ErrEmpty
	case first[0] == '{' || first[0] == '[':
		return kindOfJSON(text)
	}
	return ColumnsCSV, nil
}

// kindOfJSON reads the members of the first object until one tells. What is
// no valid JSON goes to DataHub's reader, which gives the line.
func kindOfJSON(text io.Reader) (Kind, error) {
	decoder := jsontext.NewDecoder(text, jsontext.AllowInvalidUTF8(true))
	if decoder.PeekKind() == '[' {
		_, _ = decoder.ReadToken() // It was just seen.
	}
	switch token, _ := decoder.ReadToken(); token.Kind() {
	case ']':
		return 0, ErrEmpty
	case 0:
		return DataHub, nil
	}
	for decoder.PeekKind() == '"' {
		member, _ := decoder.ReadToken() // A failure shows in the next look.
		switch member.String() {
		case "entityUrn", "proposedSnapshot", "urn", "entities", "proposals", "bucket":
			return DataHub, nil
		case "eventTime", "eventType":
			return OpenLineage, nil
		case "metadata":
			return kindOfArtifact(decoder)
		}
		_ = decoder.SkipValue()
	}
	if decoder.PeekKind() == 0 {
		return DataHub, nil
	}
	return 0, ErrUnknownKind
}

func kindOfArtifact(decoder *jsontext.Decoder) (Kind, error) {
	var header struct {
		Schema string `json:"dbt_schema_version"`
	}
	_ = json.UnmarshalDecode(decoder, &header) // Any other shape is of no known kind.
	switch dbt.Kind(header.Schema) {
	case "manifest":
		return DbtManifest, nil
	case "run-results", "sources":
		return DbtResults, nil
	case "catalog":
		return 0, errors.New("dbt's catalog.json is read with its manifest; give the target folder or manifest.json")
	}
	return 0, ErrUnknownKind
}
