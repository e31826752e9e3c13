package database

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// ErrNoHeader says that a file is no CSV of information_schema.columns.
var ErrNoHeader = errors.New("no row has the headings table_name and column_name")

// headerLines is how far down the header may be, below titles and notes.
const headerLines = 50

// A sheet is the rows below a header.
type sheet struct {
	// columns gives the position of each heading, in lower case and with only its letters.
	columns map[string]int
	rows    []row
}

type row struct {
	line  int
	cells []string
}

func (s *sheet) cell(r row, heading string) string {
	if i, ok := s.columns[heading]; ok && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

func (s *sheet) has(headings ...string) bool {
	return slices.ContainsFunc(headings, func(heading string) bool { _, ok := s.columns[heading]; return ok })
}

// ReadCSV reads information_schema.columns as a warehouse or a spreadsheet saves it.
func ReadCSV(file string, settings catalog.Settings) (*catalog.Snapshot, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	s, err := readSheet(data)
	if err != nil {
		return nil, err
	}
	platform := s.platform(settings)
	if platform == "" && len(s.rows) > 0 {
		return nil, errors.New("the file does not show which database it is from; save all columns of " +
			"information_schema.columns, or set catalog.platform")
	}
	if err := cmp.Or(s.checkNumbers(), s.checkSpellings(platform)); err != nil {
		return nil, err
	}
	slices.SortStableFunc(s.rows, func(a, b row) int { return cmp.Compare(s.position(a), s.position(b)) })
	b := newBuilder()
	types := map[[2]string]string{}
	for _, r := range s.rows {
		table := s.cell(r, "tablename")
		entity := settings.Dataset(platform, s.cell(r, "tablecatalog"), s.cell(r, "tableschema"), table)
		nullable := !slices.Contains([]string{"no", "n", "false", "0"}, strings.ToLower(s.cell(r, "isnullable")))
		field := catalog.NewField(s.cell(r, "columnname"), s.nativeType(r), nullable)
		field.Description = cmp.Or(s.cell(r, "comment"), s.cell(r, "columncomment"))
		if expression := s.cell(r, "generationexpression"); !noNumber.MatchString(expression) {
			field.GeneratedFrom = catalog.NamesIn(expression, platform)
		} else if strings.EqualFold(s.cell(r, "isgenerated"), "always") {
			field.GeneratedFrom = catalog.NamesIn("", platform)
		}
		key := [2]string{entity, field.Path}
		switch known, repeated := types[key]; {
		case !repeated:
			types[key] = field.NativeType
			b.addField(b.dataset(entity, table), field)
		case known != field.NativeType:
			return nil, fmt.Errorf("line %d gives %s.%s a second type; keep table_catalog and table_schema in the file", r.line, table, field.Path)
		}
	}
	return b.snapshot(), nil
}

func readSheet(data []byte) (*sheet, error) {
	text := bytes.ReplaceAll(bytes.ReplaceAll(textfile.Decode(data), []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	offset, number := 0, 0
	for line := range bytes.Lines(text) {
		for _, separator := range ",;\t|" {
			header, _ := newCSVReader(line, separator).Read() // A line that is no CSV is no header.
			s := &sheet{columns: headings(header)}
			if !s.has("tablename") || !s.has("columnname") {
				continue
			}
			if _, err := textfile.Text(data); err != nil {
				return nil, err
			}
			return s, s.read(newCSVReader(text[offset+len(line):], separator), header, number+1)
		}
		offset, number = offset+len(line), number+1
		if number == headerLines {
			break
		}
	}
	return nil, ErrNoHeader
}

func newCSVReader(text []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

func headings(header []string) map[string]int {
	columns := map[string]int{}
	for i, heading := range header {
		letters := strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.IsLetter(r) })
		columns[strings.Join(letters, "")] = i
	}
	return columns
}

// read refuses a row that it cannot be sure of, since a column that it missed would look dropped.
func (s *sheet) read(reader *csv.Reader, header []string, headerLine int) error {
	for {
		cells, err := reader.Read()
		var syntax *csv.ParseError
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return fmt.Errorf("line %d: %w; save the file again as CSV", headerLine+syntax.StartLine, syntax.Err)
		case err != nil:
			return err
		}
		line, _ := reader.FieldPos(0)
		r := row{headerLine + line, cells}
		filled, width := 0, 0
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
			if cells[i] != "" {
				filled, width = filled+1, i+1
			}
		}
		table, column := s.cell(r, "tablename"), s.cell(r, "columnname")
		switch {
		case filled == 0, filled == 1 && footer.MatchString(cells[width-1]):
		case strings.EqualFold(table, strings.TrimSpace(header[s.columns["tablename"]])) &&
			strings.EqualFold(column, strings.TrimSpace(header[s.columns["columnname"]])): // Exports were joined.
		case width > len(header):
			return fmt.Errorf("line %d has more cells than the header; put quotes around a cell that holds the separator", r.line)
		case table == "" || column == "" || s.has("tableschema") && s.cell(r, "tableschema") == "":
			return fmt.Errorf("line %d lacks its table_schema, table_name or column_name; fill it in or delete the line", r.line)
		case s.has("datatype") && s.cell(r, "datatype") == "":
			return fmt.Errorf("line %d lacks its data_type; if the file was cut short, save it again", r.line)
		case !slices.Contains(systemSchemas, strings.ToLower(s.cell(r, "tableschema"))):
			s.rows = append(s.rows, r)
		}
	}
}

