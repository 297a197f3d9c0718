package rollout

import (
	"testing"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/change"
)

func TestNewVerdictsWakeAReaderWhoseStatusLags(t *testing.T) {
	undone := change.VerdictTable{{"shop", ""}: {Undone: []opv1.UndoneEdit{{ItemID: "db", From: 1, To: 2}}}}
	for name, c := range map[string]struct {
		before  change.VerdictTable
		current bool
		woken   int
	}{
		"an undo ends during its reconcile": {before: undone, woken: 1},
		"an undo ends after its reconcile":  {before: undone, current: true},
		"nothing changes":                   {},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scope{known: true, verdicts: c.before}
			readers := []change.Reader{{Item: &opv1.OnePasswordItem{}}}
			isCurrent := func(*opv1.OnePasswordItem) bool { return c.current }
			if news := s.publish(readers, change.Plan{}, nil, isCurrent); len(news) != c.woken {
				t.Errorf("woke %d readers, want %d", len(news), c.woken)
			}
		})
	}
}
