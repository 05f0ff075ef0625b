package servertest

import (
	"testing"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

func TestFenceFindsANameThatIsEncoded(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const name = "order/123"
		held := open(t, d.store()).win(simba.StoredName(name))
		tx := must(d.connect().BeginTx(t.Context(), nil))(t)
		check(t, d.fence(tx, pausedTerm{backend.Lease{Name: name, Token: held.Token}}))
		check(t, tx.Commit())
	})
}
