package simba

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
	"github.com/simba-go/simba/internal/records/journal"
)

// Job operates a schedule from any client, whether or not that runs it. The name is that of the
// election, the group or the [Lock.Once]. A group's partitions are operated together.
//
// It is a cheap handle. Its methods fail with [ErrUnknownJob] for a name that no node has led.
type Job struct {
	client *Client
	name   string
}

// Job returns a handle. A bad name is reported by the handle's methods.
func (c *Client) Job(name string) *Job { return &Job{client: c, name: name} }

// foundJob is a job as the store shows it.
type foundJob struct {
	*operator
	control control.Control
	now     time.Time // the store's
	// kind is empty if only older nodes have led the job.
	kind       journal.Kind
	partitions int
	// leases has the name, or each partition's.
	leases []string
}

// firstNoteWait is how long a job that has only just been started may take to describe itself.
const firstNoteWait = 3 * time.Second

func (j *Job) find(ctx context.Context) (*foundJob, error) {
	o, err := j.client.operate(ctx, control.Subject{Name: j.name})
	if err != nil {
		return nil, err
	}
	for began := time.Now(); ; {
		f := &foundJob{operator: o}
		known, err := f.read(ctx)
		if err != nil || f.kind != "" {
			return f, err
		}
		nodes, err := f.readNodes(ctx)
		starting := slices.ContainsFunc(nodes.SessionIDs(), func(id string) bool { return control.IsObeyedBy(nodes.Sessions[id].Metadata) })
		switch {
		case err != nil:
			return nil, err
		case starting && time.Since(began) < firstNoteWait && sleep(ctx, 50*time.Millisecond):
		case known || len(nodes.Members) > 0:
			return f, nil
		default:
			return nil, f.explainUnknown(ctx)
		}
	}
}

// read reports whether the store has any record of the job.
func (f *foundJob) read(ctx context.Context) (known bool, err error) {
	if f.control, f.now, err = f.readControl(ctx); err != nil {
		return false, err
	}
	if f.leases = []string{f.name}; f.control.Count != nil {
		f.partitions, f.leases = f.control.Count.Partitions, partitionNames(f.name, f.control.Count.Partitions)
	}
	summary, err := f.readState(ctx, f.session.StateStore, f.leases[0], names.SummarySlot)
	if err != nil {
		return false, err
	}
	described, _ := journal.DecodeSummary(summary.State.Value)
	if group, _, _ := names.CutPartition(f.name); described.Partitions > 0 && f.partitions == 0 {
		return false, named(f.name, fmt.Errorf("%w: it is a partition, which is operated with its group %q", ErrUnknownJob, group))
	}
	if f.kind = described.Kind; summary.Found || f.control.Version != 0 {
		return true, nil
	}
	record, err := f.readState(ctx, f.session.StateStore, f.name, names.RunSlot)
	if err != nil || record.Found {
		return true, err
	}
	return f.findOlderPartitions(ctx)
}

// findOlderPartitions counts the run records of a group that only older nodes have run.
func (f *foundJob) findOlderPartitions(ctx context.Context) (bool, error) {
	count := 0
	for ; count < names.MaxPartitions; count++ {
		record, err := f.readState(ctx, f.session.StateStore, names.Partition(f.name, count), names.RunSlot)
		if err != nil {
			return false, err
		} else if !record.Found {
			break
		}
	}
	if count > 0 {
		f.partitions, f.leases = count, partitionNames(f.name, count)
	}
	return count > 0, nil
}

func partitionNames(group string, count int) []string {
	partitions := make([]string, min(max(count, 1), names.MaxPartitions))
	for i := range partitions {
		partitions[i] = names.Partition(group, i)
	}
	return partitions
}

// explainUnknown tells a name that nobody uses from one that an older node leads without a record.
func (f *foundJob) explainUnknown(ctx context.Context) error {
	if _, err := f.obedientHolders(ctx); err != nil {
		return err
	}
	return named(f.name, ErrUnknownJob)
}

// readNodes reads those that stand for the job.
func (f *foundJob) readNodes(ctx context.Context) (backend.MembersResult, error) {
	groups := []string{names.StandbyGroup(f.name), names.StoredGroup(f.name)}
	if f.partitions > 0 {
		groups = append(groups, names.CountGroup(f.name, f.partitions))
	}
	return f.readMembers(ctx, groups...)
}

// holders has those of the job's leases that are held, by their stored names.
func (f *foundJob) holders(ctx context.Context) (map[string]backend.Holder, error) {
	stored := make([]string, len(f.leases))
	for i, lease := range f.leases {
		stored[i] = names.Stored(lease)
	}
	return f.readHolders(ctx, stored)
}

func (f *foundJob) obedientHolders(ctx context.Context) (map[string]backend.Holder, error) {
	holders, err := f.holders(ctx)
	for _, holder := range holders {
		if err := f.checkObeys(holder); err != nil {
			return nil, err
		}
	}
	return holders, err
}

