package statuspage

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/cmd/simba/internal/status"
)

const (
	// maxNumbered is the most partitions that get an HTML element each. A larger group is one
	// SVG path for each owner, since thousands of elements make the browser slow.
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
	Troubled         bool
	// Owners has the members, and those who hold a partition without being one.
	Owners  []*owner
	Cells   []cell
	Unowned []int
}

type owner struct {
	Session *session
	// StaysOut says that it waits with another count, or on a drained host.
	IsMember, StaysOut bool
	// Declares is the member's partition count, if it tells.
	Declares *int
	Held     []int
	Colour   int
}

type cell struct {
	Partition int
	Owner     *owner // nil if there is none
}

func newGroup(listed status.Group, byID sessions) *group {
	count, agreed := listed.Count()
	g := &group{Name: listed.Name, Declared: count > 0, Agreed: agreed, Unowned: listed.Unowned()}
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
		o.IsMember, o.Declares, o.Session.Stands = true, member.Partitions, true
	}
	for _, member := range listed.Waiting {
		o := ownerFor(byID.get(member.Session))
		o.StaysOut, o.Declares = true, member.Partitions
	}

	g.Cells = make([]cell, len(listed.Owners))
	for partition, id := range listed.Owners {
		g.Cells[partition].Partition = partition
		if id != "" {
			o := ownerFor(byID.get(id))
			g.Cells[partition].Owner, o.Held = o, append(o.Held, partition)
		}
	}
	slices.SortStableFunc(g.Owners, func(a, b *owner) int { return compareSessions(a.Session, b.Session) })
	return g
}

// palette remembers each owner's colour, by group and session, so that none changes when another comes or goes.
type palette map[string]map[string]int

// paint gives a newcomer the colour that fewest have.
func (p palette) paint(groups []*group) {
	before := maps.Clone(p)
	clear(p)
	for _, g := range groups {
		p[g.Name] = map[string]int{}
		var users [colours]int
		for _, o := range g.Owners {
			if colour, known := before[g.Name][o.Session.ID]; known {
				users[colour]++
			}
		}
		for _, o := range g.Owners {
			var known bool
			if o.Colour, known = before[g.Name][o.Session.ID]; !known {
				o.Colour = slices.Index(users[:], slices.Min(users[:]))
				users[o.Colour]++
			}
			p[g.Name][o.Session.ID] = o.Colour
		}
	}
}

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
