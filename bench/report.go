package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simba-go/simba/backend"
)

// samples has each library's results: for each column, one value for each trial.
type samples map[string]map[string][]float64

// collect runs the libraries in turns, so that a slow spell hits them all.
func (r *run) collect(ctx context.Context, t trial, trials int, libraries []library) (samples, error) {
	t.Store, t.Addr, t.Lease = r.store.name, cmp.Or(t.Addr, r.store.addr), cmp.Or(t.Lease, defaultLease)
	all := samples{}
	for range trials {
		for _, l := range libraries {
			if r.only != "" && !slices.Contains(strings.Split(r.only, ","), l.name) {
				continue
			}
			t.Library, t.Prefix = l.name, backend.NewSessionID()[:8]+"-"
			if t.program = ""; l.name == earlier {
				t.Library, t.program = ours, r.earlier
			}
			result, err := t.inFreshProcess(ctx)
			if err != nil {
				return nil, err
			}
			if all[l.name] == nil {
				all[l.name] = map[string][]float64{}
			}
			for column, value := range result {
				all[l.name][column] = append(all[l.name][column], value)
			}
		}
	}
	return all, nil
}

// ratio is our rate divided by a peer's: the median over the turns.
type ratio struct {
	peer  string
	value float64
}

// compare prints a table with a row for each library.
func (r *run) compare(ctx context.Context, title string, t trial, trials int, libraries []library) (ratios []ratio, err error) {
	all, err := r.collect(ctx, t, trials, libraries)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	libraries = slices.DeleteFunc(slices.Clone(libraries), func(l library) bool { return all[l.name] == nil })
	columns := slices.Sorted(maps.Keys(all[libraries[0].name]))
	ourRates := all[ours][perSecond]
	heading := append([]string{"library"}, columns...)
	if ourRates != nil {
		heading = append(heading, "ours ÷ theirs")
	}
	fmt.Printf("\n### %s\n\n| %s |\n%s|\n", title, strings.Join(heading, " | "), strings.Repeat("|---", len(heading)))
	for _, l := range libraries {
		cells := []string{l.name}
		for _, column := range columns {
			cells = append(cells, summary(all[l.name][column]))
		}
		if ourRates != nil && l.name != ours {
			turns := slices.Clone(ourRates)
			for i, theirs := range all[l.name][perSecond] {
				turns[i] /= theirs
			}
			cells, ratios = append(cells, summary(turns)), append(ratios, ratio{l.name, median(turns)})
		}
		fmt.Printf("| %s |\n", strings.Join(cells, " | "))
	}
	return ratios, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// summary is the median, and the range if there is one.
func summary(values []float64) string {
	if len(values) == 1 {
		return number(values[0])
	}
	return fmt.Sprintf("%s (%s–%s)", number(median(values)), number(slices.Min(values)), number(slices.Max(values)))
}

func number(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
