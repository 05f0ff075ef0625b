package redis

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/simba-go/simba/backend"
)

// checkEviction refuses a server that may drop leases, and warns once of a lesser or accepted risk.
func (s *store) checkEviction(logger *slog.Logger, servers []server) error {
	for _, each := range servers {
		if each.policy == "" || each.policy == "noeviction" {
			continue
		}
		risk := "leases can be dropped, so two nodes may hold one name"
		switch {
		case strings.HasPrefix(each.policy, "volatile-"):
			risk = "sessions can be dropped, which ends their terms"
		case !each.memoryLimited:
			risk = "none until maxmemory is set; then " + risk
		case !s.allowEviction:
			return backend.Refused(fmt.Errorf("redis: the server has a maxmemory and the maxmemory-policy %s, under which %s; "+
				"set maxmemory-policy to noeviction, or accept the risk with allow-eviction=true", each.policy, risk))
		}
		s.evictionWarning.Do(func() {
			logger.Warn("Redis may evict Simba's keys; set maxmemory-policy to noeviction", "maxmemory-policy", each.policy, "risk", risk)
		})
	}
	return nil
}
