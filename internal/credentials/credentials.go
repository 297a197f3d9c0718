// Package credentials reads Connect's credentials file and access token in the forms that people store
// them in. Its errors describe the content and never quote it.
package credentials

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ParseFile returns the credentials as compact JSON, given JSON or base64 of it.
func ParseFile(stored []byte) ([]byte, error) {
	content := text(stored)
	if decoded, ok := fromBase64(content); ok {
		content = decoded
	}
	switch {
	case content == "":
		return nil, errors.New("is empty")
	case looksLikeJWT(content), strings.HasPrefix(content, serviceAccountPrefix):
		return nil, errors.New("holds a token, not the credentials file")
	}

	var keys map[string]json.RawMessage
	if json.Unmarshal([]byte(content), &keys) != nil {
		return nil, errors.New("is neither a JSON object nor base64 of one")
	}
	var missing []string
	for _, want := range []struct{ key, opening string }{
		{"version", `"`}, {"deviceUuid", `"`}, {"verifier", "{"}, {"encCredentials", "{"}, {"uniqueKey", "{"},
	} {
		if !bytes.HasPrefix(keys[want.key], []byte(want.opening)) {
			missing = append(missing, want.key)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("is JSON, but not a Connect credentials file: it lacks %s", strings.Join(missing, ", "))
	}

	var compact bytes.Buffer
	err := json.Compact(&compact, []byte(content))
	return compact.Bytes(), err
}

// text drops a byte order mark and the white space around the content.
func text(stored []byte) string {
	// The decoders replace what they cannot read, so they do not fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), stored)
	return strings.TrimSpace(string(decoded))
}

// standardBase64 undoes wrapping, padding and the URL alphabet, which 1Password's own guide used.
var standardBase64 = strings.NewReplacer("\r", "", "\n", "", " ", "", "\t", "", "=", "", "-", "+", "_", "/")

func fromBase64(content string) (string, bool) {
	if strings.HasPrefix(content, serviceAccountPrefix) {
		return "", false
	}
	decoded, err := base64.RawStdEncoding.DecodeString(standardBase64.Replace(content))
	return text(decoded), err == nil
}
