package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
)

// This file tests the assumptions through the operator's own client.

func (t *trial) checkAPI(ctx context.Context) {
	if t.config().Gateway {
		for _, a := range []*assumption{healthNamesLink, refusalsAreTrue, patchAdds, editorIsAnID} {
			t.skip(a, "it is about Connect")
		}
	} else {
		t.skip(sdkErrorTexts, "it is about service accounts")
		t.judge(healthNamesLink, t.await(ctx, func() (bool, error) { return t.client.Upstream(ctx) == connect.UpstreamActive, nil }))
	}
	t.say("Writing items. Each write may take a minute to show.")
	plain := t.checkFirstWrite(ctx)
	if plain == "" {
		return
	}
	item, err := t.newItem(ctx, false)
	if err != nil {
		return
	}
	t.main = item.ID
	first := item
	type step func(context.Context, *onepassword.Item) (*onepassword.Item, error)
	for _, check := range []step{t.checkEdit, t.checkPatch, t.checkPut} {
		if next, err := check(ctx, item); err == nil {
			item = next
			stays := !first.CreatedAt.IsZero() && item.CreatedAt.Equal(first.CreatedAt)
			t.judge(createdAtStays, unless(stays, "it is missing or has changed"))
		}
	}
	t.checkOwn(ctx, t, item.ID)
	t.checkDelete(ctx, plain)
}

// checkFirstWrite creates an item as a push does. It returns "" if that is not possible.
func (t *trial) checkFirstWrite(ctx context.Context) string {
	content := onepassword.Edit{Fields: []onepassword.Field{{Label: "a", Value: rand.Text()}}}
	write, _ := connect.PrepareCreate(t.vault.ID, newTitle(), content)
	id, err := t.add(ctx, func(ctx context.Context) (string, error) { return t.client.Send(ctx, write) })
	status := connect.StatusOf(err)
	if status == http.StatusForbidden {
		t.judge(readOnlyGets403, nil)
		t.skipped = "this token may only read"
		return ""
	}
	t.judge(writesWork, err)
	switch {
	case err == nil:
		t.skip(readOnlyGets403, "this token may write")
	case status/100 == 4 && status != http.StatusConflict:
		// No reply tells whether it is one.
		t.judge(readOnlyGets403, finding(fmt.Sprint("if this token may only read, it got ", status)))
	}
	if err != nil {
		return ""
	}
	if _, err := t.shown(fresh(ctx), id, func(*onepassword.Item) bool { return true }); err != nil {
		return ""
	}
	return id
}

// add creates an item. An interrupt does not end the request, whose reply has the ID that is needed to remove it.
func (t *trial) add(ctx context.Context, create func(context.Context) (string, error)) (id string, err error) {
	err = t.write(ctx, func() (err error) {
		id, err = create(context.WithoutCancel(ctx))
		return err
	})
	if err == nil {
		t.created = append(t.created, id)
	}
	return id, err
}

func (t *trial) newItem(ctx context.Context, login bool) (*onepassword.Item, error) {
	id, err := t.add(ctx, func(ctx context.Context) (string, error) { return t.create(ctx, t.vault.ID, newTitle(), login) })
	if t.judge(writesWork, err); err != nil {
		return nil, err
	}
	return t.shown(fresh(ctx), id, func(*onepassword.Item) bool { return true })
}

func (t *trial) contentVersion(ctx context.Context) (int, error) {
	vaults, err := t.client.Vaults(ctx)
	if at := slices.IndexFunc(vaults, func(v onepassword.Vault) bool { return v.ID == t.vault.ID }); at >= 0 {
		return vaults[at].ContentVersion, err
	}
	return 0, cmp.Or(err, error(finding("the vault is no longer listed")))
}

// checkEdit has a person change the password, and looks for the signs that the operator goes by.
func (t *trial) checkEdit(ctx context.Context, item *onepassword.Item) (*onepassword.Item, error) {
	version, versionErr := t.contentVersion(fresh(ctx))
	before, err := t.listed(ctx, item.ID)
	// An edit is dated in whole seconds.
	time.Sleep(min(time.Second, t.wait/2))
	value := rand.Text()
	if err = cmp.Or(versionErr, err, unless(before != nil, "the list lacks a new item")); err != nil {
		t.judge(writesShow, err)
		return nil, err
	}
	if err := t.editPassword(ctx, item.ID, value); err != nil {
		return nil, err
	}
	vaultErr := t.await(ctx, func() (bool, error) {
		now, err := t.contentVersion(ctx)
		return now != version, err
	})
	if vaultErr != nil {
		ctx = fresh(ctx)
	}
	itemErr := t.await(ctx, func() (bool, error) {
		now, err := t.listed(ctx, item.ID)
		return now != nil && ((now.Version != before.Version && now.Version > 0) || !now.UpdatedAt.Equal(before.UpdatedAt)), err
	})
	if itemErr != nil {
		ctx = fresh(ctx)
	}
	item, err = t.shown(ctx, item.ID, func(i *onepassword.Item) bool { return valueOf(i, "password") == value })
	if err == nil {
		t.judge(vaultMoves, vaultErr)
		t.judge(itemMoves, itemErr)
	}
	return item, err
}

