package redissentinel

import (
	"testing"
	"time"
)

// viewOf is the view of one of five Sentinels, which last heard from each other one so many seconds ago.
func viewOf(id, primary string, silences map[string]time.Duration) view {
	v := view{id: id, addr: id, primary: primary}
	for _, other := range []string{"a", "b", "c", "d", "e"} {
		if silence, heard := silences[other]; heard {
			v.peers = append(v.peers, peer{id: other, silence: silence * time.Second})
		} else if other != id {
			v.peers = append(v.peers, peer{id: other, silence: -1})
		}
	}
	return v
}

func TestMajority(t *testing.T) {
	type heard = map[string]time.Duration
	a, b := viewOf("a", "ours", nil), viewOf("b", "ours", nil)
	for name, c := range map[string]struct {
		views  []view
		enough bool
		age    time.Duration
	}{
		"three of five":                  {[]view{a, b, viewOf("c", "ours", nil)}, true, 0},
		"two of five":                    {[]view{a, b}, false, 0},
		"one under two addresses":        {[]view{a, b, b}, false, 0},
		"one that was reset":             {[]view{{id: "a", primary: "ours"}}, false, 0},
		"the freshest hearsay":           {[]view{viewOf("a", "ours", heard{"b": 3, "c": 1, "d": 2})}, true, 2 * time.Second},
		"hearsay that is too old":        {[]view{viewOf("a", "ours", heard{"b": 1, "c": 4})}, false, 0},
		"hearsay of one that answered":   {[]view{viewOf("a", "ours", heard{"b": 1}), b}, false, 0},
		"hearsay beside a disagreement":  {[]view{viewOf("a", "ours", heard{"b": 1, "c": 1}), viewOf("e", "other", nil)}, false, 0},
		"hearsay beside a second answer": {[]view{viewOf("a", "ours", heard{"c": 1}), b}, true, time.Second},
	} {
		votes := newTally("ours", 5)
		for _, v := range c.views {
			votes.add(v)
		}
		if age, enough := votes.majority(3 * time.Second); enough != c.enough || age != c.age {
			t.Errorf("%s: got %v and %v", name, enough, age)
		}
	}
}
