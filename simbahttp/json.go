package simbahttp

import "github.com/simba-go/simba"

const (
	up   = "UP"
	down = "DOWN"
)

// The store's error is left out: it can name hosts and accounts, and is logged.
type health struct {
	Status  string  `json:"status"`
	Details *status `json:"details,omitempty"`
}

type status struct {
	Session   session    `json:"session"`
	Elections []election `json:"elections"`
	Groups    []group    `json:"groups,omitempty"`
}

type session struct {
	ID               *string `json:"id"`
	Status           string  `json:"status"`
	ValidForMillis   int64   `json:"validForMillis"`
	NotLiveForMillis int64   `json:"notLiveForMillis"`
}

type election struct {
	Name            string `json:"name"`
	Status          string `json:"status"`
	Token           int64  `json:"token"`
	RemainingMillis int64  `json:"remainingMillis"`
}

type group struct {
	Name       string `json:"name"`
	Status     string `json:"status"`
	Partitions int    `json:"partitions"`
	Held       int    `json:"held"`
	Members    int    `json:"members"`
}

func describe(s simba.Snapshot) status {
	out := status{Elections: []election{}, Session: session{
		Status:           capitals(s.Session.State),
		ValidForMillis:   s.Session.ValidFor.Milliseconds(),
		NotLiveForMillis: s.Session.NotLiveFor.Milliseconds(),
	}}
	if s.Session.ID != "" {
		out.Session.ID = &s.Session.ID
	}
	for _, e := range s.Elections {
		out.Elections = append(out.Elections, describeElection(e))
	}
	for _, g := range s.Groups {
		out.Groups = append(out.Groups, group{g.Name, capitals(g.Status), g.Partitions, len(g.Held), len(g.Members)})
	}
	return out
}

func describeElection(e simba.ElectionSnapshot) election {
	return election{e.Name, capitals(e.Status), e.Token, e.Remaining.Milliseconds()}
}
