package connect

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

// Refused reports whether the error of a write shows that it was not carried out. After any other, it may have been.
func Refused(err error) bool {
	status := StatusOf(err)
	return status >= http.StatusMultipleChoices && status < http.StatusInternalServerError && status != http.StatusRequestTimeout
}

// Final reports whether a write was refused for its content, so that the same write would be refused again. Connect
// also answers 400 while its copy is behind, so that status alone does not show it.
func Final(edit onepassword.Edit, err error) bool {
	switch StatusOf(err) {
	case http.StatusUnprocessableEntity:
		return true
	case http.StatusBadRequest:
		return slices.ContainsFunc(edit.Fields, func(f onepassword.Field) bool { return f.Format != "" })
	}
	return false
}

// ExplainWrite turns the failure of a write into one for a user.
func ExplainWrite(ref onepassword.ItemRef, edit onepassword.Edit, err error) *failure.Error {
	if f := explainProblem(fmt.Sprintf("write item %q to vault %q", ref.Item, ref.Vault), err); f != nil {
		f.Tentative = f.Reason == opv1.ReasonConnectUnavailable
		return f
	}
	switch status := StatusOf(err); {
	case errors.Is(err, errLoginNotPatchable):
		return failure.New(opv1.ReasonItemConflict, "cannot write item %q: %v, and sending a Login whole could destroy its passkey; "+
			"create that field again in 1Password, or set another spec.itemPath", ref.Item, err)
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity:
		f := explainRefusal(ref, edit, status)
		f.Tentative = !Final(edit, err)
		return f
	case status == http.StatusUnauthorized:
		return explain("", err)
	case status == http.StatusForbidden:
		return failure.New(opv1.ReasonUnauthorized, "Connect forbids writing to vault %q (403); issue a token with write access to it, "+
			"and check that the account is not frozen", ref.Vault)
	case status == http.StatusRequestEntityTooLarge:
		return failure.New(opv1.ReasonInvalidSecret, "cannot write item %q: %v; pick fewer keys with spec.data", ref.Item, err)
	}
	f := failure.New(opv1.ReasonConnectUnavailable, "cannot write item %q to Connect: %v; check the server, its logs and its link to 1Password", ref.Item, err)
	f.Tentative = true
	return f
}

var formatHints = map[string]string{"MONTH_YEAR": ", written as YYYYMM", "DATE": ", written as YYYY-MM-DD"}

func explainRefusal(ref onepassword.ItemRef, edit onepassword.Edit, status int) *failure.Error {
	var labels, typed []string
	for _, field := range edit.Fields {
		if labels = append(labels, field.Label); field.Format != "" {
			typed = append(typed, fmt.Sprintf("%.100q takes only a value of the type %.30q%s", field.Label, field.Format, formatHints[field.Format]))
		}
	}
	if len(typed) > 0 {
		return failure.New(opv1.ReasonInvalidSecret, "Connect refuses the write to item %q (%d): the field %s; "+
			"correct the value in the Secret, or send it to another field with spec.data", ref.Item, status, strings.Join(typed, ", and "))
	}
	return failure.New(opv1.ReasonInvalidSecret, "Connect refuses the write to item %q (%d), which sets the fields %s and adds the tags %s; "+
		"its logs have the cause. Make that change in 1Password, or set another spec.itemPath", ref.Item, status, failure.Names(labels), failure.Names(edit.Tags))
}
