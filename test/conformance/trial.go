package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
)

// target is Connect or a gateway, with the steps that stand in for a person. The operator's own client takes none of those.
type target interface {
	// config is how the operator's client reaches it.
	config() connect.Config
	// create makes an item with a section, notes and a website, and the fields "password" and "other". It returns its ID.
	create(ctx context.Context, vaultID, title string, login bool) (string, error)
	setPassword(ctx context.Context, vaultID, id, value string) error
	remove(ctx context.Context, vaultID, id string) error
	// shape returns what the operator's client does not show: an item's category, and each field's ID, type and purpose.
	shape(ctx context.Context, vaultID, id string) ([]string, error)
	// list returns each item's title by its ID, and is not bound by the gateway's budget.
	list(ctx context.Context, vaultID string) (map[string]string, error)
	// checkOwn tests what only this kind has. id is that of an item from create.
	checkOwn(ctx context.Context, t *trial, id string)
	describe() string
	close()
}

// trial is one run.
type trial struct {
	options
	report
	target
	client *connect.Client
	vault  onepassword.Vault
	// created has the items that this run has made and not removed, since the list may not show them yet.
	created []string
	// main is the item that the operator reads.
	main string
}

const titlePrefix = "secretscluster-conformance-"

// ownTitle is how a later run knows the items of one that was killed. It cannot rely on tags, which are under test.
var ownTitle = regexp.MustCompile("^" + titlePrefix + "[a-z2-7]{26}$")

func newTitle() string { return titlePrefix + strings.ToLower(rand.Text()) }

// prepare finds the vault, and refuses one that holds an item of anyone else.
func (t *trial) prepare(ctx context.Context, name string) (err error) {
	if t.client, err = connect.New(t.config(), connect.Hooks{}); err != nil {
		return err
	}
	var vaults []onepassword.Vault
	t.say("Looking for the vault. A new server answers only after its first sync.")
	err = t.await(ctx, func() (bool, error) {
		vaults, err = t.client.Vaults(ctx)
		if connect.StatusOf(err) == http.StatusNotFound {
			return false, finding("it answered 404, as when the address ends in /v1")
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("the vaults cannot be listed, since %s; check the address and the token", safeText(err))
	}
	vaults = slices.DeleteFunc(vaults, func(v onepassword.Vault) bool { return !strings.EqualFold(v.Name, name) && v.ID != name })
	if len(vaults) != 1 {
		return fmt.Errorf("the token sees %d vaults with that name; give it access to one, or name that by its ID", len(vaults))
	}
	t.vault = vaults[0]
	titles, err := t.list(ctx, t.vault.ID)
	if err != nil {
		return fmt.Errorf("the vault cannot be read, since %s", safeText(err))
	}
	for _, title := range titles {
		if !ownTitle.MatchString(title) {
			return errors.New("the vault holds items that this program has not made, so nothing was done; use an empty one")
		}
	}
	for id := range titles {
		// A read-only token cannot, and the end of the run says so.
		_ = t.remove(ctx, t.vault.ID, id)
	}
	return nil
}

func (t *trial) say(progress string) { _, _ = fmt.Fprintln(t.progress, progress) }

func (t *trial) removeOwn(ctx context.Context) error {
	titles, err := t.list(ctx, t.vault.ID)
	for _, id := range t.created {
		// Connect answers 404 until a new item shows.
		err = cmp.Or(err, t.await(ctx, func() (bool, error) { return true, t.remove(ctx, t.vault.ID, id) }))
	}
	for id, title := range titles {
		if !ownTitle.MatchString(title) || slices.Contains(t.created, id) {
			continue
		}
		// The list may still show one that is gone.
		if failed := t.write(ctx, func() error { return t.remove(ctx, t.vault.ID, id) }); connect.StatusOf(failed) != http.StatusNotFound {
			err = cmp.Or(err, failed)
		}
	}
	if err != nil {
		return fmt.Errorf("some items named %s… may be left, since %s; run this again, or delete them", titlePrefix, safeText(err))
	}
	return nil
}

// write makes up to three attempts, since Connect refuses a write now and then, with almost any status.
func (t *trial) write(ctx context.Context, attempt func() error) error {
	err := attempt()
	for retries := 2; err != nil && retries > 0 && !isBudget(err) && ctx.Err() == nil; retries-- {
		time.Sleep(t.wait / 30)
		err = attempt()
	}
	return err
}

const errLate = finding("it did not show in time")

// await repeats a reading until that is done, or has failed in a way that waiting does not mend.
func (t *trial) await(ctx context.Context, read func() (done bool, err error)) error {
	for deadline := time.Now().Add(t.wait); ; time.Sleep(t.wait / 200) {
		done, err := read()
		status := connect.StatusOf(err)
		final := isBudget(err) || status == 401 || ctx.Err() != nil || (status == 0 && !errors.Is(err, connect.ErrTimeout))
		switch {
		case err == nil && done, err != nil && final:
			return err
		case time.Now().Before(deadline):
		case err == nil || status == 404:
			return errLate
		default:
			return err
		}
	}
}

// fresh keeps a gateway from answering with what it has read before now.
func fresh(ctx context.Context) context.Context {
	return connect.WithHints(ctx, connect.Hints{NotBefore: time.Now()})
}

// shown returns an item once it shows a write, and judges whether that was in time.
func (t *trial) shown(ctx context.Context, id string, has func(*onepassword.Item) bool) (item *onepassword.Item, err error) {
	err = t.await(ctx, func() (bool, error) {
		if _, err = t.listed(ctx, id); err != nil {
			return false, err
		}
		item, err = t.client.Item(ctx, t.vault, onepassword.Summary{ID: id})
		return err == nil && has(item), err
	})
	t.judge(writesShow, err)
	return item, err
}

// listed returns an item's entry in the list, or nil. A gateway looks for changes only when it is asked for the vaults.
func (t *trial) listed(ctx context.Context, id string) (*onepassword.Summary, error) {
	if _, err := t.client.Vaults(ctx); err != nil {
		return nil, err
	}
	list, err := t.client.List(ctx, t.vault.ID, nil)
	if at := slices.IndexFunc(list.Summaries, func(s onepassword.Summary) bool { return s.ID == id }); at >= 0 {
		return &list.Summaries[at], err
	}
	return nil, err
}

func valueOf(item *onepassword.Item, label string) string { return fieldOf(item, label).Value }

func fieldOf(item *onepassword.Item, label string) onepassword.Field {
	if at := slices.IndexFunc(item.Fields, func(f onepassword.Field) bool { return f.Label == label }); at >= 0 {
		return item.Fields[at]
	}
	return onepassword.Field{Label: label}
}
