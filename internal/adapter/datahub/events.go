package datahub

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// An EventQuery asks for the next events of one topic.
type EventQuery struct {
	// Topic is MetadataChangeLog_Versioned_v1 or MetadataChangeLog_Timeseries_v1,
	// whatever the topics are called in Kafka.
	Topic string
	// Cursor is from the last call. Without one, reading starts Lookback ago,
	// which is rounded up to days, or else now.
	Cursor   string
	Lookback time.Duration
	// Limit is the most events to return. The default is 100.
	Limit int
	// Wait is how long DataHub may take to fill the page, from one second to ten.
	Wait time.Duration
}

// Poll returns change events, each in Avro's JSON encoding, and the cursor that
// follows them. DataHub returns what it has when its time is up, so a short page says
// nothing of the backlog. It keeps no cursor, so store this one with the work that the
// events cause. Poll needs DataHub 1.3 or later, and makes one attempt.
func (c *Client) Poll(ctx context.Context, q EventQuery) (events [][]byte, cursor string, err error) {
	const day = 24 * time.Hour
	query := url.Values{"topic": {q.Topic}, "pollTimeoutSeconds": {strconv.Itoa(max(int(q.Wait.Seconds()), 1))}}
	if q.Limit > 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	if q.Cursor != "" {
		query.Set("offsetId", q.Cursor)
	} else if q.Lookback > 0 {
		query.Set("lookbackWindowDays", strconv.FormatInt(int64((q.Lookback-1)/day+1), 10))
	}
	var page struct {
		Cursor string `json:"offsetId"`
		Error  string `json:"errorMessage"`
		Events []struct {
			Value string `json:"value"`
		} `json:"events"`
	}
	err = c.do(ctx, request{
		method: http.MethodGet, path: "/openapi/v1/events/poll?" + query.Encode(), noRetry: true,
		action: "poll for changes", privilege: "the privilege Get Metadata Change Log Events (" + GetEvents + ")",
	}, &page)
	var failure *Error
	switch {
	case errors.As(err, &failure) && failure.Status == http.StatusNotFound:
		return nil, "", &Error{Status: failure.Status, text: "cannot poll for changes: DataHub has no events API at this URL; it needs 1.3 or later"}
	case err != nil:
		return nil, "", err
	case page.Error != "" || page.Cursor == "":
		return nil, "", &Error{Status: http.StatusOK, text: "cannot poll for changes: DataHub's answer has no cursor. " + c.printable(page.Error)}
	}
	for _, event := range page.Events {
		events = append(events, []byte(event.Value))
	}
	return events, page.Cursor, nil
}

// UsesPgQueue reports whether DataHub's events go through PostgreSQL in place of Kafka.
func (c *Client) UsesPgQueue(ctx context.Context) (bool, error) {
	config, err := c.readConfig(ctx)
	if err != nil || config.PgQueue == nil {
		return false, err
	}
	// The queue can be set up and not used. Only an administrator's token can find that out.
	var active struct {
		Transport string `json:"transport"`
	}
	_ = c.do(ctx, request{method: http.MethodGet, path: "/openapi/operations/messaging/transport", noRetry: true}, &active)
	return !strings.EqualFold(active.Transport, "kafka"), nil
}
