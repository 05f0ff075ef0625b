package etcd

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
)

type (
	op        = *pb.RequestOp
	condition = *pb.Compare
	keyValue  = *mvccpb.KeyValue
)

const (
	// maxOps leaves room for the operations of a nested transaction, which count towards
	// the servers' default limit of 128.
	maxOps = 120
	// maxTxnBytes is well below the servers' default limit of 1.5 MiB.
	maxTxnBytes = 512 << 10
	// maxParallel is how many requests one call has in flight.
	maxParallel = 8
	// maxRounds bounds how often a call reads again because another client wrote first.
	maxRounds = 8
)

func ranged(req *pb.RangeRequest) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: req}}
}

func endOf(prefix string) []byte { return []byte(clientv3.GetPrefixRangeEnd(prefix)) }

func get(key string) op { return ranged(&pb.RangeRequest{Key: []byte(key)}) }

func getAll(prefix string) op {
	return ranged(&pb.RangeRequest{Key: []byte(prefix), RangeEnd: endOf(prefix)})
}

func getKeys(prefix string) op {
	return ranged(&pb.RangeRequest{Key: []byte(prefix), RangeEnd: endOf(prefix), KeysOnly: true})
}

// forGood is the lease of a key that has none.
const forGood = 0

func put(key, value string, lease int64) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(key), Value: []byte(value), Lease: lease}}}
}

func deleting(req *pb.DeleteRangeRequest) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: req}}
}

func remove(key string) op { return deleting(&pb.DeleteRangeRequest{Key: []byte(key)}) }

func removeAll(prefix string) op {
	return deleting(&pb.DeleteRangeRequest{Key: []byte(prefix), RangeEnd: endOf(prefix)})
}

func nested(txn *pb.TxnRequest) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: txn}}
}

func onlyIf(c condition, then ...op) op {
	return nested(&pb.TxnRequest{Compare: []condition{c}, Success: then})
}

// valueIs never holds for a missing key, whatever the relation.
func valueIs(key string, relation pb.Compare_CompareResult, value string) condition {
	return &pb.Compare{Key: []byte(key), Result: relation, Target: pb.Compare_VALUE, TargetUnion: &pb.Compare_Value{Value: []byte(value)}}
}

// valueBegins is for values in which an ASCII character follows the prefix.
func valueBegins(key, prefix string) []condition {
	return []condition{valueIs(key, pb.Compare_GREATER, prefix), valueIs(key, pb.Compare_LESS, prefix+"\xff")}
}

// writtenAt takes the revision 0 for a missing key.
func writtenAt(key string, revision int64) condition {
	return &pb.Compare{Key: []byte(key), Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
}

func unchanged(kv keyValue) condition { return writtenAt(string(kv.Key), kv.ModRevision) }

func present(key string) condition {
	c := writtenAt(key, 0)
	c.Result = pb.Compare_GREATER
	return c
}

func nothingBelow(prefix string) condition {
	c := writtenAt(prefix, 0)
	c.RangeEnd = endOf(prefix)
	return c
}

func found(answer *pb.ResponseOp) []keyValue { return answer.GetResponseRange().GetKvs() }

// single is nil for a missing key.
func single(answer *pb.ResponseOp) keyValue {
	if kvs := found(answer); len(kvs) > 0 {
		return kvs[0]
	}
	return nil
}

func revisionOf(kv keyValue) int64 {
	if kv == nil {
		return 0
	}
	return kv.ModRevision
}

func each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// inParallel spares the usual call, which has one part, a goroutine.
func inParallel[T any](ctx context.Context, parts []T, do func(ctx context.Context, i int, part T) error) error {
	if len(parts) == 1 {
		return do(ctx, 0, parts[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for i, part := range parts {
		group.Go(func() error { return do(ctx, i, part) })
	}
	return group.Wait()
}

func chunks[T any](items []T, size int) [][]T { return slices.Collect(slices.Chunk(items, size)) }

// run carries out operations in as many transactions as it takes, and answers in their order.
func (s *store) run(ctx context.Context, ops ...op) ([]*pb.ResponseOp, error) {
	answers := make([]*pb.ResponseOp, len(ops))
	return answers, inParallel(ctx, chunks(ops, maxOps), func(ctx context.Context, i int, part []op) error {
		res, err := s.txn(ctx, &pb.TxnRequest{Success: part})
		if err == nil {
			copy(answers[i*maxOps:], res.Responses)
		}
		return err
	})
}

// reply answers a transaction.
type reply struct {
	*pb.TxnResponse
	// repeated says that an earlier copy of the request may have landed too.
	repeated bool
}

// txn is linearizable, provided that it has an operation: etcd answers one that only compares from any member.
func (s *store) txn(ctx context.Context, req *pb.TxnRequest) (reply, error) {
	known, tries := s.history.latest(), 0
	res, err := call(ctx, s, func(ctx context.Context, conn connection) (*pb.TxnResponse, error) {
		tries++
		return pb.NewKVClient(conn).Txn(ctx, req, anySize)
	})
	if err == nil {
		s.history.note(known, res.Header.Revision)
	}
	return reply{res, tries > 1}, err
}
