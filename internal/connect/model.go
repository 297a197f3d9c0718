package connect

import (
	"regexp"
	"slices"
	"time"

	"github.com/1Password/connect-sdk-go/onepassword"
)

// Vault is an entry of the vault list.
type Vault struct {
	ID             string
	Name           string
	ContentVersion int
	CreatedAt      time.Time
}

// Summary is an entry of a vault's item list. Its version is 0 where Connect gave none.
type Summary struct {
	ID        string
	Title     string
	Version   int64
	CreatedAt time.Time
	UpdatedAt time.Time
}

// Item is one version of an item, less what no Secret can hold, such as its password history.
// Once returned it is shared between goroutines and never changed.
type Item struct {
	ID        string
	Title     string
	VaultID   string
	VaultName string
	Version   int64
	Tags      []string
	Fields    []Field
	URLs      []URL
	Files     []File
}

// Section is the section of a field or file. It is the zero value outside any section.
type Section struct {
	ID    string
	Label string
}

// Field is a field of an item.
type Field struct {
	ID      string
	Label   string
	Value   string
	Section Section
}

// URL is a website of an item.
type URL struct {
	Label   string
	Href    string
	Primary bool
}

// File describes an attachment or document. Its content is a request of its own.
type File struct {
	ID      string
	Name    string
	Size    int
	Section Section
}

var validID = regexp.MustCompile(`^[a-z0-9]{26}$`)

// itemFromSDK refuses a reply that is not the whole of the item asked for, since a Secret made from it
// would silently lose keys.
func itemFromSDK(vault Vault, summary Summary, in *onepassword.Item) (*Item, bool) {
	anonymous := in.ID == "" && len(in.Fields) > 0
	if (in.ID != summary.ID && !anonymous) ||
		slices.Contains(in.Fields, nil) || slices.Contains(in.Files, nil) || slices.Contains(in.Sections, nil) {
		return nil, false
	}
	item := &Item{
		ID: summary.ID, Title: summary.Title, VaultID: vault.ID, VaultName: vault.Name,
		Version: int64(in.Version), Tags: in.Tags, Fields: make([]Field, len(in.Fields)),
	}
	if item.Version == 0 {
		item.Version = summary.Version
	}
	labels := make(map[string]string, len(in.Sections))
	for _, s := range in.Sections {
		labels[s.ID] = s.Label
	}
	section := func(s *onepassword.ItemSection) Section {
		switch {
		case s == nil:
			return Section{}
		case s.Label != "":
			return Section{ID: s.ID, Label: s.Label}
		}
		return Section{ID: s.ID, Label: labels[s.ID]}
	}
	for i, f := range in.Fields {
		item.Fields[i] = Field{ID: f.ID, Label: f.Label, Value: f.Value, Section: section(f.Section)}
	}
	for _, u := range in.URLs {
		item.URLs = append(item.URLs, URL{Label: u.Label, Href: u.URL, Primary: u.Primary})
	}
	for _, f := range in.Files {
		item.Files = append(item.Files, File{ID: f.ID, Name: f.Name, Size: f.Size, Section: section(f.Section)})
	}
	return item, true
}
