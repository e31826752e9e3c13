package proxy

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

// switches start the names of the variables that choose the tools of DataHub's
// server and what they do. A held call runs with the values that it was held with.
var switches = []string{"TOOLS_IS_", "SAVE_DOCUMENT_", "DATAHUB_MCP_", "DATA_QUALITY_TOOLS_ENABLED=", "SEMANTIC_SEARCH_ENABLED="}

// Command returns the address of a server on stdio, in a form that means the same
// from another folder and with another PATH.
func Command(argv []string) (address wire.Address, err error) {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return address, fmt.Errorf("cannot find the MCP server: %w; after -- give its program and then each argument, as separate words", err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return address, err
	}
	address.Command = append([]string{path}, argv[1:]...)
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		if slices.ContainsFunc(switches, func(prefix string) bool { return strings.HasPrefix(variable, prefix) }) {
			address.Env = append(address.Env, variable)
		}
	}
	address.Dir, err = os.Getwd()
	return address, err
}

// Remote returns the address of a server on streamable HTTP. The token file may be "".
func Remote(location, tokenFile string) (address wire.Address, err error) {
	switch parsed, err := url.Parse(location); {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return address, errors.New("--upstream needs a URL such as http://localhost:8000/mcp")
	case parsed.User != nil:
		return address, errors.New("--upstream must not hold credentials, since approvers see it; use --upstream-token-file")
	}
	address.URL = location
	if tokenFile == "" {
		return address, nil
	}
	if _, err := textfile.Secret("", tokenFile); err != nil {
		return address, fmt.Errorf("cannot read the MCP server's token: %w", err)
	}
	address.TokenFile, err = filepath.Abs(tokenFile)
	return address, err
}
