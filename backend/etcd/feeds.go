package etcd

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/simba-go/simba/backend"
)

// topic is the keys of one name or one group, or the key that changes with every control.
type topic struct {
	// Hint is what a change of those keys means.
	backend.Hint
	// only narrows a name's topic to this key.
	only string
}

func wholeName(name string) topic {
	return topic{Hint: backend.Hint{Kind: backend.HintLease, Name: name}}
}

func (l layout) watchOf(t topic) *pb.WatchCreateRequest {
	below := func(prefix string) *pb.WatchCreateRequest {
		return &pb.WatchCreateRequest{Key: []byte(prefix), RangeEnd: endOf(prefix)}
	}
	switch {
	case t.only != "":
		return &pb.WatchCreateRequest{Key: []byte(t.only)}
	case t.Kind == backend.HintLease:
		return below(l.name(t.Name))
	case t.Kind == backend.HintGroup:
		return below(l.group(t.Name))
	}
	return &pb.WatchCreateRequest{Key: []byte(l.controlsRevision())}
}

// feed is etcd's watch of a topic. It begins at the present, since etcd serves a watch
// that begins in the past up to 100 ms late.
type feed struct {
	topic
	id    int64
	users int
	// since is the revision after which it has every change, or 0 until etcd has confirmed it.
	since int64
}

// probeID is that of a watch which is only made to get an answer. Those of feeds are higher.
const probeID = 1

// feeds is the watches of one stream.
type feeds struct {
	layout  layout
	byTopic map[topic]*feed
	byID    map[int64]*feed
	lastID  int64
	unsent  []*pb.WatchRequest
}

func newFeeds(l layout) *feeds {
	return &feeds{layout: l, byTopic: map[topic]*feed{}, byID: map[int64]*feed{}, lastID: probeID}
}

// join counts one more user of a topic's feed.
func (fs *feeds) join(t topic) *feed {
	f := fs.byTopic[t]
	if f == nil {
		fs.lastID++
		f = &feed{topic: t, id: fs.lastID}
		fs.byTopic[t], fs.byID[f.id] = f, f
		fs.create(f.id, fs.layout.watchOf(t))
	}
	f.users++
	return f
}

// leave keeps the feed until [feeds.prune], since a busy name is soon waited for again.
func (fs *feeds) leave(t topic) { fs.byTopic[t].users-- }

func (fs *feeds) prune() {
	for t := range fs.byTopic {
		fs.endIfUnused(t)
	}
}

func (fs *feeds) endIfUnused(t topic) {
	if f := fs.byTopic[t]; f != nil && f.users == 0 {
		delete(fs.byTopic, t)
		delete(fs.byID, f.id)
		fs.cancel(f.id)
	}
}

// covers says that every change of the topic after the revision is reported.
func (fs *feeds) covers(t topic, revision int64) bool {
	f := fs.byTopic[t]
	return f != nil && f.since != 0 && f.since <= revision
}

// probe asks for a sign of life. A request for progress would go unanswered until something is written.
func (fs *feeds) probe() {
	fs.create(probeID, &pb.WatchCreateRequest{Key: []byte(fs.layout.gate())})
	fs.cancel(probeID)
}

func (fs *feeds) create(id int64, req *pb.WatchCreateRequest) {
	req.WatchId = id
	fs.unsent = append(fs.unsent, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: req}})
}

func (fs *feeds) cancel(id int64) {
	req := &pb.WatchCancelRequest{WatchId: id}
	fs.unsent = append(fs.unsent, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: req}})
}
