package standin

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Account is the vaults that some tokens see. Its methods panic on a name that does not exist.
type Account struct {
	// Token is the one that the account was made with.
	Token string

	mu     sync.Mutex
	vaults []Vault
	// lagging is what a replica that is behind still serves.
	lagging  []Vault
	host     string
	quirks   Quirks
	fault    Fault
	matched  int
	healed   chan struct{}
	requests Requests
	writeState
}

// Quirks are the ways in which a real server might differ from its documentation.
type Quirks struct {
	// FrozenContentVersion keeps a vault's contentVersion from moving.
	FrozenContentVersion bool
	// FrozenVersion keeps an item's version and updatedAt from moving.
	FrozenVersion bool
	// BareSummaries leaves version and dates out of item lists.
	BareSummaries bool
	// StatelessSummaries leaves the state out of item lists, so that only an item itself says that it is archived.
	StatelessSummaries bool
}

// Requests counts requests by Operation.
type Requests [operations]int

// Total counts them all.
func (r Requests) Total() int {
	total := 0
	for _, n := range r {
		total += n
	}
	return total
}

// Requests returns the counts so far, failed requests included.
func (a *Account) Requests() Requests {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requests
}

// SetQuirks sets the quirks.
func (a *Account) SetQuirks(quirks Quirks) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.quirks = quirks
}

// BindTo makes the account's tokens work at one host only, as they do at one Connect server only.
func (a *Account) BindTo(host string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.host = host
}

// AddVault adds a vault with its items, even where one of that name exists, and returns its ID.
func (a *Account) AddVault(vault Vault) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.addVault(vault).ID
}

func (a *Account) addVault(vault Vault) *Vault {
	items := vault.Items
	vault.ID, vault.CreatedAt = cmp.Or(vault.ID, NewID()), cmp.Or(vault.CreatedAt, time.Now())
	vault.Items, vault.ContentVersion = nil, 1
	for _, item := range items {
		vault.Items = append(vault.Items, completed(vault.ID, item))
	}
	a.vaults = append(a.vaults, vault)
	return &a.vaults[len(a.vaults)-1]
}

// RemoveVault takes a vault out of the account.
func (a *Account) RemoveVault(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.vaults = slices.DeleteFunc(a.vaults, func(v Vault) bool { return v.Name == name })
}

func completed(vaultID string, item Item) Item {
	item = item.clone()
	item.ID, item.Version, item.Vault = cmp.Or(item.ID, NewID()), cmp.Or(item.Version, 1), Section{ID: vaultID}
	item.CreatedAt = cmp.Or(item.CreatedAt, time.Now())
	item.UpdatedAt = cmp.Or(item.UpdatedAt, item.CreatedAt)
	for i := range item.Fields {
		item.Fields[i].ID = cmp.Or(item.Fields[i].ID, NewID())
	}
	for i := range item.Files {
		f := &item.Files[i]
		f.ID, f.Size = cmp.Or(f.ID, NewID()), len(f.Content)
		f.ContentPath = cmp.Or(f.ContentPath, fmt.Sprintf("/v1/vaults/%s/items/%s/files/%s/content", vaultID, item.ID, f.ID))
	}
	return item
}

func findVault(vaults []Vault, nameOrID string) *Vault {
	if at := slices.IndexFunc(vaults, func(v Vault) bool { return v.Name == nameOrID || v.ID == nameOrID }); at >= 0 {
		return &vaults[at]
	}
	return nil
}

func (v *Vault) find(titleOrID string) int {
	if v == nil {
		return -1
	}
	for i := range v.Items {
		if v.Items[i].Title == titleOrID || v.Items[i].ID == titleOrID {
			return i
		}
	}
	return -1
}

func (a *Account) touch(v *Vault) {
	if !a.quirks.FrozenContentVersion {
		v.ContentVersion++
	}
}

// Add stores a new item, in a new vault if need be, and returns it as stored.
func (a *Account) Add(vault string, item Item) Item {
	a.mu.Lock()
	defer a.mu.Unlock()
	v := findVault(a.vaults, vault)
	if v == nil {
		v = a.addVault(Vault{Name: vault})
	}
	item = completed(v.ID, item)
	v.Items = append(v.Items, item)
	a.touch(v)
	return item
}

// Has reports whether the item exists.
func (a *Account) Has(vault, title string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return findVault(a.vaults, vault).find(title) >= 0
}

// Version returns an item's version.
func (a *Account) Version(vault, title string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	v := findVault(a.vaults, vault)
	return v.Items[v.find(title)].Version
}

// Edit saves a new version of an item.
func (a *Account) Edit(vault, title string, edit func(*Item)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.catchUp(true)
	v := findVault(a.vaults, vault)
	at := v.find(title)
	item := v.Items[at].clone()
	if !a.quirks.FrozenVersion {
		item.Version, item.UpdatedAt = item.Version+1, time.Now()
	}
	edit(&item)
	v.Items[at] = completed(v.ID, item)
	a.touch(v)
}

// Set saves a new version of an item with one field changed.
func (a *Account) Set(vault, title, label, value string) {
	a.Edit(vault, title, func(item *Item) { item.Set(label, value) })
}

// Delete deletes an item.
func (a *Account) Delete(vault, title string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.catchUp(true)
	v := findVault(a.vaults, vault)
	at := v.find(title)
	v.Items = slices.Delete(v.Items, at, at+1)
	a.touch(v)
}

// FreezeReplica keeps the present state as what the fault Lag serves.
func (a *Account) FreezeReplica() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lagging = slices.Clone(a.vaults)
	for i := range a.lagging {
		a.lagging[i].Items = slices.Clone(a.lagging[i].Items)
	}
}
