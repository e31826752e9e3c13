// Package openlineage reads OpenLineage events: as a catalog ([Log.Snapshot]), and as checks
// and rebuilds ([Log.Results]).
package openlineage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// An event is about a run, or else about only a job or only a dataset.
type event struct {
	Type string `json:"eventType"`
	Time string `json:"eventTime"`
	Run  struct {
		ID     string `json:"runId"`
		Facets struct {
			ExtractionError *struct{} `json:"extractionError"`
			Parent          struct {
				Run struct {
					ID string `json:"runId"`
				} `json:"run"`
			} `json:"parent"`
			Dbt struct {
				FullRefresh bool `json:"full_refresh"`
			} `json:"dbt_run"`
		} `json:"facets"`
	} `json:"run"`
	Job struct {
		name   `json:",embed"`
		Facets struct {
			SQL struct {
				Query string `json:"query"`
			} `json:"sql"`
			Type struct {
				Integration string `json:"integration"`
			} `json:"jobType"`
		} `json:"facets"`
	} `json:"job"`
	Inputs  []dataset `json:"inputs"`
	Outputs []dataset `json:"outputs"`
	Dataset *dataset  `json:"dataset"`

	at time.Time
	// earlier marks one that was kept from an earlier delivery.
	earlier bool
}

type name struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type dataset struct {
	name        `json:",embed"`
	Facets      facets `json:"facets"`
	InputFacets facets `json:"inputFacets"`
}

type facets struct {
	Schema struct {
		Fields []field `json:"fields"`
	} `json:"schema"`
	ColumnLineage *columnLineage `json:"columnLineage"`
	Quality       struct {
		Assertions []assertion `json:"assertions"`
	} `json:"dataQualityAssertions"`
	Lifecycle struct {
		Change string `json:"lifecycleStateChange"`
	} `json:"lifecycleStateChange"`
	Type struct {
		Name string `json:"datasetType"`
	} `json:"datasetType"`
	Symlinks struct {
		Identifiers []struct {
			name `json:",embed"`
			Type string `json:"type"`
		} `json:"identifiers"`
	} `json:"symlinks"`
	Ownership struct {
		Owners []name `json:"owners"`
	} `json:"ownership"`
	Documentation struct {
		Description string `json:"description"`
	} `json:"documentation"`
	DbtModel struct {
		Config struct {
			Materialized string `json:"materialized"`
		} `json:"config"`
	} `json:"dbt_model"`
}

type field struct {
	Name        string  `json:"name"`
	Type        string  `json:"type"`
	Description string  `json:"description"`
	Fields      []field `json:"fields"`
}

type columnLineage struct {
	Fields map[string]struct {
		Inputs []inputField `json:"inputFields"`
	} `json:"fields"`
	// Dataset holds the columns that decide the rows.
	Dataset []inputField `json:"dataset"`
}

type inputField struct {
	name            `json:",embed"`
	Field           string `json:"field"`
	Transformations []struct {
		Type    string `json:"type"`
		Subtype string `json:"subtype"`
	} `json:"transformations"`
}

type assertion struct {
	Assertion string `json:"assertion"`
	Name      string `json:"name"`
	Column    string `json:"column"`
	Success   *bool  `json:"success"`
	Severity  string `json:"severity"`
	Status    string `json:"status"`
}

// A Log holds events, which may be added in any order. The zero value is empty.
type Log struct{ events []*event }

// AddFile is [Log.Add] for a file, which errors name.
func (l *Log) AddFile(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := l.Add(data); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// Add takes one event, an array of them, or one a line. After an error it has added none.
func (l *Log) Add(data []byte) error {
	text, err := textfile.Text(data)
	if err != nil {
		return err
	}
	var events []*event
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		start := decoder.InputOffset()
		if kind := decoder.PeekKind(); kind == ']' || kind == '[' && decoder.StackDepth() == 0 {
			_, err = decoder.ReadToken()
		} else {
			events = append(events, new(event))
			err = events[len(events)-1].decode(decoder)
		}
		if errors.Is(err, io.EOF) {
			l.events = append(l.events, events[:len(events)-1]...)
			return nil
		}
		if err != nil {
			before := text[:len(text)-len(bytes.TrimLeft(text[start:], " \t\r\n,"))]
			return fmt.Errorf("line %d: not an OpenLineage event: %w", 1+bytes.Count(before, []byte("\n")), err)
		}
	}
}

func (e *event) decode(decoder *jsontext.Decoder) error {
	if err := json.UnmarshalDecode(decoder, e); err != nil {
		return err
	}
	at, err := catalog.ParseTime(e.Time)
	if err != nil {
		return errors.New("eventTime must be a time with a zone, such as 2026-12-01T09:00:00Z")
	}
	e.at, e.Type = at.UTC(), strings.ToUpper(e.Type)
	if e.Job.Name == "" && e.Dataset == nil {
		return errors.New("it needs a job or a dataset")
	}
	if slices.ContainsFunc(e.datasets(), func(d dataset) bool { return d.Name == "" || d.Namespace == "" }) {
		return errors.New("each dataset needs a namespace and a name")
	}
	return nil
}

func (e *event) datasets() []dataset {
	if e.Dataset != nil {
		return []dataset{*e.Dataset}
	}
	return slices.Concat(e.Inputs, e.Outputs)
}

// A run is the events that share a run's id, in order of time. What they say adds up.
type run []*event

// runs returns them in order of their last events.
func (l *Log) runs() (runs []run) {
	events := slices.Clone(l.events)
	slices.SortStableFunc(events, func(a, b *event) int { return a.at.Compare(b.at) })
	index := map[string]int{}
	for _, e := range events {
		i, known := index[e.Run.ID]
		if !known || e.Run.ID == "" {
			i, index[e.Run.ID] = len(runs), len(runs)
			runs = append(runs, nil)
		}
		runs[i] = append(runs[i], e)
	}
	slices.SortStableFunc(runs, func(a, b run) int { return a[len(a)-1].at.Compare(b[len(b)-1].at) })
	return runs
}

// ended returns the run's last event of one of the types, or nil.
func (r run) ended(types ...string) *event {
	for _, e := range slices.Backward(r) {
		if slices.Contains(types, e.Type) {
			return e
		}
	}
	return nil
}

func (r run) isDbt() bool { return slices.ContainsFunc(r, (*event).isDbt) }

func (e *event) isDbt() bool { return strings.EqualFold(e.Job.Facets.Type.Integration, "dbt") }