// findScheduled is find for a control that only a schedule heeds.
func (j *Job) findScheduled(ctx context.Context) (*foundJob, error) {
	f, err := j.find(ctx)
	if err != nil {
		return nil, err
	}
	if f.kind == journal.Daemon || f.kind == "" && f.control.Count != nil && !f.hasNoHolder(ctx) {
		return nil, named(j.name, fmt.Errorf("it has no schedule, and is kept running: %w", ErrNotObeyed))
	}
	_, err = f.obedientHolders(ctx)
	return f, err
}

// hasNoHolder is false only if the first lease is known to be held by a node that describes its schedules.
func (f *foundJob) hasNoHolder(ctx context.Context) bool {
	first := names.Stored(f.leases[0])
	holders, _ := f.readHolders(ctx, []string{first})
	return !control.IsObeyedBy(holders[first].Metadata)
}

// readSlot gives a slot of each lease, in their order. One that was never written is empty.
func (f *foundJob) readSlot(ctx context.Context, slot string) ([]backend.State, error) {
	states, errs := make([]backend.State, len(f.leases)), make([]error, backend.MaxStateBatchNames)
	for from := 0; from < len(f.leases); from += len(errs) {
		var reading sync.WaitGroup // The client joins these into one call.
		for i, lease := range f.leases[from:min(from+len(errs), len(f.leases))] {
			reading.Go(func() {
				var res backend.ReadStateResult
				res, errs[i] = f.readState(ctx, f.session.StateStore, lease, slot)
				states[from+i] = res.State
			})
		}
		reading.Wait()
		if at := slices.IndexFunc(errs, func(err error) bool { return err != nil }); at >= 0 {
			return nil, errs[at]
		}
	}
	return states, nil
}

// Forget removes all that the store has of a retired job, election or group: its run record,
// history, checkpoints and controls. It fails with [ErrInUse] while a node stands for the
// name. Tokens go on rising if the name is used again.
func (j *Job) Forget(ctx context.Context) error {
	f, err := j.find(ctx)
	if err != nil {
		return err
	}
	nodes, err := f.readNodes(ctx)
	if err != nil {
		return err
	}
	if ids := nodes.SessionIDs(); len(ids) > 0 {
		return named(j.name, fmt.Errorf("%w: a node %s stands for it", ErrInUse, describeNode(ids[0], nodes.Sessions[ids[0]].Metadata)))
	}
	if err := f.addFormerPartitions(ctx); err != nil {
		return err
	}
	if holders, err := f.holders(ctx); err != nil {
		return err
	} else if len(holders) > 0 {
		return named(j.name, fmt.Errorf("%w: it is held", ErrInUse))
	}
	// The first partition goes last, so that a call that fails half way can be repeated.
	slices.Reverse(f.leases)
	for leases := range slices.Chunk(f.leases, backend.MaxStateBatchNames) {
		if err := f.deleteState(ctx, leases); err != nil {
			return err
		}
	}
	err = f.writeControl(ctx, f.control.Removal(f.subject.Key(), newControlVersion()))
	if errors.Is(err, backend.ErrStaleWrite) {
		return named(j.name, fmt.Errorf("%w: its control changed meanwhile", ErrInUse))
	}
	return err
}

// addFormerPartitions finds the records of a group that has had more partitions than now.
func (f *foundJob) addFormerPartitions(ctx context.Context) error {
	lister, lists := f.store.(backend.Lister)
	if !lists || f.partitions == 0 {
		return nil
	}
	count := f.partitions
	for _, slot := range []string{names.SummarySlot, names.RunSlot, names.CheckpointSlot} {
		listed, err := ask(ctx, f.Client, f.name, func(ctx context.Context) (backend.ListResult, error) {
			return lister.List(ctx, backend.ListRequest{Prefix: names.StoredPrefix(f.name), Slot: slot})
		})
		if err != nil {
			return err
		}
		// A gap ends them: what comes after it only looks like a partition.
		for count < names.MaxPartitions {
			if _, found := listed.States[names.Stored(names.Partition(f.name, count))]; !found {
				break
			}
			count++
		}
	}
	f.leases = partitionNames(f.name, count)
	return nil
}

// deleteState holds the names meanwhile, so that no leader loses its records.
func (f *foundJob) deleteState(ctx context.Context, leases []string) error {
	terms, errs := make([]*LockTerm, len(leases)), make([]error, len(leases))
	var each sync.WaitGroup
	for i, lease := range leases {
		each.Go(func() { terms[i], errs[i] = f.Lock(lease).TryAcquire(ctx) })
	}
	each.Wait()
	defer func() {
		for _, t := range terms {
			each.Go(func() { _ = t.Close() })
		}
		each.Wait()
	}()
	var req backend.DeleteStateRequest
	for i, t := range terms {
		if errors.Is(errs[i], ErrHeld) {
			return named(f.name, fmt.Errorf("%w: %q is held", ErrInUse, leases[i]))
		} else if errs[i] != nil {
			return errs[i]
		}
		req.Leases = append(req.Leases, backend.Lease{Name: names.Stored(t.Name()), Token: t.Token()})
	}
	_, err := askOptional(ctx, f.Client, f.name, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, terms[0].core.ControlStore().DeleteState(ctx, req)
	})
	return err
}
