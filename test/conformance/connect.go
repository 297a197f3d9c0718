package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/secretscluster/operator/internal/connect"
	"github.com/secretscluster/operator/internal/onepassword"
)

// connectServer is a target.
type connectServer struct {
	settings connect.Config
	client   *connect.Client
	base     string
	version  string
}

func openConnect(config connect.Config) (*connectServer, error) {
	client, err := connect.New(config, connect.Hooks{})
	if err != nil {
		return nil, err
	}
	// The client has accepted it.
	base, _ := connect.ParseURL(config.URL)
	return &connectServer{settings: config, client: client, base: base.String()}, nil
}

func (c *connectServer) config() connect.Config { return c.settings }
func (c *connectServer) describe() string {
	return strings.TrimSpace("Conformance of Connect " + c.version)
}
func (c *connectServer) close() { c.client.Close() }

var versionNumber = regexp.MustCompile(`^\d{1,3}\.\d{1,3}\.\d{1,3}$`)

type rawItem struct {
	ID, Category string
	Fields       []struct{ ID, Type, Purpose string }
}

// send makes a request that the operator's client has no use for.
func (c *connectServer) send(ctx context.Context, method, vaultID, itemID, body string) (reply rawItem, _ error) {
	url := strings.TrimSuffix(c.base+"/v1/vaults/"+vaultID+"/items/"+itemID, "/")
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.settings.Token.Reveal()}, "Content-Type": {"application/json"}}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := (&http.Client{Timeout: connect.DefaultTimeout, CheckRedirect: noRedirect}).Do(request)
	if err != nil {
		return reply, &connect.Error{Cause: "the connection failed"}
	}
	defer func() { _ = response.Body.Close() }()
	if version := response.Header.Get("1Password-Connect-Version"); versionNumber.MatchString(version) {
		c.version = version
	}
	if response.StatusCode/100 != 2 {
		return reply, &connect.Error{Status: response.StatusCode, Cause: fmt.Sprint("it answered ", response.StatusCode)}
	}
	// Some replies have no body.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply)
	return reply, nil
}

func (c *connectServer) create(ctx context.Context, vaultID, title string, login bool) (string, error) {
	category, purpose := "SERVER", ""
	if login {
		category, purpose = "LOGIN", `"purpose": "PASSWORD",`
	}
	item, err := c.send(ctx, http.MethodPost, vaultID, "", fmt.Sprintf(`{"vault": {"id": %q}, "title": %q, "category": %q,
		"urls": [{"label": "website", "href": "https://example.com", "primary": true}],
		"sections": [{"id": "details", "label": "Details"}],
		"fields": [
			{"id": "password", %s "type": "CONCEALED", "label": "password", "value": %q},
			{"id": "notesPlain", "purpose": "NOTES", "type": "STRING", "label": "notesPlain", "value": "Safe to delete."},
			{"id": "other", "type": "EMAIL", "label": "other", "value": "a@example.com", "section": {"id": "details"}}]}`,
		vaultID, title, category, purpose, rand.Text()))
	if err == nil && !onepassword.IsID(item.ID) {
		err = finding("the reply to a new item has no ID")
	}
	return item.ID, err
}

func replacing(field, value string) string {
	return fmt.Sprintf(`{"op": "replace", "path": "/fields/%s/value", "value": %q}`, field, value)
}

func (c *connectServer) setPassword(ctx context.Context, vaultID, id, value string) error {
	_, err := c.send(ctx, http.MethodPatch, vaultID, id, "["+replacing("password", value)+"]")
	return err
}

func (c *connectServer) remove(ctx context.Context, vaultID, id string) error {
	_, err := c.send(ctx, http.MethodDelete, vaultID, id, "")
	return err
}

func (c *connectServer) shape(ctx context.Context, vaultID, id string) ([]string, error) {
	item, err := c.send(ctx, http.MethodGet, vaultID, id, "")
	parts := []string{item.Category}
	for _, field := range item.Fields {
		parts = append(parts, fmt.Sprint(field))
	}
	return parts, err
}

func (c *connectServer) list(ctx context.Context, vaultID string) (map[string]string, error) {
	list, err := c.client.List(ctx, vaultID, nil)
	titles := map[string]string{}
	for _, summary := range list.Summaries {
		titles[summary.ID] = summary.Title
	}
	return titles, err
}

func (c *connectServer) checkOwn(ctx context.Context, t *trial, id string) {
	if login, err := t.newItem(ctx, true); err == nil {
		// Its result is in the report.
		_, _ = t.update(ctx, patchAdds, login, addition())
	}

	// The second step cannot work. A later write shows whether the first was applied.
	const refused = "b@example.com"
	_, err := c.send(ctx, http.MethodPatch, t.vault.ID, id, "["+replacing("other", refused)+", "+replacing("missing", "x")+"]")
	status, value := connect.StatusOf(err), rand.Text()
	if err := t.editPassword(ctx, id, value); err != nil {
		return
	}
	item, err := t.shown(ctx, id, func(i *onepassword.Item) bool { return valueOf(i, "password") == value })
	if err != nil {
		return
	}
	t.judge(editorIsAnID, unless(isUserID(item.EditedBy), "it is missing, or is no ID"))
	t.judge(refusalsAreTrue, unless(valueOf(item, "other") != refused, "a part of a refused write was applied"))
	if status/100 != 4 {
		t.skip(refusalsAreTrue, "an invalid write got no such status")
	}
}
