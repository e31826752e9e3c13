package usage

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// Loaders spell one document as a path, a URL or a title. Digests match only if they are equal,
// so a retrieval also lists those of what the spellings share: a stem, and the folder above it.

// anyFolder stands for every folder. No stem can be spelled so.
const anyFolder = "*"

// A location is what is left of a document's name in every spelling.
type location struct {
	folder, stem string
	// part is set if the name went on to a page or a chunk.
	part bool
}

func (l location) keyIn(key *dbom.CommitmentKey, folder string) string {
	return key.Document("\x00" + folder + "/" + l.stem)
}

// SpellingKeys returns the digests that a retrieval lists for a name, besides the name's own.
func SpellingKeys(key *dbom.CommitmentKey, name string) []string {
	switch l := locate(name); {
	case l.stem == "":
		return nil
	case l.folder == "":
		return []string{l.keyIn(key, "")}
	default:
		return []string{l.keyIn(key, l.folder), l.keyIn(key, anyFolder)}
	}
}

// SoughtKeys returns the digests by which a recall finds other spellings of a name. The similar
// ones agree with it as far as both go. A namesake is in another folder, or is another part.
func SoughtKeys(key *dbom.CommitmentKey, name string) (similar, namesakes []string) {
	l := locate(name)
	bare, anywhere := l.keyIn(key, ""), l.keyIn(key, anyFolder)
	switch {
	case l.stem == "":
		return nil, nil
	case l.part:
		return nil, []string{bare, anywhere}
	case l.folder == "":
		return []string{bare, anywhere}, nil
	}
	return []string{bare, l.keyIn(key, l.folder)}, []string{anywhere}
}

var (
	// fileName has the stem, and what follows the extensions.
	fileName = lazy.Regexp(`^(.+?)(?:\.(?:pdf|docx?|md|mdx|markdown|txt|html?|xml|rst|rtf|odt|pptx?|xlsx?|csv|jsonl?|ya?ml|epub|aspx?|php|gz))+(\PL.*)?$`)
	partName = lazy.Regexp(`^(.+?)[\W_]+(?:chunk|page|part)[\W_]*\d+$`)
)

var (
	// viewNames end an address, and name no document.
	viewNames = []string{"", "index", "indexhtml", "indexhtm", "indexphp", "defaultaspx", "edit", "view", "preview", "download", "raw", "content", "latest"}
	// namingParameters name the document in a URL's query.
	namingParameters = []string{"id", "docid", "documentid", "pageid", "fileid", "articleid", "curid", "p", "file", "title"}
)

func locate(name string) (l location) {
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), `\`, "/")
	name = strings.Replace(name, "#/", "/", 1) // A page that routes in the browser.
	if before, fragment, found := strings.Cut(name, "#"); found && before != "" && !fileName.MatchString(fragment) {
		name, l.part = before, true
	}
	if _, address, found := strings.Cut(name, "://"); found {
		name = address
	}
	if path, query, _ := strings.Cut(name, "?"); strings.Contains(query, "=") {
		name = path + "/" + namedIn(query)
	}
	if plain, err := url.PathUnescape(name); err == nil {
		name = strings.ToLower(plain)
	}
	segments := strings.Split(name, "/")
	for i := len(segments) - 1; i >= 0; i-- {
		stem, part := stemOf(segments[i])
		if stem != "" {
			l.stem, l.part = stem, l.part || part
		}
		if !slices.Contains(viewNames, Letters(segments[i])) {
			if i > 0 {
				l.folder = Letters(segments[i-1])
			}
			break
		}
	}
	return l
}

func namedIn(query string) string {
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); slices.Contains(namingParameters, Letters(name)) {
			return value
		}
	}
	return ""
}

func stemOf(segment string) (stem string, part bool) {
	if strings.Contains(segment, ".") {
		if found := fileName.FindStringSubmatch(segment); found != nil {
			segment, part = found[1], Letters(found[2]) != ""
		}
	}
	if strings.Contains(segment, "chunk") || strings.Contains(segment, "pa") {
		if found := partName.FindStringSubmatch(segment); found != nil {
			segment, part = found[1], true
		}
	}
	return Letters(segment), part
}

// Letters returns only the letters and digits of a name, in lower case and without accents.
func Letters(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKD.String(name))
}
