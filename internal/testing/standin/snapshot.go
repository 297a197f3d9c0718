package standin

import "encoding/json"

type storedVault struct {
	Vault
	ContentVersion int
}

// Snapshot returns all that the account holds.
func (a *Account) Snapshot() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.catchUp(false)
	stored := make([]storedVault, len(a.vaults))
	for i, v := range a.vaults {
		stored[i] = storedVault{v, v.contentVersion}
	}
	return json.Marshal(stored)
}

// Restore makes the account hold a Snapshot of another.
func (a *Account) Restore(snapshot []byte) error {
	var stored []storedVault
	if err := json.Unmarshal(snapshot, &stored); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.vaults = nil
	for _, v := range stored {
		v.contentVersion = v.ContentVersion
		a.vaults = append(a.vaults, v.Vault)
	}
	return nil
}
