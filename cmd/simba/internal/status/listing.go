package status

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
	"github.com/simba-go/simba/internal/records/journal"
)

// listing is what a store holds, under the users' own names.
type listing struct {
	// ListResult has only the users' own groups. Its states are the run records.
	backend.ListResult
	at        time.Time
	summaries map[string]summary
	controls  control.View
	// counts has the numbers of partitions that members declare, by group and session.
	counts map[string]map[string]int
	// standing has the nodes that stand for each election.
	standing map[string][]backend.Member
	// stored has what the store calls each lease that is held or waited for.
	stored map[string]string
	// cutOff has the records that a term left open, and whose term is over.
	cutOff map[slotOf]backend.Stamp
}

type summary struct {
	journal.Summary
	state backend.State
}

type slotOf struct{ name, slot string }

// list gives at least all that belongs to a name, or everything for "".
//
// A listing is not atomic, so a run or a term that begins or ends during one can show as open
// with no holder. It counts as cut off only if two listings show it so.
func list(ctx context.Context, store backend.Lister, name string) (listing, error) {
	first, err := readListing(ctx, store, name)
	if err != nil || len(first.cutOff) == 0 {
		return first, err
	}
	second, err := readListing(ctx, store, name)
	maps.DeleteFunc(second.cutOff, func(key slotOf, stamp backend.Stamp) bool { return first.cutOff[key] != stamp })
	return second, err
}

func listSlot(ctx context.Context, store backend.Lister, name, slot string) (backend.ListResult, error) {
	req := backend.ListRequest{Slot: slot, Controls: slot == names.RunSlot}
	if name != "" {
		req.Prefix = names.StoredPrefix(name)
	}
	return store.List(ctx, req)
}

func textsOf(name string) names.Texts {
	texts := names.Texts{}
	if name != "" {
		texts.Learn(name)
	}
	return texts
}

func readListing(ctx context.Context, store backend.Lister, name string) (listing, error) {
	notes, err := listSlot(ctx, store, name, names.SummarySlot)
	if err != nil {
		return listing{}, err
	}
	res, err := listSlot(ctx, store, name, names.RunSlot)
	if err != nil {
		return listing{}, err
	}
	l := listing{
		ListResult: res, at: time.Now(), controls: control.View{}.Update(res.Controls),
		summaries: map[string]summary{}, stored: map[string]string{}, cutOff: map[slotOf]backend.Stamp{},
	}
	texts := textsOf(name)
	for _, stored := range slices.AppendSeq(slices.Collect(maps.Keys(res.Members)), maps.Keys(notes.States)) {
		// A plain name may be too long to take a suffix, which then follows its encoded form.
		if len(stored) > names.MaxStoredLength/2 && names.IsPlain(stored) {
			texts.Learn(stored)
		}
	}
	for _, c := range l.controls {
		if c.Name != "" {
			texts.Learn(c.Name)
		}
	}
	l.Holders, l.States, l.Damaged = byText(texts, res.Holders), byText(texts, res.States), byText(texts, res.Damaged)
	l.Queues = byText(texts, res.Queues)
	for _, lease := range slices.AppendSeq(slices.Collect(maps.Keys(res.Holders)), maps.Keys(res.Queues)) {
		l.stored[texts.Of(lease)] = lease
	}
	for name, state := range byText(texts, notes.States) {
		// The next leader replaces one that cannot be read.
		if s, _ := journal.DecodeSummary(state.Value); s.Kind != "" {
			l.summaries[name] = summary{s, state}
		}
	}
	l.sortGroups(texts)
	l.findCutOff()
	return l, nil
}

func (l *listing) sortGroups(texts names.Texts) {
	stored := l.Members
	l.Members, l.standing, l.counts = map[string][]backend.Member{}, map[string][]backend.Member{}, map[string]map[string]int{}
	for name, members := range stored {
		if group, count, ok := names.CutCountGroup(name); ok {
			if group = texts.Of(group); l.counts[group] == nil {
				l.counts[group] = map[string]int{}
			}
			for _, member := range members {
				l.counts[group][member.Session] = count
			}
		} else if election, ok := names.CutStandbyGroup(name); ok {
			l.standing[texts.Of(election)] = members
		} else if names.IsUsersGroup(name) {
			l.Members[texts.Of(name)] = members
		}
	}
}

func (l *listing) findCutOff() {
	for name, state := range l.States {
		if record, err := calendar.Decode(state.Value); err == nil && record.Outcome == calendar.Running && l.Holders[name].Token != state.Stamp.Token {
			l.cutOff[slotOf{name, names.RunSlot}] = state.Stamp
		}
	}
	for name, s := range l.summaries {
		isOpen := s.Running != nil || len(s.Terms) > 0 && s.Terms[len(s.Terms)-1].Ended.IsZero()
		if isOpen && l.Holders[name].Token != s.state.Stamp.Token {
			l.cutOff[slotOf{name, names.SummarySlot}] = s.state.Stamp
		}
	}
}

func (l *listing) isCutOff(name, slot string) bool {
	_, found := l.cutOff[slotOf{name, slot}]
	return found
}

func (l *listing) controlOf(name string) control.Control {
	return l.controls[control.Subject{Name: name}.Key()]
}

func byText[V any](texts names.Texts, byStored map[string]V) map[string]V {
	result := make(map[string]V, len(byStored))
	for stored, value := range byStored {
		result[texts.Of(stored)] = value
	}
	return result
}

// WasEverHeld says whether the store has a record of a name, or of its first partition.
// ZooKeeper keeps none of a name that is free.
func WasEverHeld(ctx context.Context, store backend.Backend, name string) (bool, error) {
	own, partition := names.Stored(name), names.Stored(names.Partition(name, 0))
	res, err := store.Holders(ctx, backend.HoldersRequest{Names: []string{own, partition}, LastTokens: true})
	return len(res.Holders) > 0 || res.LastTokens[own] > 0 || res.LastTokens[partition] > 0, err
}
