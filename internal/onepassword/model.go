// Package onepassword describes vaults and items, the references that point to them, and the rules by which
// a name finds one. It does no I/O.
package onepassword

import (
	"strings"
	"time"
	"unique"

	opv1 "github.com/secretscluster/operator/api/v1"
)

// MaxFileSize is the size of the largest file that a Secret can hold.
const MaxFileSize = 1 << 20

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
	Tags      TagSet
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
	CreatedAt time.Time
	UpdatedAt time.Time
	// EditedBy is the ID of the user who made the last edit, if Connect says.
	EditedBy string
	Tags     []string
	// IsLogin means that the item is of the category Login, which can hold a passkey that Connect does not show.
	IsLogin bool
	// IsDocument means that the item is of the category Document, whose content is its file.
	IsDocument bool
	// HasSSHKey means that it is an SSH key or has one in a field, which a write through Connect would damage.
	HasSSHKey bool
	Fields    []Field
	URLs      []URL
	Files     []File
}

// Section is the section of a field or file. It has no label outside any section: the app keeps such fields in one
// with the ID "add more". Equal sections share their memory, and the zero value is none.
type Section struct{ names unique.Handle[[2]string] }

// NewSection returns the section with an ID and a label.
func NewSection(id, label string) Section {
	if id == "" && label == "" {
		return Section{}
	}
	return Section{unique.Make([2]string{id, label})}
}

// Names returns the section's ID and label.
func (s Section) Names() (id, label string) {
	if s == (Section{}) {
		return "", ""
	}
	names := s.names.Value()
	return names[0], names[1]
}

// Field is a field of an item.
type Field struct {
	ID      string
	Label   string
	Value   string
	Section Section
	// Format is the field's type if that takes only some values, such as DATE.
	Format string
	// Derived marks what only Connect has as a field, such as the notes. It can be chosen by name, but it is not part of
	// a whole item, since the official operator leaves it out with a service account.
	Derived bool
}

// IsStamp reports whether the field records the rotation of another. It counts as derived, and no Secret can have it.
func (f Field) IsStamp() bool { return strings.HasPrefix(f.Label, opv1.FieldRotationPrefix) }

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

// Edit is a change of an item that only sets and adds.
type Edit struct {
	// Fields holds the new values. A field that the item does not have by this ID, label and section is added.
	Fields []Field
	// Tags are added.
	Tags []string
}

// IsEmpty reports whether the edit changes nothing.
func (e Edit) IsEmpty() bool { return len(e.Fields)+len(e.Tags) == 0 }
