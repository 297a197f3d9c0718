package gateway

import (
	"context"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/onepassword"
)

// Environments are served as the items of one more vault. 1Password can neither list them nor say whether one has changed.
// So each poll forgets them and announces a change, and those that clients then ask for are read again.

// pollEnvironments takes the vault of the last poll, or nil. It needs the lock.
func (g *Gateway) pollEnvironments(v *vault) {
	if len(g.options.Environments) == 0 {
		return
	}
	if v == nil {
		v = newVault(1)
		v.overview, v.items = sdk.VaultOverview{ID: onepassword.Environments, Title: onepassword.Environments}, map[string]sdk.ItemOverview{}
		for _, id := range g.options.Environments {
			v.items[id] = sdk.ItemOverview{ID: id, Title: id}
		}
		g.changed(v)
	}
	g.vaults[onepassword.Environments] = v
	// A poll that a refresh of something else has forced may come at any time.
	inUse, recent := 0, g.account.budget().Interval/2
	for id, e := range v.entries {
		if e.failure != nil {
			continue
		}
		inUse++
		if time.Since(e.readAt) >= recent {
			delete(v.entries, id)
			g.changed(v)
		}
	}
	g.account.countEnvironments(inUse)
}

// readEnvironment returns an Environment as a batch of one item.
func readEnvironment(ctx context.Context, client *sdk.Client, id string) (sdk.ItemsGetAllResponse, error) {
	read, err := client.Environments().GetVariables(ctx, id)
	item := &sdk.Item{ID: id, Title: id}
	for _, variable := range read.Variables {
		item.Fields = append(item.Fields, sdk.ItemField{ID: variable.Name, Title: variable.Name, Value: variable.Value})
	}
	return sdk.ItemsGetAllResponse{IndividualResponses: []sdk.Response[sdk.Item, sdk.ItemsGetAllError]{{Content: item}}}, err
}

// seenEnvironments returns each Environment that a client can read, as a vault with its ID. It is for the trial of a token.
func (g *Gateway) seenEnvironments(ctx context.Context, client *sdk.Client) (seen []vaultJSON) {
	for _, id := range g.options.Environments {
		if _, err := readEnvironment(ctx, client, id); err == nil {
			seen = append(seen, vaultJSON{ID: id})
		}
	}
	return seen
}
