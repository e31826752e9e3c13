package verify_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const module = "github.com/counterfoil-dev/counterfoil/"

// What an auditor has to trust is kept to the standard library, without its
// network and database code, and to these.
var allowed = []string{
	"github.com/go-json-experiment/json", "golang.org/x/mod/sumdb/note", "golang.org/x/text",
	"github.com/oasisprotocol/curve25519-voi", "golang.org/x/sys/cpu", "golang.org/x/crypto/chacha20", "golang.org/x/crypto/internal/alias", module + "internal/format/fastsig",
	module + "internal/format/strictjson", module + "internal/base/textfile", module + "internal/format/tree", module + "internal/base/ordered",
	module + "internal/base/lazy", module + "internal/base/set", module + "internal/format/cosignature", module + "internal/format/timestamp",
	module + "internal/format/hashid",
}

// Package x509, which checks the certificates of timestamp authorities, parses
// addresses with these. The rules read documents' URLs, without package net.
var forAddresses = []string{"net", "net/netip", "net/url"}

// The verifier's command recomputes campaigns with the engine's own rules. Package change,
// whose types they use, brings the reader of SQL's types.
var rules = []string{"internal/asset/recompute", "internal/asset/linkage", "internal/asset/materiality", "internal/asset/usage", "internal/asset/urn", "internal/asset/change", "internal/sql/ddl", "internal/sql/sqlscan"}

func TestImportBoundary(t *testing.T) {
	testenv.Long(t)
	layers := [][]string{{"dbom"}, {"internal/format/statement"}, {"trust"}, {"receipt"}, {"verify"}, {"cmd/counterfoil-verify", "internal/cli/verifycmd", "internal/format/glassbox", "internal/format/dossierfile"}}
	layers = slices.Insert(layers, len(layers)-1, rules)
	permitted := slices.Clone(allowed)
	for _, layer := range layers {
		for _, name := range layer {
			permitted = append(permitted, module+name)
		}
		for _, system := range []string{"linux", "darwin", "windows"} {
			list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}} {{.Standard}}", module+layer[0])
			list.Env, list.Stderr = append(os.Environ(), "GOOS="+system), t.Output()
			out, err := list.Output()
			if err != nil || !strings.Contains(string(out), "crypto/sha256 true") {
				t.Fatalf("go list: %v", err)
			}
			for line := range strings.Lines(string(out)) {
				path, standard, _ := strings.Cut(strings.TrimSpace(line), " ")
				parses := strings.Contains(string(out), "crypto/x509 true") || layer[0] == rules[0] && path != "net"
				if parses && slices.Contains(forAddresses, path) {
					continue
				}
				within := func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") }
				if slices.ContainsFunc([]string{"net", "database", "os/exec", "encoding/json"}, within) || standard != "true" && !slices.ContainsFunc(permitted, within) {
					t.Errorf("on %s, %s imports %s", system, layer[0], path)
				}
			}
		}
	}
}
