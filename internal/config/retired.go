package config

import (
	"fmt"
	"strings"
	"time"
)

// The defaults of Simba 4, which count where a file sets only one of the two.
const (
	retiredTTL        = 10 * time.Second
	retiredTransition = 6 * time.Second
)

// refuseRetired names what replaces each key of Simba 4. Ignoring them would
// silently change how long a failover takes.
func (s *settings) refuseRetired() {
	for _, key := range retiredKeys {
		v, set := s.raw(key)
		if !set {
			continue
		}
		var advice string
		switch dot := strings.LastIndexByte(key, '.'); key[dot+1:] {
		case "fencing":
			advice = "remove it, since every term has a fencing token"
		case "initial-delay":
			advice = "remove it, since a client contends at once; a job has an initial-delay of its own"
		default:
			advice = s.leaseAdvice(key[:dot])
		}
		s.failf("%s is a key of Simba 4: %s", v.origin, advice)
	}
}

func (s *settings) leaseAdvice(section string) string {
	ttl, ok := s.duration(section + ".ttl")
	if !ok {
		ttl = retiredTTL
	}
	transition, ok := s.duration(section + ".transition")
	if !ok {
		transition = retiredTransition
	}
	return fmt.Sprintf("replace it with simba.session.lease-duration: %v (ttl %v + transition %v)", ttl+transition, ttl, transition)
}
