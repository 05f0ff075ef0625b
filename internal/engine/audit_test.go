package engine

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAuditNamesACounterThatIsWrong(t *testing.T) {
	for counter, spoil := range map[string]func(*Engine, *Role){
		"tries":        func(e *Engine, r *Role) { e.leaseByName[r.Name].tries++ },
		"ending":       func(_ *Engine, r *Role) { r.ending++ },
		"releasing":    func(_ *Engine, r *Role) { r.releasing++ },
		"locksHeld":    func(e *Engine, _ *Role) { e.locksHeld++ },
		"undrained":    func(e *Engine, _ *Role) { e.undrained-- },
		"overdueWorks": func(e *Engine, _ *Role) { e.overdueWorks["group"]++ },
	} {
		e, r := New(DefaultConfig.WithRenew(nil), rand.New(rand.NewPCG(1, 1))), &Role{Kind: Lock, Name: "job"}
		if err := e.Start(r); err != nil || e.Audit() != nil {
			t.Fatal(err, e.Audit())
		}
		spoil(e, r)
		if err := e.Audit(); err == nil || !strings.Contains(err.Error(), counter) {
			t.Errorf("a wrong %s gives %v", counter, err)
		}
	}
}
