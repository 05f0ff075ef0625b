package statuspage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/internal/status"
)

const (
	// maxPartitions is the library's limit. A record that claims more is not drawn in full.
	maxPartitions = 1 << 16
	// maxNumbered is the largest grid whose cells are elements. A larger one is a
	// drawing with a path for each owner, which a browser takes in its stride.
	maxNumbered    = 256
	drawingColumns = 160
	maxListed      = 16
	// colours is the number of owners' colours in page.css.
	colours = 10
)

// group is a group's partitions and who holds them.
type group struct {
	Name string
	// Declared is false if no member says how many partitions there are, and
	// Agreed if they say different things.
	Declared, Agreed bool
	// Owners has the members, and those who hold a partition without being one.
	Owners  []*owner
	Cells   []cell
	Unowned []int
}

type owner struct {
	Session  *session
	IsMember bool
	// Declares is the member's partition count, if it tells.
	Declares *int
	Held     []int
	Colour   int
}

type cell struct {
	Partition int
	Owner     *owner // nil if there is none
}

func partitionName(group string, partition int) string { return group + "." + strconv.Itoa(partition) }

func newGroup(listed status.Group, holders map[string]*session, byID sessions) *group {
	count, agreed := listed.Count()
	g := &group{Name: listed.Name, Declared: count > 0, Agreed: agreed}
	owners := map[*session]*owner{}
	ownerFor := func(s *session) *owner {
		if owners[s] == nil {
			owners[s] = &owner{Session: s}
			g.Owners = append(g.Owners, owners[s])
		}
		return owners[s]
	}
	for _, member := range listed.Members {
		o := ownerFor(byID.get(member.Session))
		o.IsMember, o.Declares = true, member.Partitions
		if member.Partitions == nil && len(member.Held) > 0 {
			count = max(count, slices.Max(member.Held)+1)
		}
	}

	g.Cells = make([]cell, min(count, maxPartitions))
	for partition := range g.Cells {
		g.Cells[partition].Partition = partition
		if holder, held := holders[partitionName(g.Name, partition)]; held {
			o := ownerFor(holder)
			g.Cells[partition].Owner, o.Held = o, append(o.Held, partition)
		} else {
			g.Unowned = append(g.Unowned, partition)
		}
	}
	slices.SortStableFunc(g.Owners, func(a, b *owner) int { return compareSessions(a.Session, b.Session) })
	for i, o := range g.Owners {
		o.Colour = i % colours
	}
	return g
}

// Troubled says that the group needs a look.
func (g *group) Troubled() bool { return len(g.Unowned) > 0 || !g.Agreed }

// Numbered says that the grid is small enough for a number in each cell.
func (g *group) Numbered() bool { return len(g.Cells) <= maxNumbered }

// FewUnowned says that a drawing can enlarge the unowned cells and hide little.
func (g *group) FewUnowned() bool { return len(g.Unowned) <= len(g.Cells)/100 }

// UnownedList names the first few partitions that have no owner.
func (g *group) UnownedList() string {
	var numbers []string
	for _, partition := range g.Unowned[:min(len(g.Unowned), maxListed)] {
		numbers = append(numbers, strconv.Itoa(partition))
	}
	if len(g.Unowned) > maxListed {
		numbers = append(numbers, "…")
	}
	return strings.Join(numbers, ", ")
}

// ViewBox is the extent of the drawing, with a margin for the marks on unowned cells.
func (g *group) ViewBox() string {
	return fmt.Sprintf("-1 -1.5 %d %d", drawingColumns+2, (len(g.Cells)-1)/drawingColumns+3)
}

// drawCells is an SVG path with a short stroke in the place of each partition.
func drawCells(partitions []int) string {
	var path []byte
	for _, partition := range partitions {
		path = fmt.Appendf(path, "M%d %dh.8", partition%drawingColumns, partition/drawingColumns)
	}
	return string(path)
}
