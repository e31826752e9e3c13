// Command reviews is one team's side of the rights example: a service that scores
// reviews, and the jobs that train and promote its model.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil-dev/counterfoil/integrations/rightsguard"
)

const (
	asset  = "urn:li:dataJob:(urn:li:dataFlow:(http,reviews,PROD),predict_api)"
	served = "served"
)

type model struct {
	Sources []string           `json:"sources"`
	Weights map[string]float64 `json:"weights"`
}

func main() {
	err := errors.New("usage: reviews serve ADDRESS COUNTERFOIL_URL | train DATABASE_URL VERSION | promote VERSION | cites FILE_OR_URL SOURCE")
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "serve":
		err = serve(args[1], args[2])
	case len(args) == 3 && args[0] == "train":
		err = train(context.Background(), args[1], args[2])
	case len(args) == 2 && args[0] == "promote":
		err = promote(args[1])
	case len(args) == 3 && args[0] == "cites":
		err = cites(args[1], args[2])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func file(version string) string { return "files/models/" + version + ".json" }

func serve(address, counterfoil string) error {
	guarded, err := rightsguard.Handler(predict(served), counterfoil, asset, nil)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /predict", guarded)
	mux.Handle("GET /approved/predict", predict("approved"))
	mux.Handle("GET /manifest", withModel(served, func(m model, _ *http.Request) any { return model{Sources: m.Sources} }))
	return (&http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe()
}

func predict(version string) http.Handler {
	return withModel(version, func(m model, r *http.Request) any {
		score := 0.0
		for word := range strings.FieldsSeq(strings.ToLower(r.FormValue("text"))) {
			score += m.Weights[word]
		}
		return map[string]float64{"score": score}
	})
}

func withModel(version string, answer func(model, *http.Request) any) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m, err := load(file(version))
		if err != nil {
			http.Error(w, "the model cannot be loaded", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer(m, r))
	})
}

func load(place string) (m model, err error) {
	if strings.HasPrefix(place, "http://") {
		response, err := http.Get(place)
		if err != nil {
			return m, err
		}
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&m)
		return m, err
	}
	data, err := os.ReadFile(place)
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(data, &m)
	return m, err
}

func train(ctx context.Context, database, version string) error {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var data []byte
	err = conn.QueryRow(ctx, `SELECT json_build_object('sources', array_agg(DISTINCT origin), 'weights', json_object_agg(word, weight))
		FROM reviews.features`).Scan(&data)
	if err != nil {
		return err
	}
	return os.WriteFile(file(version), data, 0o644)
}

func promote(version string) error {
	data, err := os.ReadFile(file(version))
	if err != nil {
		return err
	}
	if err := os.WriteFile(file(served)+".new", data, 0o644); err != nil {
		return err
	}
	return os.Rename(file(served)+".new", file(served))
}

// cites is a probe: it fails unless a model was trained on one source alone.
func cites(place, source string) error {
	m, err := load(place)
	if err != nil || slices.Equal(m.Sources, []string{source}) {
		return err
	}
	return fmt.Errorf("%s cites %v", place, m.Sources)
}
