package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"
)

// Writes says how an account takes writes. Where Connect's behaviour is not known, the stand-in has the worst: it
// ignores the version and the ID in a request, and applies a PATCH to its local copy, however old that is.
type Writes struct {
	// ReadOnly answers 403.
	ReadOnly bool
	// Takes is how long a write is under way. Another to the same vault meanwhile gets 409.
	Takes time.Duration
	// OnlyReplaces answers 400 to a PATCH with any other operation, since only that one is reported to work.
	OnlyReplaces bool
	// ShowsAfter is how long a write takes to reach the local copy, which reads come from.
	ShowsAfter time.Duration
}

type writeState struct {
	writes Writes
	// unsynced holds what 1Password has and the local copy lacks, oldest first.
	unsynced []unsyncedItem
	// writing holds the IDs of the vaults that have a write under way.
	writing   map[string]bool
	conflicts int
	history   []Item
}

type unsyncedItem struct {
	Item
	showsAt time.Time
}

// SetWrites sets how the account takes writes.
func (a *Account) SetWrites(writes Writes) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writes = writes
}

// Conflicts counts the writes that came while another to their vault was under way.
func (a *Account) Conflicts() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.conflicts
}

// Written returns each version that a write has stored, in order.
func (a *Account) Written() []Item {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.history)
}

// Titled returns the items of a title as 1Password has them, whether or not Connect shows them yet.
func (a *Account) Titled(vault, title string) []Item {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(a.upstream(findVault(a.vaults, vault)), func(i Item) bool { return i.Title != title })
}

func (a *Account) upstream(v *Vault) []Item {
	items := slices.Clone(v.Items)
	for _, u := range a.unsynced {
		if u.Vault.ID == v.ID {
			items = withItem(items, u.Item)
		}
	}
	return items
}

func withItem(items []Item, item Item) []Item {
	if at := slices.IndexFunc(items, func(i Item) bool { return i.ID == item.ID }); at >= 0 {
		items[at] = item
		return items
	}
	return append(items, item)
}

// catchUp brings the writes whose time has come into the local copy, or all of them.
func (a *Account) catchUp(all bool) {
	for len(a.unsynced) > 0 && (all || !time.Now().Before(a.unsynced[0].showsAt)) {
		v := findVault(a.vaults, a.unsynced[0].Vault.ID)
		v.Items, a.unsynced = withItem(v.Items, a.unsynced[0].Item), a.unsynced[1:]
		a.touch(v)
	}
}

// write carries out a POST, PUT or PATCH, whose vault and item exist.
func (a *Account) write(r *http.Request) ([]byte, int) {
	vaultID := r.PathValue("vault")
	body, err := io.ReadAll(r.Body)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err != nil:
		return nil, http.StatusBadRequest
	case a.writes.ReadOnly:
		return nil, http.StatusForbidden
	case a.writing[vaultID]:
		a.conflicts++
		return nil, http.StatusConflict
	case a.writing == nil:
		a.writing = map[string]bool{}
	}
	takes := a.writes.Takes
	a.writing[vaultID] = true
	a.mu.Unlock()
	time.Sleep(takes)
	a.mu.Lock()
	delete(a.writing, vaultID)

	v := findVault(a.vaults, vaultID)
	var before Item
	if at := v.find(r.PathValue("item")); at >= 0 {
		before = v.Items[at]
	}
	item, ok := itemFor(r.Method, body, before, a.writes)
	if !ok || slices.ContainsFunc(item.Fields, isMalformed) || item.Vault.ID != vaultID || (r.Method != http.MethodPost && before.ID == "") {
		return nil, http.StatusBadRequest
	}
	item.ID, item.CreatedAt, item.UpdatedAt, item.Version = before.ID, before.CreatedAt, time.Now(), 1
	for _, newest := range a.upstream(v) {
		if newest.ID == item.ID {
			item.Version = newest.Version + 1
		}
	}
	item = completed(vaultID, item)
	a.unsynced, a.history = append(a.unsynced, unsyncedItem{item, time.Now().Add(a.writes.ShowsAfter)}), append(a.history, item)
	// The reply to an update has the old version.
	item.Version = cmp.Or(before.Version, 1)
	return replyWithItem(GetItem, item, "")
}

// itemFor returns the item that a request's body makes of another.
func itemFor(method string, body []byte, before Item, writes Writes) (item Item, ok bool) {
	if method == http.MethodPatch {
		return patched(before.clone(), body, writes)
	}
	if json.Unmarshal(body, &item) != nil || item.Category == "" || (method == http.MethodPost && slices.Contains([]string{"DOCUMENT", "CUSTOM"}, item.Category)) {
		return item, false
	}
	for i := range item.Fields {
		if item.Fields[i].Type == "SSHKEY" {
			item.Fields[i].Type = "STRING"
		}
	}
	// A file stays only if the request still lists it.
	item.Files = slices.DeleteFunc(slices.Clone(before.Files), func(f File) bool {
		return !slices.ContainsFunc(item.Files, func(listed File) bool { return listed.ID == f.ID })
	})
	return item, true
}

var formats = map[string]*regexp.Regexp{"MONTH_YEAR": regexp.MustCompile(`^(\d{6})?$`), "DATE": regexp.MustCompile(`^(\d*|\d{4}-\d\d-\d\d)$`)}

func isMalformed(field Field) bool {
	return formats[field.Type] != nil && !formats[field.Type].MatchString(field.Value)
}

type patchStep struct {
	Op, Path string
	Value    json.RawMessage
}

// patched knows the operations of the API description that set a value, add a field or add a tag.
func patched(item Item, body []byte, writes Writes) (Item, bool) {
	var patch []patchStep
	if json.Unmarshal(body, &patch) != nil {
		return item, false
	}
	for _, step := range patch {
		if (writes.OnlyReplaces && step.Op != "replace") || step.apply(&item) != nil {
			return item, false
		}
	}
	return item, true
}

func (s patchStep) apply(item *Item) error {
	at := slices.IndexFunc(item.Fields, func(f Field) bool { return s.Path == "/fields/"+f.ID+"/value" })
	switch {
	case at >= 0 && (s.Op == "add" || (s.Op == "replace" && item.Fields[at].Value != "")):
		return json.Unmarshal(s.Value, &item.Fields[at].Value)
	case s.Op != "add":
	case s.Path == "/fields":
		item.Fields = append(item.Fields, Field{})
		return json.Unmarshal(s.Value, &item.Fields[len(item.Fields)-1])
	case s.Path == "/tags":
		return json.Unmarshal(s.Value, &item.Tags)
	case len(item.Tags) > 0 && s.Path == fmt.Sprint("/tags/", len(item.Tags)):
		item.Tags = append(item.Tags, "")
		return json.Unmarshal(s.Value, &item.Tags[len(item.Tags)-1])
	}
	return errors.ErrUnsupported
}
