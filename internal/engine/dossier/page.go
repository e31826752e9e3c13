package dossier

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strings"

	"github.com/counterfoil-dev/counterfoil/integrations/verifier"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/check.js
	checkScript string
	//go:embed page/words.js
	wordsScript string
	//go:embed page/decision.js
	decisionScript string
	//go:embed page/page.js
	pageScript string
)

// Page returns a dossier with no proof in it. Its checks are those of the browser verifier.
// Its content security policy names the script and the style by their hashes, so that a
// browser runs neither once it has been edited.
func Page() string {
	script := verifier.Scripts(func(id string) bool {
		return !strings.HasPrefix(id, "page") || id == "page-words" || id == "page-elements"
	}) + "{\n" + checkScript + wordsScript + decisionScript + pageScript + "}\n" // The block keeps its names apart from the verifier's.
	return strings.NewReplacer(
		"{{script}}", script, "{{script-hash}}", sourceHash(script),
		"{{style}}", pageStyle, "{{style-hash}}", sourceHash(pageStyle),
	).Replace(pageHTML)
}

func sourceHash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
