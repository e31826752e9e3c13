package redact

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// prose scrubs text that is not one JSON value: an error, a description, a query.
func (s *scrubber) prose(text string) string {
	// Objects within the text are scrubbed as JSON, unless they lie in a query or a value that goes whole.
	var out strings.Builder
	for from, tries := 0, 0; s.nesting < maxNesting && tries < 64; {
		at := strings.Index(text[from:], `{"`)
		if at < 0 {
			break
		}
		at += from
		if end := s.pairsEnd(text, at); end > at {
			from, tries = end, tries+1
			continue
		}
		decoder := jsontext.NewDecoder(strings.NewReader(text[at:]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		inner, err := readNode(decoder)
		if err != nil || sqlStart(text[:at]) >= 0 {
			from, tries = at+1, tries+1
			continue
		}
		end := at + int(decoder.InputOffset())
		out.WriteString(s.plain(text[:at]))
		out.WriteString(cmp.Or(s.nested(inner), text[at:end]))
		text, from = text[end:], 0
	}
	return out.String() + s.plain(text)
}

func (s *scrubber) plain(text string) string {
	if s.echoes != nil {
		return s.outsideURNs(text, func(part string) string {
			replaced := s.echoes.Replace(part)
			if replaced != part {
				s.count += max(1, strings.Count(replaced, Mask)-strings.Count(part, Mask))
			}
			return replaced
		})
	}
	text = s.tables(text)
	if start := sqlStart(text); start >= 0 {
		return s.patterns(s.pairs(text[:start]) + s.sql(text[start:], false))
	}
	return s.patterns(s.pairs(text))
}

func (s *scrubber) outsideURNs(text string, scrub func(string) string) string {
	if !strings.Contains(text, "urn:li:") {
		return scrub(text)
	}
	var out strings.Builder
	done := 0
	for _, at := range urnPattern.FindAllStringIndex(text, -1) {
		if isAsset(text[at[0]:at[1]]) {
			out.WriteString(scrub(text[done:at[0]]) + text[at[0]:at[1]])
			done = at[1]
		}
	}
	return out.String() + scrub(text[done:])
}

// hide returns what stands for a piece of text.
func (s *scrubber) hide(value string) string {
	if bare := strings.Trim(value, "\"' \t\r"); bare == "" || bare == Mask {
		return value
	}
	s.count++
	return Mask
}

var recognisable = lazy.Regexp(`[\pL\pN._%+-]+(?:@|%40)[\pL\pN-]+(?:\.[\pL\pN-]+)+` + // an address
	`|\b\d{3}-\d\d-\d{4}\b` + // a social security number
	`|\b\d{4}(?:[ -]\d{4}){3}\b` + // a card
	`|\+\d{1,3}[ -]?\(?\d{2,4}\)?[ -]?\d{3,4}[ -]?\d{3,4}\b`) // a phone

// patterns removes what is sensitive by its look alone.
func (s *scrubber) patterns(text string) string {
	if !strings.ContainsAny(text, "@%-+") && !strings.ContainsAny(text, "0123456789") {
		return text
	}
	return s.outsideURNs(text, func(part string) string { return recognisable.ReplaceAllStringFunc(part, s.hide) })
}

var (
	// A name of one or two words, and what ties it to a value.
	pairName = lazy.Regexp(`(?:([\pL\pN_]+) )?([\pL\pN_.-]+)\\?["'*)\x60]{0,2}[ \t]*(?:=>|[:=]=?)\*{0,2}[ \t]*`)
	nextPair = lazy.Regexp(`[\n;]|[,&]? +["']?[\pL_][\pL\pN_]*["']?[:=]|&[\pL_]+=`)
)

// pairs removes the values in email=..., 'ssn': '...' and Key (phone)=(...).
func (s *scrubber) pairs(text string) string {
	if !strings.ContainsAny(text, ":=") {
		return text
	}
	var out strings.Builder
	done := 0
	for _, at := range pairName.FindAllStringSubmatchIndex(text, -1) {
		if at[4] >= done && s.namesValue(text, at) {
			value := text[at[1] : at[1]+valueLength(text[at[1]:])]
			s.remember(strings.Trim(value, `"'()`))
			out.WriteString(text[done:at[1]] + s.hide(value))
			done = at[1] + len(value)
		}
	}
	return out.String() + text[done:]
}

// namesValue reports whether a match of pairName is sensitive.
func (s *scrubber) namesValue(text string, at []int) bool {
	name := text[at[4]:at[5]]
	return s.sensitive(name) || samples[s.fold(name)] || at[2] >= 0 && s.sensitive(text[at[2]:at[5]])
}

// pairsEnd returns where the last sensitive value that starts by an offset ends, or 0.
func (s *scrubber) pairsEnd(text string, offset int) (end int) {
	for _, at := range pairName.FindAllStringSubmatchIndex(text[:offset], -1) {
		if at[4] >= end && s.namesValue(text, at) {
			end = at[1] + valueLength(text[at[1]:])
		}
	}
	return end
}

// valueLength measures the value that text starts with. One that is cut short runs to the end.
func valueLength(text string) int {
	if text == "" || strings.IndexByte(`"'[{(`, text[0]) < 0 {
		if next := nextPair.FindStringIndex(text); next != nil {
			return next[0]
		}
		return len(text)
	}
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '[' || c == '{' || c == '(':
			depth++
		case c == ']' || c == '}' || c == ')':
			depth--
		}
		if depth == 0 && quote == 0 {
			return i + 1
		}
	}
	return len(text)
}

// tables removes the cells below a sensitive heading, in CSV, TSV and Markdown.
func (s *scrubber) tables(text string) string {
	if !strings.Contains(text, "\n") {
		return text
	}
	lines := strings.Split(text, "\n")
	var separator rune
	var heading []string
	// A query's list of columns is no heading.
	query := len(lines)
	if start := sqlStart(text); start >= 0 {
		query = strings.Count(text[:start], "\n")
	}
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			heading = nil
			continue
		}
		if heading == nil {
			if i < query || strings.HasPrefix(line, "|") {
				separator, heading = s.heading(line)
			}
			continue
		}
		switch cells := split(line, separator); {
		case strings.Trim(line, "|-:+ \r") == "":
		case len(cells) == len(heading):
			for c, name := range heading {
				if s.sensitive(name) {
					s.remember(strings.TrimSpace(cells[c]))
					cells[c] = s.hide(cells[c])
				}
			}
			lines[i] = join(cells, separator)
		case strings.ContainsRune(line, separator):
			// Which cell is which cannot be told.
			lines[i] = s.hide(line)
		}
	}
	return strings.Join(lines, "\n")
}

func (s *scrubber) heading(line string) (rune, []string) {
	for _, separator := range "|\t,;" {
		if !strings.ContainsRune(line, separator) {
			continue
		}
		// Any first row of Markdown is the heading, or a list of columns would lose its types.
		if cells := split(line, separator); separator == '|' || slices.ContainsFunc(cells, s.sensitive) {
			return separator, cells
		}
	}
	return 0, nil
}

func split(line string, separator rune) []string {
	if separator == '|' {
		return strings.Split(line, "|")
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma = separator
	cells, _ := reader.Read()
	return cells
}

func join(cells []string, separator rune) string {
	if separator == '|' {
		return strings.Join(cells, "|")
	}
	var line bytes.Buffer
	writer := csv.NewWriter(&line)
	writer.Comma = separator
	_ = writer.WriteAll([][]string{cells}) // A buffer takes all.
	return strings.TrimSuffix(line.String(), "\n")
}
