package snapshot_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/snapshot"
)

type (
	entry   = snapshot.Entry
	entries = []*entry
	terms   = snapshot.Terms
)

// The entries of these tests were read at tick 2, so a refresh at tick 3 is later than all of them.
var refresh = snapshot.Moment{Tick: 3}

func keyOf(kind snapshot.Kind, id string) snapshot.Key {
	return snapshot.Key{Kind: kind, Vault: "v", ID: id}
}

// createdAt makes items as old as the order of their IDs says.
func createdAt(id string) time.Time { return time.Unix(int64(id[0]), 0) }

func listed(id, title string, version int64, tags ...string) onepassword.Summary {
	return onepassword.Summary{ID: id, Title: title, Version: version, CreatedAt: createdAt(id), Tags: onepassword.NewTagSet(tags)}
}

func vaults() *entry {
	all := []onepassword.Vault{{ID: "v", Name: "Prod"}, {ID: "w", Name: "Private"}}
	return &entry{Read: 2, Vaults: onepassword.NewVaults(all, onepassword.AllowList{"Prod"})}
}

// list follows earlier ones, in which "m" was the newest item.
func list(items ...onepassword.Summary) *entry {
	return &entry{Key: keyOf(snapshot.KindList, ""), Read: 2, List: &snapshot.List{Index: onepassword.NewIndex(items), Known: createdAt("m")}}
}

func item(id, title string, version int64) *entry {
	return &entry{Key: keyOf(snapshot.KindItem, id), Read: 2, Item: &onepassword.Item{ID: id, VaultID: "v", Title: title, Version: version}}
}

func absence(name string, final bool) *entry {
	return &entry{Key: keyOf(snapshot.KindAbsence, name), Read: 2, Final: final}
}

func with(e *entry, change func(*entry)) *entry {
	change(e)
	return e
}

func failing(e *entry, reason string, tentative bool) *entry {
	e.Failure = &failure.Error{Reason: reason, Tentative: tentative}
	return e
}

func fresh(e *entry) *entry { return with(e, func(e *entry) { e.Read = refresh.Tick + 1 }) }

func wrote(id string, version int64) terms {
	return terms{Written: []opv1.ItemVersion{{VaultID: "v", ItemID: id, Version: version}}, WrittenAt: createdAt("m")}
}

// publish returns a snapshot with some entries, and with the vault list unless they replace it.
func publish(all ...*entry) *snapshot.Snapshot {
	draft := snapshot.NewDraft()
	for _, e := range append(entries{vaults()}, all...) {
		draft.Put(e)
	}
	return draft.Publish()
}

// outcome gives the ID and version of each item and any outage, or else why there is none. "?" marks what is tentative.
func outcome(r *snapshot.Reading, err error, items ...*onepassword.Item) string {
	if errors.Is(err, failure.ErrPending) {
		return "pending"
	} else if f := failure.From(err); f != nil {
		return f.Reason + map[bool]string{true: "?"}[f.Tentative]
	}
	var words []string
	for _, item := range items {
		words = append(words, fmt.Sprint(item.ID, item.Version))
	}
	if r.Stale != nil {
		words = append(words, r.Stale.Reason)
	}
	return strings.Join(words, " ")
}

func read(r *snapshot.Reading, vault, name string) string {
	item, err := r.Item(onepassword.ItemRef{Vault: vault, Item: name})
	return outcome(r, err, item)
}

func TestAPathFindsItsItem(t *testing.T) {
	g := NewWithT(t)
	s := publish(list(listed("a", "db", 1), listed("c", "twin", 1), listed("b", "twin", 1), listed("d", "a", 1)),
		item("a", "db", 1), item("b", "twin", 1), item("c", "twin", 1), item("d", "a", 1), absence("new", false), absence("gone", true),
		&entry{Key: snapshot.Key{Kind: snapshot.KindVaultAbsence, Vault: "Gone", ID: "db"}, Read: 2, Final: true})
	for _, c := range []struct {
		vault, name, want string
		warnings          int
	}{
		{"Prod", "db", "a1", 0}, {"prod", "DB", "a1", 0}, {"v", "a", "a1", 0}, {"Prod", "twin", "b1", 1}, {"Prod", "c", "c1", 0},
		{"Prod", "unasked", "pending", 0}, {"Prod", "new", "ItemNotFound?", 0}, {"Prod", "gone", "ItemNotFound", 0},
		{"Unasked", "db", "pending", 0}, {"Gone", "db", "VaultNotFound", 0}, {"Private", "db", "VaultNotAllowed", 0},
	} {
		r := s.Read(terms{})
		g.Expect([]string{read(r, c.vault, c.name), read(r, c.vault, c.name)}).To(HaveEach(c.want), "%+v", c)
		g.Expect(r.Warnings).To(HaveLen(c.warnings), "%+v", c)
		g.Expect(r.Asked).To(HaveLen(1), "%+v", c)
		g.Expect(r.Pending()).To(Equal(c.want == "pending"), "%+v", c)
	}
}

