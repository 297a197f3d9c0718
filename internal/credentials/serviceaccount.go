package credentials

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

const serviceAccountPrefix = "ops_"

// ErrConnectToken is Connect's token in the place of a service account's.
var ErrConnectToken = errors.New("holds a Connect access token, which is not a service account's")

var onePasswordHost = regexp.MustCompile(`^(?:[-a-z0-9]+\.)+1password\.(?:com|ca|eu)$`)

// IsOnePasswordHost reports whether a host is one at which accounts sign in.
func IsOnePasswordHost(host string) bool { return onePasswordHost.MatchString(host) }

// ParseServiceAccount trims a stored service account token, and checks its shape and its host. The SDK would be
// damaged by a host that it may not contact.
func ParseServiceAccount(stored []byte) (Token, error) {
	value := text(stored)
	payload, hasPrefix := strings.CutPrefix(value, serviceAccountPrefix)
	decoded, _ := fromBase64(payload)
	var claims struct{ SignInAddress, Email, SecretKey string }
	switch {
	case looksLikeJWT(value):
		return Token{}, ErrConnectToken
	case !hasPrefix && strings.HasPrefix(decoded, serviceAccountPrefix):
		return Token{}, errEncodedTwice
	case checkForm(value) != nil:
		return Token{}, checkForm(value)
	case !hasPrefix:
		return Token{}, errors.New("does not start with " + serviceAccountPrefix)
	case json.Unmarshal([]byte(decoded), &claims) != nil || claims.Email == "" || claims.SecretKey == "":
		return Token{}, errors.New("holds a service account token that is cut off or damaged")
	case !IsOnePasswordHost(strings.TrimSuffix(strings.TrimPrefix(claims.SignInAddress, "https://"), "/")):
		return Token{}, errors.New("holds a token that signs in outside 1password.com, 1password.ca and 1password.eu")
	}
	return Token{value: value}, nil
}

// ClientToken returns the token with which clients authenticate to a gateway. It tells nothing of the key.
func ClientToken(key []byte) Token {
	mac := Token{value: string(key)}.MAC()
	mac.Write([]byte("gateway client"))
	return Token{value: hex.EncodeToString(mac.Sum(nil))}
}
