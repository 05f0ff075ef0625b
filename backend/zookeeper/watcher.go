package zookeeper

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/zkconn"
)

// pollPerName keeps a client that waits for thousands of names to a few requests a second. A watch
// is lost only with its link, and also fires when the holder's session expires.
const pollPerName = 500 * time.Millisecond

// watcher turns watches into hints. A watch fires once and ends with its link, so
// one goroutine keeps setting them again.
type watcher struct {
	nodes   tree // set by start
	notify  func(backend.Hint)
	woken   chan struct{}
	stopped chan struct{}
	life    context.Context
	stop    context.CancelFunc

	mu     sync.Mutex
	wanted map[string]backend.Hint // by node
	due    map[string]struct{}     // nodes whose watch must be set or removed
	absent map[string]struct{}     // nodes watched for their creation
	told   map[string]struct{}     // wanted nodes whose first hint has been sent
}

func newWatcher(notify func(backend.Hint)) *watcher {
	w := &watcher{
		notify: notify, woken: make(chan struct{}, 1), stopped: make(chan struct{}),
		wanted: map[string]backend.Hint{}, due: map[string]struct{}{}, absent: map[string]struct{}{}, told: map[string]struct{}{},
	}
	w.life, w.stop = context.WithCancel(context.Background())
	return w
}

func (w *watcher) start(nodes tree) {
	w.nodes = nodes
	if w.notify == nil {
		close(w.stopped)
		return
	}
	go w.run()
}

func (w *watcher) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *watcher) hint(hint backend.Hint) {
	if w.life.Err() == nil {
		w.notify(hint)
	}
}

func (w *watcher) Watch(req backend.WatchRequest) {
	w.eachNode(req, func(node string, hint backend.Hint) {
		w.wanted[node], w.due[node] = hint, struct{}{}
		delete(w.told, node)
	})
}

func (w *watcher) Unwatch(req backend.WatchRequest) {
	w.eachNode(req, func(node string, _ backend.Hint) {
		w.due[node] = struct{}{}
		delete(w.wanted, node)
		delete(w.told, node)
	})
}

func (w *watcher) eachNode(req backend.WatchRequest, do func(node string, hint backend.Hint)) {
	if w.notify == nil || w.life.Err() != nil || w.nodes.conn.Over() {
		return
	}
	defer w.wake()
	w.mu.Lock()
	defer w.mu.Unlock()
	each := func(parent dir, kind backend.HintKind, names []string) {
		for _, name := range names {
			if checkNames(name) == nil {
				do(parent.child(name), backend.Hint{Kind: kind, Name: name})
			}
		}
	}
	each(w.nodes.leases, backend.HintLease, req.Names)
	each(w.nodes.groups, backend.HintGroup, req.Groups)
	if req.Controls {
		do(string(w.nodes.controls()), backend.Hint{Kind: backend.HintControls})
	}
}

// fired runs on the driver's reading goroutine.
func (w *watcher) fired(event zk.Event) {
	w.mu.Lock()
	hint, wanted := w.wanted[event.Path]
	delete(w.absent, event.Path)
	if wanted {
		w.due[event.Path] = struct{}{}
	}
	w.mu.Unlock()
	if !wanted {
		return
	}
	w.wake()
	if hint.Kind == backend.HintLease && event.Type == zk.EventNodeDeleted {
		w.hint(hint)
	}
}

func (w *watcher) run() {
	defer close(w.stopped)
	var link *zkconn.Link
	for first := true; w.life.Err() == nil; first = false {
		over, now := w.nodes.conn.Over(), w.nodes.conn.Link()
		if link != nil && (now != link || over) {
			w.hint(backend.Hint{Kind: backend.HintsOff})
		}
		if over {
			w.hint(backend.Hint{Kind: backend.HintSession})
			return
		}
		fresh := now != nil && now != link
		if link = now; fresh {
			w.startOver()
			if !first {
				// Reconnecting renewed the session. Ask for a keep-alive, which extends the deadline.
				w.hint(backend.Hint{Kind: backend.HintSession})
			}
		}
		if link != nil {
			w.setDue(link)
		}
		if fresh {
			w.hint(backend.Hint{Kind: backend.HintsOn})
		}
		select {
		case <-w.woken:
		case <-w.life.Done():
		}
	}
}

func (w *watcher) startOver() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.absent)
	clear(w.told)
	for node := range w.wanted {
		w.due[node] = struct{}{}
	}
}

// setDue gives up if the link goes, as the next one starts over.
func (w *watcher) setDue(link *zkconn.Link) {
	w.mu.Lock()
	nodes := slices.Collect(maps.Keys(w.due))
	if len(nodes) > 0 {
		w.due = map[string]struct{}{}
	}
	w.mu.Unlock()
	_ = zkconn.Pipeline(w.life, len(nodes), func(i int) error {
		if w.nodes.conn.Link() != link {
			return errLinkChanged
		}
		w.set(nodes[i])
		return nil
	})
}

// set makes the server's watch on a node match what is wanted. If that fails,
// there is still the client's polling.
func (w *watcher) set(node string) {
	w.mu.Lock()
	hint, wanted := w.wanted[node]
	_, wasAbsent := w.absent[node]
	_, told := w.told[node]
	delete(w.absent, node)
	if wanted {
		w.told[node] = struct{}{}
	}
	w.mu.Unlock()
	if !wanted {
		// The driver cannot remove a watch. A watch on a missing node would stay on the
		// server for good, so fire it by creating and deleting the node in one transaction.
		if wasAbsent {
			_, _ = w.nodes.conn.Multi(w.nodes.ephemeral(node, ""), deletion(node))
		}
		return
	}
	exists, err := w.watch(node, hint.Kind)
	if err == nil && !exists {
		w.mu.Lock()
		w.absent[node] = struct{}{}
		w.mu.Unlock()
	}
	// While no watch was set, a whole term may have come and gone.
	if !told || !exists || hint.Kind != backend.HintLease {
		w.hint(hint)
	}
}

func (w *watcher) watch(node string, kind backend.HintKind) (exists bool, err error) {
	if kind != backend.HintGroup {
		return w.nodes.conn.WatchExistence(node)
	}
	for {
		if _, err = w.nodes.conn.WatchChildren(node); !errors.Is(err, zk.ErrNoNode) {
			return true, err
		}
		if exists, err = w.nodes.conn.WatchExistence(node); err != nil || !exists {
			return exists, err
		}
	}
}