func TestAPendingAnswerNamesWhatItLacks(t *testing.T) {
	g := NewWithT(t)
	db, held := func() *entry { return list(listed("a", "db", 1)) }, item("a", "db", 1)
	partial := with(list(), func(e *entry) { e.List.Only = onepassword.NewNeeds("other") })
	for name, c := range map[string]struct {
		entries
		after snapshot.Moment
		want  snapshot.Key
	}{
		"the vault list":         {entries: entries{{}}},
		"the item list":          {want: db().Key},
		"a list that covers it":  {entries: entries{partial}, want: partial.Key},
		"the item":               {entries: entries{db()}, want: held.Key},
		"proof of an absence":    {entries: entries{list()}, want: absence("db", false).Key},
		"a refreshed vault list": {entries{db(), held}, refresh, snapshot.Key{}},
		"a refreshed item list":  {entries{fresh(vaults()), db(), held}, refresh, db().Key},
		"a refreshed item":       {entries{fresh(vaults()), fresh(db()), held}, refresh, held.Key},
	} {
		var next []snapshot.Key
		uncovered := false
		a := publish(c.entries...).Find(snapshot.Ref{Path: onepassword.ItemRef{Vault: "Prod", Item: "db"}}, &terms{After: c.after}, func(need snapshot.Need) {
			if uncovered = uncovered || need.Uncovered; need.Next {
				next = append(next, need.Key)
			}
		})
		g.Expect(a).To(And(HaveField("Pending", true), HaveField("Item", BeNil())), name)
		g.Expect(next[len(next)-1]).To(Equal(c.want), name)
		g.Expect(uncovered).To(Equal(name == "a list that covers it"), name)
	}
}

func TestOnlyAnOutageIsServedFromMemory(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct {
		reason           string
		tentative        bool
		want, refreshing string
	}{
		{opv1.ReasonConnectUnavailable, true, "a1", "ConnectUnavailable?"},
		{opv1.ReasonConnectUnavailable, false, "a1 ConnectUnavailable", "a1 ConnectUnavailable"},
		{opv1.ReasonRateLimited, false, "a1 RateLimited", "a1 RateLimited"},
		{opv1.ReasonUnauthorized, false, "Unauthorized", "Unauthorized"},
	} {
		for at := range 3 {
			all := entries{vaults(), list(listed("a", "db", 1)), item("a", "db", 1)}
			for _, e := range all[:at] {
				fresh(e)
			}
			failing(all[at], c.reason, c.tentative)
			g.Expect(read(publish(all...).Read(terms{}), "Prod", "db")).To(Equal(c.want), "%+v at %d", c, at)
			g.Expect(read(publish(all...).Read(terms{After: refresh}), "Prod", "db")).To(Equal(c.refreshing), "%+v at %d", c, at)
		}
	}

	refused := failing(&entry{Key: keyOf(snapshot.KindItem, "a"), Refused: sets.New("full")}, opv1.ReasonQuotaExceeded, false)
	for namespace, want := range map[string]string{"full": "QuotaExceeded", "other": "pending"} {
		g.Expect(read(publish(list(listed("a", "db", 1)), refused).Read(terms{Namespace: namespace}), "Prod", "db")).To(Equal(want))
	}
}

func TestWhatIsBehindTheRecordIsDoubted(t *testing.T) {
	g := NewWithT(t)
	held, former := item("m", "db", 2), item("a", "db", 1)
	servedOlder := func(tentative bool) *entry {
		return with(item("m", "db", 2), func(e *entry) {
			e.Older = item("m", "db", 1).Item
			e.Failure = onepassword.OlderVersion(e.Older, 2)
			e.Failure.Tentative = tentative
		})
	}
	for name, c := range map[string]struct {
		entries
		// accepting is the outcome with AcceptOlder, if that differs.
		want, accepting string
	}{
		"listed in an older version":      {entries{list(listed("m", "db", 1)), held}, "m2", ""},
		"listed with its former title":    {entries{list(listed("m", "old", 1), listed("a", "db", 1)), held, former}, "m2", "a1"},
		"retitled since":                  {entries{list(listed("m", "new", 3)), held, absence("db", true)}, "ItemNotFound", ""},
		"briefly unlisted":                {entries{list(), held, absence("db", false)}, "m2", ""},
		"unlisted for good":               {entries{list(), held, absence("db", true)}, "ItemNotFound", ""},
		"briefly replaced by an older":    {entries{list(listed("a", "db", 1)), held, former, absence("db", false)}, "m2", ""},
		"the same after a restart":        {entries{list(listed("a", "db", 1)), former, absence("db", false)}, "ItemNotFound?", ""},
		"replaced by an older for good":   {entries{list(listed("a", "db", 1)), held, former, absence("db", true)}, "a1", ""},
		"replaced by one that is new":     {entries{list(listed("z", "db", 1)), held, item("z", "db", 1)}, "z1", ""},
		"briefly served in an older one":  {entries{list(listed("m", "db", 1)), servedOlder(true)}, "m2", ""},
		"served in an older one for long": {entries{list(listed("m", "db", 1)), servedOlder(false)}, "m2 ConnectUnavailable", "m1"},
	} {
		s, record := publish(c.entries...), wrote("m", 2)
		g.Expect(read(s.Read(record), "Prod", "db")).To(Equal(c.want), name)
		if record.AcceptOlder = true; c.accepting != "" {
			c.want = c.accepting
		}
		g.Expect(read(s.Read(record), "Prod", "db")).To(Equal(c.want), "%s, accepted", name)
	}
}