var (
	footer        = lazy.Regexp(`(?i)^(#.*|\(?\d+ rows?\b.*)$`)
	systemSchemas = []string{"information_schema", "pg_catalog", "performance_schema"}
	// noNumber matches the ways of writing NULL, and SQL Server's -1 for no limit.
	noNumber = lazy.Regexp(`(?i)^(|[\[(<]?null[\])>]?|\\N|none|nan|-\d+)$`)
	// number matches a whole number as spreadsheets show it, with its thousands apart or with a fraction of zero.
	number = lazy.Regexp(`^(\d{1,3}(?:[,.' \x{a0}\x{202f}]\d{3})+|\d+)(?:[.,]0{1,2})?$`)
)

// digits returns a cell's whole number, or "" for anything else, such as NULL.
func (s *sheet) digits(r row, heading string) string {
	match := number.FindStringSubmatch(s.cell(r, heading))
	if match == nil {
		return ""
	}
	return strings.Join(strings.FieldsFunc(match[1], func(r rune) bool { return !unicode.IsDigit(r) }), "")
}

// checkNumbers refuses a number that a spreadsheet has rounded or replaced, which would look like another type.
func (s *sheet) checkNumbers() error {
	for _, r := range s.rows {
		for _, heading := range []string{"ordinal_position", "character_maximum_length", "numeric_precision", "numeric_scale"} {
			key := strings.ReplaceAll(heading, "_", "")
			if cell := s.cell(r, key); s.digits(r, key) == "" && !noNumber.MatchString(cell) {
				return fmt.Errorf("line %d has %q for %s; format that column as whole numbers, and save the file again", r.line, cell, heading)
			}
		}
	}
	return nil
}

// checkSpellings refuses two schemas that look like one, since a slip would split its tables' columns between them.
func (s *sheet) checkSpellings(platform string) error {
	spellings := map[string]row{}
	spelling := func(r row) string {
		return catalog.Settings{}.Dataset(platform, s.cell(r, "tablecatalog"), s.cell(r, "tableschema"), "")
	}
	for _, r := range s.rows {
		key := strings.ToLower(norm.NFKC.String(strings.Trim(s.cell(r, "tablecatalog"), ".") + "." + strings.Trim(s.cell(r, "tableschema"), ".")))
		first, seen := spellings[key]
		if !seen {
			spellings[key] = r
		} else if spelling(first) != spelling(r) {
			return fmt.Errorf("lines %d and %d spell table_catalog or table_schema in two ways; "+
				"make them alike, or if they are two, save each in its own file", first.line, r.line)
		}
	}
	return nil
}

func (s *sheet) position(r row) int {
	position, _ := strconv.Atoi(s.digits(r, "ordinalposition")) // With none, the file's order holds.
	return position
}

// nativeType joins a type to its length or precision, so that a change of those shows.
func (s *sheet) nativeType(r row) string {
	name := cmp.Or(s.cell(r, "columntype"), s.cell(r, "fulldatatype"), s.cell(r, "datatype"))
	length, precision := s.digits(r, "charactermaximumlength"), s.digits(r, "numericprecision")
	switch lower := strings.ToLower(name); {
	case name == "" || strings.Contains(name, "(") || s.has("columntype"):
		return name
	case (lower == "user-defined" || lower == "array") && s.has("udtschema") && s.cell(r, "udtname") != "":
		return s.cell(r, "udtname")
	case length != "":
		return name + "(" + length + ")"
	case precision != "" && slices.Contains([]string{"number", "numeric", "decimal"}, lower):
		return name + "(" + precision + "," + cmp.Or(s.digits(r, "numericscale"), "0") + ")"
	}
	return name
}

var (
	// platformOfHeading and platformOfType hold what only one database has.
	platformOfHeading = [][2]string{
		{"ispartitioningcolumn", "bigquery"}, {"identityordered", "snowflake"}, {"schemaevolutionrecord", "snowflake"},
		{"columnkey", "mysql"}, {"fulldatatype", "databricks"},
	}
	platformOfType = map[string]string{
		"INT64": "bigquery", "FLOAT64": "bigquery", "BIGNUMERIC": "bigquery", "NUMBER": "snowflake", "TIMESTAMP_TZ": "snowflake",
	}
)

func (s *sheet) platform(settings catalog.Settings) string {
	for _, mark := range platformOfHeading {
		if s.has(mark[0]) {
			return mark[1]
		}
	}
	if settings.Platform != "" {
		return strings.TrimPrefix(settings.Platform, "urn:li:dataPlatform:")
	}
	for _, r := range s.rows {
		if platform := platformOfType[strings.ToUpper(s.cell(r, "datatype"))]; platform != "" {
			return platform
		}
	}
	if s.has("isupdatable") && s.has("udtname") {
		return "postgres"
	}
	return ""
}
