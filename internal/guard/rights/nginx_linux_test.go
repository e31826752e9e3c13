//go:build integration

package rights_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestTheManualsNginxRecipePassesOnARefusalAndFailsClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.contain(rights.Escalated)
	s := servetest.StartIn(t, w.Home.Home)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))
	defer service.Close()

	frozen, allowed := behindNginx(t, service.URL, s.API, api), behindNginx(t, service.URL, s.API, volume)
	equal(t, "frozen and allowed", []int{frozen(), allowed()}, "[451 202]")
	s.Stop(t)
	equal(t, "without serve", []int{frozen(), allowed()}, "[503 503]")
}

// behindNginx guards a service with the recipe, and returns what gets the status of a request to it.
func behindNginx(t *testing.T, service, counterfoil, urn string) func() int {
	recipe := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(rt.Must(os.ReadFile(testenv.Path("docs", "guides", "rights.md"))))[1]
	locations := strings.NewReplacer("http://127.0.0.1:8000", service, "http://127.0.0.1:8470", counterfoil, "URN", url.QueryEscape(urn)).Replace(string(recipe))
	dir := rt.Must(os.MkdirTemp("", "nginx")) // t.TempDir is too long for a socket.
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket, config := filepath.Join(dir, "s"), filepath.Join(dir, "nginx.conf")
	const frame = "daemon off; master_process off; pid pid; events {} http { access_log off; server { listen unix:%s;\n%s}}"
	rt.Must(0, os.WriteFile(config, fmt.Appendf(nil, frame, socket, locations), 0o600))
	nginx := exec.CommandContext(t.Context(), "nginx", "-p", dir, "-c", config, "-e", "stderr")
	nginx.Stderr = t.Output()
	if err := nginx.Start(); err != nil {
		t.Fatalf("%v; scripts/integration installs nginx", err)
	}
	t.Cleanup(func() { _ = nginx.Wait() })
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	servetest.Eventually(t, "nginx listens", func() bool {
		conn, err := dial(t.Context(), "", "")
		return err == nil && conn.Close() == nil
	})
	client := http.Client{Transport: &http.Transport{DialContext: dial}}
	return func() int {
		answer, err := client.Post("http://shop.example.com/predict?id=1", "text/plain", strings.NewReader("a review"))
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		return answer.StatusCode
	}
}