func TestASelectionKeepsItsItemsUntilTheyAreSurelyGone(t *testing.T) {
	g := NewWithT(t)
	a, both := listed("a", "db", 1, "shop"), listed("b", "mq", 1, "Shop", "eu")
	untagged := terms{Untagged: wrote("b", 2).Written}
	for name, c := range map[string]struct {
		entries
		terms
		want    string
		lacking int
	}{
		"tagged":               {entries{list(both, a, listed("c", "other", 1, "eu")), item("b", "mq", 1)}, terms{}, "a1 b1", 0},
		"one not yet read":     {entries{list(a, both)}, terms{}, "pending", 0},
		"none":                 {entries{list(), with(absence("", true), func(e *entry) { e.Part = `["shop"]` })}, terms{}, "ItemNotFound", 0},
		"not yet listed so":    {entries{list(a, listed("b", "mq", 1)), item("b", "mq", 2)}, wrote("b", 2), "a1 b2", 0},
		"briefly unlisted":     {entries{list(a), item("b", "mq", 1), absence("b", false)}, wrote("b", 1), "a1 b1", 0},
		"the same, not held":   {entries{list(a), absence("b", false)}, wrote("b", 1), "pending", 0},
		"unlisted for good":    {entries{list(a), item("b", "mq", 1), absence("b", true)}, wrote("b", 1), "a1", 0},
		"untagged":             {entries{list(a, listed("b", "mq", 2))}, wrote("b", 1), "a1", 1},
		"listed as it was":     {entries{list(a, both), item("b", "mq", 1)}, untagged, "a1", 0},
		"served as it was":     {entries{list(a, listed("b", "mq", 3, "shop")), item("b", "mq", 1)}, untagged, "a1", 0},
		"given the tags again": {entries{list(a, listed("b", "mq", 3, "shop")), item("b", "mq", 3)}, untagged, "a1 b3", 0},
	} {
		r := publish(append(c.entries, item("a", "db", 1))...).Read(c.terms)
		items, err := r.Tagged(onepassword.Selection{Vault: "Prod", Tags: []string{"shop"}})
		g.Expect(outcome(r, err, items...)).To(Equal(c.want), name)
		g.Expect(r.Lacking).To(HaveLen(c.lacking), name)
	}
}

func TestAFileIsFollowedByItsSum(t *testing.T) {
	g := NewWithT(t)
	doc, pem := item("a", "doc", 1), onepassword.File{ID: "pem"}
	file := func(bytes []byte, sum byte) *entry {
		return &entry{Key: snapshot.Key{Kind: snapshot.KindFile, Vault: "v", ID: "a", Part: "1 pem"}, Read: 2, Content: &snapshot.Content{Bytes: bytes, Sum: [32]byte{sum}}}
	}
	first := publish(doc, file([]byte("first"), 1)).Read(terms{})
	g.Expect(first.File(doc.Item, pem)).To(BeEquivalentTo("first"))
	for name, c := range map[string]struct {
		entries
		want    string
		follows bool
	}{
		"dropped":             {entries{doc, file(nil, 1)}, "pending", true},
		"never read":          {entries{doc}, "pending", false},
		"changed":             {entries{doc, file([]byte("other"), 2)}, "", false},
		"of a former version": {entries{item("a", "doc", 2), file([]byte("first"), 1)}, "ConnectUnavailable", false},
		"failing":             {entries{doc, failing(file(nil, 1), opv1.ReasonConnectUnavailable, false)}, "ConnectUnavailable", false},
	} {
		r := publish(c.entries...).Read(terms{})
		g.Expect(r.Follow(first.Files())).To(Equal(c.follows), name)
		r = publish(c.entries...).Read(terms{})
		_, err := r.File(doc.Item, pem)
		g.Expect(outcome(r, err)).To(Equal(c.want), name)
	}
}

func TestASnapshotDoesNotChangeWithItsDraft(t *testing.T) {
	// Enough entries for a tree of several levels.
	const items = 500
	g, draft := NewWithT(t), snapshot.NewDraft()
	var all []onepassword.Summary
	for i := range items {
		all = append(all, listed(fmt.Sprint(i, "-"), "", 1))
		draft.Put(item(all[i].ID, "", 1))
	}
	draft.Put(vaults())
	draft.Put(list(all...))
	before := draft.Publish()
	for i := 0; i < items; i += 2 {
		draft.Put(item(all[i].ID, "", 2))
		draft.Delete(item(all[i+1].ID, "", 1))
	}
	after := draft.Publish()
	draft.Delete(vaults())
	for i, s := range all {
		g.Expect(read(before.Read(terms{}), "Prod", s.ID)).To(Equal(s.ID + "1"))
		g.Expect(read(after.Read(terms{}), "Prod", s.ID)).To(Equal([]string{s.ID + "2", "pending"}[i%2]))
	}
}
