package standin

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Vault is a vault. Its JSON is Connect's, but for the items, so that test data can be read into it.
type Vault struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"createdAt"`
	Items     []Item    `json:"items"`
	// ContentVersion starts at 1 when the vault is stored.
	ContentVersion int `json:"contentVersion"`
}

// Item is an item as Connect serves it. What is left out is filled in when it is stored.
type Item struct {
	ID           string    `json:"id"`
	Title        string    `json:"title"`
	Category     string    `json:"category,omitempty"`
	State        string    `json:"state,omitempty"`
	Vault        Section   `json:"vault"`
	Version      int       `json:"version,omitempty"`
	LastEditedBy string    `json:"lastEditedBy,omitempty"`
	Tags         []string  `json:"tags,omitempty"`
	URLs         []URL     `json:"urls,omitempty"`
	Sections     []Section `json:"sections,omitempty"`
	Fields       []Field   `json:"fields,omitempty"`
	Files        []File    `json:"files,omitempty"`
	// Passkey is never served, and a PUT destroys it.
	Passkey bool `json:"passkey,omitempty"`
	// Unknown stands for the keys that a client does not know.
	Unknown   json.RawMessage `json:"unknown,omitempty"`
	CreatedAt time.Time       `json:"createdAt,omitzero"`
	UpdatedAt time.Time       `json:"updatedAt,omitzero"`
}

// Section is a section, or anything else that is referred to by ID.
type Section struct {
	ID    string `json:"id"`
	Label string `json:"label,omitempty"`
}

// URL is a website of an item.
type URL struct {
	Href    string `json:"href"`
	Label   string `json:"label,omitempty"`
	Primary bool   `json:"primary,omitempty"`
}

// Field is a field. An empty one has no value in a reply.
type Field struct {
	ID      string  `json:"id"`
	Type    string  `json:"type,omitempty"`
	Purpose string  `json:"purpose,omitempty"`
	Label   string  `json:"label,omitempty"`
	Value   string  `json:"value,omitempty"`
	TOTP    string  `json:"totp,omitempty"`
	Section Section `json:"section,omitzero"`
	// Unknown is as in Item.
	Unknown json.RawMessage `json:"unknown,omitempty"`
}

// File is a file. Its content is served by a request of its own.
type File struct {
	ID          string  `json:"id"`
	Name        string  `json:"name"`
	Size        int     `json:"size"`
	ContentPath string  `json:"content_path"`
	Section     Section `json:"section,omitzero"`
	Content     []byte  `json:"content,omitempty"`
}

// NewItem returns an item with fields, given as label, value, label, value.
func NewItem(title string, labelsAndValues ...string) Item {
	item := Item{Title: title, Category: "LOGIN"}
	for i := 0; i < len(labelsAndValues); i += 2 {
		item.Set(labelsAndValues[i], labelsAndValues[i+1])
	}
	return item
}

// Set changes the first field with this label, or adds one.
func (i *Item) Set(label, value string) {
	for n := range i.Fields {
		if i.Fields[n].Label == label {
			i.Fields[n].Value = value
			return
		}
	}
	i.Fields = append(i.Fields, Field{Type: "CONCEALED", Label: label, Value: value})
}

// Get returns the value of the first field with this label, or "".
func (i Item) Get(label string) string {
	for _, field := range i.Fields {
		if field.Label == label {
			return field.Value
		}
	}
	return ""
}

// NewID returns 26 characters, as 1Password's IDs are.
func NewID() string { return strings.ToLower(rand.Text()) }

// NewToken returns a JWT of Connect's shape. With the zero time it does not expire.
func NewToken(expiry time.Time) string {
	claims := fmt.Sprintf(`{"1password.com/token":%q,"sub":%q`, NewID(), NewID())
	if !expiry.IsZero() {
		claims += fmt.Sprintf(`,"exp":%d`, expiry.Unix())
	}
	encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
	return encode(`{"alg":"ES256","typ":"JWT"}`) + "." + encode(claims+"}") + "." + encode(NewID())
}

// NewCredentials returns a credentials file of the right shape, which opens nothing.
func NewCredentials() []byte {
	return fmt.Appendf(nil,
		`{"verifier":{"salt":%q,"localHash":%q},"encCredentials":{"kid":"localauthv2keykid","data":%q},`+
			`"version":"2","deviceUuid":%q,"uniqueKey":{"kty":"oct","k":%q}}`, NewID(), NewID(), NewID(), NewID(), NewID())
}

func (i Item) clone() Item {
	var c Item
	text, err := json.Marshal(i)
	if err == nil {
		err = json.Unmarshal(text, &c)
	}
	if err != nil {
		panic(err)
	}
	return c
}
