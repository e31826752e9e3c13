package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// A stage runs commands and shows them. After its first failure it does nothing.
type stage struct {
	ctx     context.Context
	command Command
	out     io.Writer
	styled  bool
	err     error
}

// Styles of a terminal.
const (
	plain = ""
	bold  = "\x1b[1m"
	cyan  = "\x1b[36m"
)

const width = 100

func (s *stage) print(style, line string) {
	if s.styled && style != plain {
		line = style + line + "\x1b[0m"
	}
	if s.err == nil {
		_, s.err = fmt.Fprintln(s.out, line)
	}
}

func (s *stage) heading(text string) {
	s.print(plain, "")
	s.print(bold, text)
}

// say prints a paragraph.
func (s *stage) say(text string) { s.wrap(strings.ReplaceAll(text, "\n", " "), "") }

// wrap breaks a line between words, and indents what follows.
func (s *stage) wrap(line, indent string) {
	for utf8.RuneCountInString(line) > width {
		cut := strings.LastIndexByte(string([]rune(line)[:width+1]), ' ')
		if cut <= len(indent) {
			break
		}
		s.print(plain, line[:cut])
		line = indent + line[cut+1:]
	}
	s.print(plain, line)
}

func (s *stage) show(commandLine string) { s.print(cyan, "  $ "+commandLine) }

var bare = lazy.Regexp(`^[\w./:=,-]+$`)

// quote makes one word of text for a POSIX shell.
func quote(text string) string {
	if bare.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func commandLine(args []string) string {
	line := "counterfoil"
	for _, arg := range args {
		line += " " + quote(arg)
	}
	return line
}

// quietly runs a command that must end with a status. It returns its results, and
// those together with its notes.
func (s *stage) quietly(status int, args ...string) (results, all string) {
	if s.err != nil {
		return "", ""
	}
	var stdout, both strings.Builder
	if got := s.command(s.ctx, args, strings.NewReader(""), io.MultiWriter(&stdout, &both), &both); got != status {
		s.err = fmt.Errorf("the demo expected exit status %d and got %d from %s\n%s", status, got, commandLine(args), &both)
	}
	return stdout.String(), both.String()
}

// lookUp returns the start of the id on the first line that a command lists.
func (s *stage) lookUp(args ...string) string {
	results, _ := s.quietly(0, append(args, "--json")...)
	return hashid.Short(gjson.Get(results, "id").Str + gjson.Get(results, "plan").Str)
}

var (
	longID  = lazy.Regexp(`\b(?:\w+:sha256:|ed25519:)([0-9a-f]{12})[0-9a-f]{52}\b`)
	dataset = lazy.Regexp(`urn:li:dataset:\([^()]*\)`)
)

// run shows a command, and those lines of its output that match a pattern.
func (s *stage) run(status int, pattern string, args ...string) {
	s.show(commandLine(args))
	_, output := s.quietly(status, args...)
	wanted := regexp.MustCompile(pattern)
	for line := range strings.Lines(dataset.ReplaceAllStringFunc(longID.ReplaceAllString(output, "$1"), query.ShortName)) {
		line = strings.TrimRight(line, " \n")
		if line != "" && wanted.MatchString(line) {
			s.wrap("    "+line, strings.Repeat(" ", 6+len(line)-len(strings.TrimLeft(line, " "))))
		}
	}
}

// save shows a command whose results go to a file.
func (s *stage) save(path string, args ...string) {
	s.show(commandLine(args) + " > " + path)
	results, _ := s.quietly(0, args...)
	s.write(path, results)
}

func (s *stage) write(path, content string) {
	if s.err == nil {
		s.err = os.WriteFile(path, []byte(content), 0o600)
	}
}

// replace copies a file with one text put for the first of another.
func (s *stage) replace(from, to, old, text string) {
	data, err := os.ReadFile(from)
	if s.err == nil {
		s.err = err
	}
	s.write(to, strings.Replace(string(data), old, text, 1))
}
