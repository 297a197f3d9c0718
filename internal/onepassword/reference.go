package onepassword

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Scheme starts a secret reference.
const Scheme = "op://"

// ItemRef names an item and its vault, each by title or ID.
type ItemRef struct {
	Vault string
	Item  string
}

// String returns the item's path.
func (i ItemRef) String() string { return "vaults/" + i.Vault + "/items/" + i.Item }

// Key is equal for the paths that differ only in what a lookup ignores.
func (i ItemRef) Key() ItemRef { return ItemRef{Vault: looseKey(i.Vault), Item: looseKey(i.Item)} }

var id = regexp.MustCompile(`^[a-z0-9]{26}$`)

// IsID reports whether a name has the shape of 1Password's IDs.
func IsID(name string) bool { return id.MatchString(name) }

// FieldRef names a field, file or URL.
type FieldRef struct {
	// Item is the zero value where a selector means the item at itemPath.
	Item ItemRef
	// Name is LABEL or SECTION/LABEL, or their IDs. It stays in one piece because a label may hold a '/'.
	Name string
	// OpenSSH asks for a private key in OpenSSH's format.
	OpenSSH bool
}

const openSSHOption = "ssh-format=openssh"

// ParseItem reads vaults/VAULT/items/ITEM, where the title is all that follows, or op://VAULT/ITEM.
func ParseItem(path string) (ItemRef, error) {
	if rest, ok := strings.CutPrefix(path, "vaults/"); ok {
		if vault, item, _ := strings.Cut(rest, "/items/"); vault != "" && item != "" {
			return ItemRef{Vault: vault, Item: item}, nil
		}
	} else if rest, ok := strings.CutPrefix(unquote(path), Scheme); ok {
		if vault, item, _ := strings.Cut(rest, "/"); vault != "" && item != "" &&
			!strings.Contains(item, "/") && !strings.Contains(rest, "?") {
			return ItemRef{Vault: vault, Item: item}, nil
		}
	}
	return ItemRef{}, fmt.Errorf("%q is not an item's path; write vaults/VAULT/items/ITEM or op://VAULT/ITEM", path)
}

// ParseReference reads op://VAULT/ITEM/[SECTION/]FIELD, with or without the quotes that the 1Password app
// puts around a copied reference.
func ParseReference(text string) (FieldRef, error) {
	rest, isReference := strings.CutPrefix(unquote(text), Scheme)
	path, query, hasQuery := strings.Cut(rest, "?")
	parts := strings.Split(path, "/")
	if !isReference || len(parts) < 3 || len(parts) > 4 || slices.Contains(parts, "") {
		return FieldRef{}, fmt.Errorf("%q is not a secret reference; write op://VAULT/ITEM/[SECTION/]FIELD, "+
			"with the ID for any name that holds '/' or '?'", text)
	}
	if hasQuery {
		if err := checkOptions(query); err != nil {
			return FieldRef{}, err
		}
	}
	return FieldRef{Item: ItemRef{Vault: parts[0], Item: parts[1]}, Name: strings.Join(parts[2:], "/"), OpenSSH: hasQuery}, nil
}

// ParseSelector reads a value of spec.data: a secret reference, or a name within the item at itemPath.
func ParseSelector(text string) (FieldRef, error) {
	if strings.HasPrefix(strings.TrimLeft(strings.TrimSpace(text), `"'`), Scheme) {
		return ParseReference(text)
	}
	field := FieldRef{Name: text}
	// A label may be a question, so only ?NAME=VALUE counts as an option.
	if at := strings.LastIndex(text, "?"); at >= 0 && strings.Contains(text[at:], "=") && !strings.Contains(text[at:], " ") {
		if err := checkOptions(text[at+1:]); err != nil {
			return FieldRef{}, err
		}
		field = FieldRef{Name: text[:at], OpenSSH: true}
	}
	if field.Name == "" {
		return FieldRef{}, fmt.Errorf("%q names no field; write LABEL, SECTION/LABEL or op://VAULT/ITEM/[SECTION/]FIELD", text)
	}
	return field, nil
}

func checkOptions(query string) error {
	for option := range strings.SplitSeq(query, "&") {
		if option != openSSHOption {
			return fmt.Errorf("the option %q is not supported; the only one is ?%s", option, openSSHOption)
		}
	}
	return nil
}

func unquote(text string) string {
	text = strings.TrimSpace(text)
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1]
	}
	return text
}
