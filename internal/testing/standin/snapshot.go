package standin

import "encoding/json"

// Snapshot returns all that the account holds.
func (a *Account) Snapshot() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.catchUp(false)
	return json.Marshal(a.vaults)
}

// Restore makes the account hold a Snapshot of another.
func (a *Account) Restore(snapshot []byte) error {
	var vaults []Vault
	if err := json.Unmarshal(snapshot, &vaults); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.vaults = vaults
	return nil
}
