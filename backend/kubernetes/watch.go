package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

const (
	firstWatchPause = 100 * time.Millisecond
	maxWatchPause   = 10 * time.Second
	// minWatchSeconds is how long the server is asked to keep a watch open, at least.
	minWatchSeconds = 300
)

var errWatchEnded = errors.New("the API server ended a watch at once")

// run keeps one watch open for the session. It leaves out the names that are only held, so their
// writes of state reach nobody: a release makes the Lease appear, and a grant makes it vanish.
func (w *watcher) run(ctx context.Context) {
	warned := false
	for pause := firstWatchPause; ; pause = min(2*pause, maxWatchPause) {
		began := time.Now()
		err := w.follow(ctx)
		if w.setOn(false); time.Since(began) > maxWatchPause {
			pause = firstWatchPause
		}
		if errors.Is(err, backend.ErrRefused) && !warned {
			warned = true
			w.session.logger.Warn("cannot watch Leases, so releases are found by polling", "error", err)
		}
		wait := pause
		if status, ok := errors.AsType[*statusError](err); ok && status.Code == http.StatusTooManyRequests {
			wait = max(wait, status.retryAfter)
		}
		if clock.Pause(ctx, wait+rand.N(wait/2)) != nil {
			return
		}
	}
}

// follow returns when events may have been missed.
func (w *watcher) follow(ctx context.Context) error {
	sessions, err := w.session.list(ctx, kindSession.selector())
	if err != nil {
		return err
	}
	clear(w.shards)
	for _, l := range sessions.Items {
		w.session.endOf(l)
	}
	for revision := sessions.Metadata.ResourceVersion; ; {
		began := time.Now()
		if revision, err = w.stream(ctx, revision); err != nil {
			return err
		}
		if time.Since(began) < time.Second {
			return errWatchEnded
		}
	}
}

// stream gives the revision from which to go on, if the server ended the watch in good order.
func (w *watcher) stream(ctx context.Context, revision string) (string, error) {
	body, _, err := w.session.api.send(ctx, request{method: http.MethodGet, query: url.Values{
		"watch": {"true"}, "resourceVersion": {revision}, "allowWatchBookmarks": {"true"},
		"labelSelector":  {w.session.selector(useLabel+"!="+useHeld, kindLabel+"!="+string(kindMarker))},
		"timeoutSeconds": {strconv.Itoa(minWatchSeconds + rand.N(minWatchSeconds))},
	}})
	if err != nil {
		return "", err
	}
	defer body.Close()
	w.setOn(true)
	for events := json.NewDecoder(body); ; {
		var event struct {
			Type   string `json:"type"`
			Object struct {
				lease
				statusError
			} `json:"object"`
		}
		if err := events.Decode(&event); errors.Is(err, io.EOF) {
			return revision, nil
		} else if err != nil {
			return "", err
		}
		l := &event.Object.lease
		l.read.answered, revision = time.Now(), l.Metadata.ResourceVersion
		switch event.Type {
		case "ERROR":
			return "", &event.Object.statusError
		case "ADDED", "MODIFIED", "DELETED":
			w.saw(l, event.Type == "DELETED")
		}
	}
}