func (t *trial) editPassword(ctx context.Context, id, value string) error {
	err := t.write(ctx, func() error { return t.setPassword(ctx, t.vault.ID, id, value) })
	t.judge(writesWork, err)
	return err
}

// send writes as a push does.
func (t *trial) send(ctx context.Context, item *onepassword.Item, edit onepassword.Edit) error {
	return t.write(ctx, func() error {
		write, err := t.client.PrepareUpdate(ctx, item, edit)
		if err == nil {
			_, err = t.client.Send(ctx, write)
		}
		return err
	})
}

// update returns an item once it shows an edit. Any other change counts against an assumption.
func (t *trial) update(ctx context.Context, a *assumption, item *onepassword.Item,
	edit onepassword.Edit,
) (*onepassword.Item, error) {
	before, beforeErr := t.shape(ctx, t.vault.ID, item.ID)
	if err := t.send(ctx, item, edit); err != nil {
		// Only one assumption is about a write being accepted.
		if a != patchAdds {
			a = writesWork
		}
		t.judge(a, err)
		return nil, err
	}
	field := edit.Fields[0]
	after, err := t.shown(ctx, item.ID, func(i *onepassword.Item) bool { return valueOf(i, field.Label) == field.Value })
	if err != nil {
		return nil, err
	}
	now, err := t.shape(ctx, t.vault.ID, item.ID)
	if err := cmp.Or(beforeErr, err); err != nil {
		t.skip(a, safeText(err))
		return after, nil
	}
	lost := slices.ContainsFunc(before, func(part string) bool { return !slices.Contains(now, part) })
	t.judge(a, cmp.Or(unless(!lost, "the category, or a field's type or purpose, has changed"), sameBut(item, after, edit)))
	return after, nil
}

// sameBut fails if an item has changed in more than an edit.
func sameBut(before, after *onepassword.Item, edit onepassword.Edit) error {
	isEdited := func(f onepassword.Field) bool { return f.Label == edit.Fields[0].Label }
	others := func(item *onepassword.Item) []onepassword.Field {
		fields := slices.DeleteFunc(slices.Clone(item.Fields), isEdited)
		slices.SortFunc(fields, func(a, b onepassword.Field) int { return cmp.Compare(a.ID, b.ID) })
		return fields
	}
	tags := slices.Sorted(slices.Values(slices.Concat(before.Tags, edit.Tags)))
	return cmp.Or(
		unless(slices.Equal(others(before), others(after)), "another field or its section has changed"),
		unless(slices.Equal(before.URLs, after.URLs), "the websites have changed"),
		unless(before.Title == after.Title, "the title has changed"),
		unless(slices.Equal(tags, slices.Sorted(slices.Values(after.Tags))), "the tags are not as they were written"))
}

func (t *trial) checkPatch(ctx context.Context, item *onepassword.Item) (*onepassword.Item, error) {
	field := fieldOf(item, "password")
	field.Value = rand.Text()
	return t.update(ctx, patchKeepsRest, item, onepassword.Edit{Fields: []onepassword.Field{field}})
}

func addition() onepassword.Edit {
	return onepassword.Edit{Fields: []onepassword.Field{{Label: "added", Value: rand.Text()}}, Tags: []string{"kubernetes/a/b"}}
}

// checkPut adds a field and a tag, and then a tag alone.
func (t *trial) checkPut(ctx context.Context, item *onepassword.Item) (*onepassword.Item, error) {
	item, err := t.update(ctx, putKeepsRest, item, addition())
	if err != nil {
		return nil, err
	}
	const tag = "second"
	if err := t.send(ctx, item, onepassword.Edit{Tags: []string{tag}}); err != nil {
		t.judge(writesWork, err)
		return nil, err
	}
	err = t.await(ctx, func() (bool, error) {
		now, err := t.listed(ctx, item.ID)
		return now != nil && now.Tags.Has(tag), err
	})
	if err != nil {
		t.judge(tagsShow, err)
		return item, nil
	}
	after, err := t.shown(ctx, item.ID, func(i *onepassword.Item) bool { return slices.Contains(i.Tags, tag) })
	if err == nil {
		t.judge(tagsShow, unless(after.Version > item.Version, "the version has stayed the same"))
	}
	return after, err
}

func (t *trial) checkDelete(ctx context.Context, id string) {
	if err := t.write(ctx, func() error { return t.remove(ctx, t.vault.ID, id) }); err != nil {
		t.skip(deletedAreGone, safeText(err))
		return
	}
	t.created, ctx = slices.DeleteFunc(t.created, func(other string) bool { return other == id }), fresh(ctx)
	t.judge(deletedAreGone, t.await(ctx, func() (bool, error) {
		entry, err := t.listed(ctx, id)
		if entry != nil {
			_, err = t.client.Item(ctx, t.vault, *entry)
			return errors.Is(err, connect.ErrArchived), nil
		}
		return true, err
	}))
}

func isUserID(text string) bool { return onepassword.IsID(strings.ToLower(text)) }
