package etcd

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/simba-go/simba/backend"
)

// neverWritten is the revision of a store that has had no control.
const neverWritten = "none"

// decodeControls reads values of the form VERSION, a newline and the bytes. One that is
// damaged counts as none, so that it stops no node and can be written anew.
func (l layout) decodeControls(kvs []keyValue) map[string]backend.Control {
	controls := map[string]backend.Control{}
	for _, kv := range kvs {
		head, value, _ := strings.Cut(string(kv.Value), "\n")
		if version, err := strconv.ParseInt(head, 10, 64); err == nil && version > 0 {
			controls[strings.TrimPrefix(string(kv.Key), l.controls())] = backend.Control{Version: version, Value: []byte(value)}
		}
	}
	return controls
}

func (s *session) ReadControls(ctx context.Context, req backend.ReadControlsRequest) (backend.ReadControlsResult, error) {
	revision, wanted := get(s.controlsRevision()), getAll(s.controls())
	if req.Key != "" {
		wanted, req.Unless = get(s.controls()+req.Key), ""
	}
	res, err := s.txn(ctx, &pb.TxnRequest{
		Compare: []condition{valueIs(s.controlsRevision(), pb.Compare_EQUAL, req.Unless)},
		Success: []op{revision},
		Failure: []op{revision, wanted},
	})
	if err != nil {
		return backend.ReadControlsResult{}, err
	}
	read := backend.ReadControlsResult{Revision: neverWritten}
	if kv := single(res.Responses[0]); kv != nil {
		read.Revision = cmp.Or(string(kv.Value), neverWritten)
	}
	if !res.Succeeded {
		read.Controls = s.decodeControls(found(res.Responses[1]))
	}
	return read, nil
}

func (s *session) WriteControl(ctx context.Context, req backend.WriteControlRequest) error {
	key := s.controls() + req.Key
	change := put(key, fmt.Sprintf("%d\n%s", req.Control.Version, req.Control.Value), forGood)
	if len(req.Control.Value) == 0 {
		change = remove(key)
	}
	for range maxRounds {
		answers, err := s.run(ctx, get(key))
		if err != nil {
			return err
		}
		switch stored := s.decodeControls(found(answers[0]))[req.Key].Version; {
		case req.IsDone(stored):
			return nil
		case !req.Follows(stored):
			return fmt.Errorf("%w: the control has changed", backend.ErrStaleWrite)
		}
		// The revision is drawn at random, since etcd's own would come again after a restore.
		res, err := s.txn(ctx, &pb.TxnRequest{
			Compare: []condition{writtenAt(key, revisionOf(single(answers[0])))},
			Success: []op{change, put(s.controlsRevision(), backend.NewSessionID(), forGood)},
		})
		if err != nil || res.Succeeded {
			return err
		}
	}
	return errContended
}
