package etcd

import (
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// floor is what a client knows of the highest token of some names. A token is the node's
// time unless that is not above the floor, so tokens rise whatever the clocks say, and a
// restore, which takes the floor and etcd's revisions back, does not take them back.
type floor struct {
	key     string
	token   int64
	missing bool
}

func decodeFloor(key string, kv keyValue) (floor, error) {
	if kv == nil {
		return floor{key: key, missing: true}, nil
	}
	token, err := strconv.ParseInt(string(kv.Value), 10, 64)
	if err != nil || token < 0 || sortable(token) != string(kv.Value) {
		return floor{}, damaged(kv)
	}
	return floor{key: key, token: token}, nil
}

func (f floor) next(now time.Time) int64 { return max(f.token+1, now.UnixMicro()) }

func (f floor) isBelow(token int64) condition {
	if f.missing {
		return writtenAt(f.key, 0)
	}
	return valueIs(f.key, pb.Compare_LESS, sortable(token))
}

func (f floor) raise(token int64) op { return put(f.key, sortable(token), forGood) }
