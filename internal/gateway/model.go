package gateway

import (
	"slices"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/secretscluster/operator/internal/gateway/wire"
)

// These types are the parts of Connect's JSON that the operator reads and writes.
type (
	vaultJSON struct {
		ID             string    `json:"id"`
		Name           string    `json:"name"`
		ContentVersion int       `json:"contentVersion"`
		CreatedAt      time.Time `json:"createdAt"`
	}
	itemJSON struct {
		ID       string `json:"id"`
		Title    string `json:"title"`
		Category string `json:"category,omitempty"`
		// Version is 0 in a list, unless the item is in the cache.
		Version   uint32        `json:"version,omitempty"`
		Tags      []string      `json:"tags,omitempty"`
		URLs      []urlJSON     `json:"urls,omitempty"`
		Sections  []sectionJSON `json:"sections,omitempty"`
		Fields    []fieldJSON   `json:"fields,omitempty"`
		Files     []fileJSON    `json:"files,omitempty"`
		CreatedAt time.Time     `json:"createdAt,omitzero"`
		UpdatedAt time.Time     `json:"updatedAt,omitzero"`
	}
	urlJSON struct {
		Label   string `json:"label"`
		Href    string `json:"href"`
		Primary bool   `json:"primary,omitempty"`
	}
	sectionJSON struct {
		ID    string `json:"id"`
		Label string `json:"label,omitempty"`
	}
	fieldJSON struct {
		ID      string      `json:"id"`
		Type    string      `json:"type,omitempty"`
		Purpose string      `json:"purpose,omitempty"`
		Label   string      `json:"label"`
		Value   string      `json:"value"`
		Section sectionJSON `json:"section,omitzero"`
	}
	fileJSON struct {
		ID      string      `json:"id"`
		Name    string      `json:"name"`
		Size    uint32      `json:"size"`
		Section sectionJSON `json:"section,omitzero"`
	}
)

const notesID = "notesPlain"

// The operator treats only these categories and types of field specially.
var (
	categories = map[sdk.ItemCategory]string{sdk.ItemCategoryDocument: "DOCUMENT", sdk.ItemCategorySSHKey: "SSH_KEY"}
	fieldTypes = map[sdk.ItemFieldType]string{sdk.ItemFieldTypeSSHKey: "SSHKEY", sdk.ItemFieldTypeDate: "DATE", sdk.ItemFieldTypeMonthYear: "MONTH_YEAR"}
)

// asConnect returns an item as Connect would serve it. Its own fields come first, in their order.
func asConnect(in *sdk.Item) itemJSON {
	out := itemJSON{ID: in.ID, Title: in.Title, Category: categories[in.Category], Version: in.Version, Tags: in.Tags, CreatedAt: in.CreatedAt, UpdatedAt: in.UpdatedAt}
	for i, website := range in.Websites {
		// The official operator takes the first for the primary one.
		out.URLs = append(out.URLs, urlJSON{Label: website.Label, Href: website.URL, Primary: i == 0})
	}
	for _, section := range in.Sections {
		out.Sections = append(out.Sections, sectionJSON{ID: section.ID, Label: section.Title})
	}
	for _, f := range filesOf(in) {
		out.Files = append(out.Files, fileJSON{ID: f.Attributes.ID, Name: f.Attributes.Name, Size: f.Attributes.Size, Section: sectionJSON{ID: f.SectionID}})
	}
	derived := []fieldJSON{{ID: notesID, Label: notesID, Value: in.Notes}}
	for _, f := range in.Fields {
		field := fieldJSON{ID: f.ID, Type: fieldTypes[f.FieldType], Label: f.Title, Value: f.Value}
		if f.SectionID != nil {
			field.Section.ID = *f.SectionID
		}
		out.Fields = append(out.Fields, field)
		if f.ID == "private_key" && f.Details != nil && f.Details.SSHKey() != nil {
			key := f.Details.SSHKey()
			derived = append(derived, fieldJSON{ID: "public_key", Label: "public key", Value: key.PublicKey},
				fieldJSON{ID: "fingerprint", Label: "fingerprint", Value: key.Fingerprint}, fieldJSON{ID: "key_type", Label: "key type", Value: key.KeyType})
		}
	}
	for _, field := range derived {
		field.Purpose = wire.PurposeDerived
		if !slices.ContainsFunc(in.Fields, func(f sdk.ItemField) bool { return f.ID == field.ID || f.Title == field.Label }) {
			out.Fields = append(out.Fields, field)
		}
	}
	return out
}
