package secretplan_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/secretplan"
)

func TestTheOwnershipTable(t *testing.T) {
	const earlier = " revision:1@2026-01-01T00:00:00.000Z item-path:vaults/v/items/other item-version:1"
	// Each result has a letter for a Secret with the item's data, for one with other data, for the first with adopt, and for
	// the second with allow-merge. It is y where the item may write the Secret.
	for _, row := range []struct {
		class                    secretplan.Class
		annotations, sync, merge string
	}{
		{secretplan.OtherItems, "owner:live", "nnnn", "nnnn"},
		{secretplan.Own, "owner:db", "yyyy", "yyyy"},
		{secretplan.Namesakes, "owner:db" + earlier, "ynyn", "ynyy"},
		{secretplan.Created, "created-by:db", "ynyn", "ynyy"},
		{secretplan.Shared, "created-by:gone", "nnyn", "nnny"},
		{secretplan.Retained, "owner:gone", "ynyn", "nnny"},
		{secretplan.Unmarked, "item-path:vaults/Prod/items/id", "yyyy", "nnny"},
		{secretplan.Foreign, "", "nnyn", "nnny"},
	} {
		g := NewWithT(t)
		g.Expect(claimOn("a=1", row.annotations).Classify()).To(Equal(row.class))
		for policy, want := range map[opv1.WritePolicy]string{opv1.WritePolicySync: row.sync, opv1.WritePolicyMerge: row.merge} {
			adopting := claimOn("a=1", row.annotations)
			adopting.Item.Spec.Adopt = true
			var got strings.Builder
			for _, claim := range []secretplan.Claim{
				claimOn("a=1", row.annotations), claimOn("a=2", row.annotations), adopting, claimOn("a=2", row.annotations+" allow-merge:db"),
			} {
				claim.Item.Spec.WritePolicy = policy
				got.WriteString(map[bool]string{true: "y", false: "n"}[claim.Check() == nil])
			}
			g.Expect(got.String()).To(Equal(want), "%s under %s", row.class, policy)
		}

		once := claimOn("a=2", row.annotations)
		once.Item.Spec.WritePolicy = opv1.WritePolicyCreateOnce
		g.Expect(secretplan.LeaveAlone(once.Item, once.Secret).Secret.Data).To(Equal(once.Secret.Data), "%s under CreateOnce", row.class)
	}
}

func TestEachValueOfAnAnnotationIsOpenOnce(t *testing.T) {
	g, requests := NewWithT(t), secretplan.Refreshes(&opv1.OnePasswordItemStatus{})
	requests.Note("from Git")
	for i := range 100 {
		value := strings.Repeat("x", i+1)
		g.Expect(requests.IsOpen(value)).To(BeTrue())
		requests.Note(value)
		g.Expect(requests.IsOpen("from Git")).To(BeFalse())
		requests.NoteReturn("from Git")
		g.Expect(requests.IsOpen(value)).To(BeFalse())
	}
}
