package gateway

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/gateway/wire"
)

// trial is the last try of a token that is to replace the gateway's own. The account's turn guards it.
type trial struct {
	token  credentials.Token
	vaults []vaultJSON
	failed *problem
	// next holds until the token may be tried again, also after a success.
	next *problem
}

// serveTrial signs in with another token, and lists its vaults. That counts as a refresh, and pauses nothing if it fails.
func (g *Gateway) serveTrial(r *http.Request) ([]byte, *problem) {
	body, readErr := io.ReadAll(r.Body)
	token, err := credentials.ParseServiceAccount(body)
	if cmp.Or(readErr, err) != nil {
		return nil, &problem{Kind: wire.SignInRefused}
	}
	var vaults []vaultJSON
	if failed := g.account.inTurn(r.Context(), func() *problem {
		if g.trial.token != token {
			g.trial = trial{token: token}
		}
		if !g.trial.next.holds() {
			if refused := cmp.Or(g.account.mayCall(), g.mayRefresh()); refused != nil {
				return refused
			}
			g.refreshes.Reserve()
			g.trial.vaults, g.trial.failed = g.try(token)
			g.trial.next = g.trial.next.after(wire.Failed, 5*time.Minute, longestDelay)
		}
		vaults = g.trial.vaults
		return g.trial.failed
	}); failed != nil {
		return nil, failed
	}
	return encode(vaults)
}

func (g *Gateway) try(token credentials.Token) ([]vaultJSON, *problem) {
	vaults := []vaultJSON{}
	var client *sdk.Client
	c, err := g.account.run(func(ctx context.Context) (err error) {
		if client, err = g.account.options.SDK.SignIn(ctx, token); err != nil {
			return err
		}
		listed, err := client.Vaults().List(ctx)
		for _, vault := range listed {
			vaults = append(vaults, vaultJSON{ID: vault.ID})
		}
		if err == nil {
			vaults = append(vaults, g.seenEnvironments(ctx, client)...)
		}
		return err
	})
	switch {
	case err == nil:
		return vaults, nil
	case g.account.hasDied(signIn):
		return nil, &problem{Kind: wire.Failed}
	}
	return nil, &problem{Kind: classify(err, c, client == nil)}
}
