package etcd

import (
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
)

// history notices when etcd's revision goes back, as it does in a restore.
type history struct {
	mu      sync.Mutex
	highest int64
	wholeAt time.Time // when highest was last seen
	// lostAfter is when the store was last whole before a loss that no recovery covers yet, or zero.
	lostAfter time.Time
}

func (h *history) latest() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.highest
}

// note takes the revision of an answer, and the latest one from before its request.
func (h *history) note(before, revision int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case revision < before && before <= h.highest:
		h.lostAfter = h.wholeAt
		fallthrough
	case revision >= h.highest:
		h.highest, h.wholeAt = revision, time.Now()
	}
}

// loss is nil if there is none to report. Once it is reported, call done.
func (h *history) loss() (loss *backend.Loss, done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	lostAfter := h.lostAfter
	if lostAfter.IsZero() {
		return nil, nil
	}
	return &backend.Loss{Within: time.Since(lostAfter)}, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.lostAfter.Equal(lostAfter) {
			h.lostAfter = time.Time{}
		}
	}
}
