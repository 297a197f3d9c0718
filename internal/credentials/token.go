package credentials

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Token is a Connect access token, or that of a service account. Printing one shows nothing of it. Tokens can be compared with ==.
type Token struct {
	value  string
	expiry int64
}

// ParseToken trims a stored token and refuses what cannot be one. Whether it is valid is Connect's to say.
func ParseToken(stored []byte) (Token, error) {
	value := text(stored)
	decoded, _ := fromBase64(value)
	switch {
	case strings.HasPrefix(value, serviceAccountPrefix):
		return Token{}, ErrServiceAccount
	case looksLikeJWT(decoded) && !looksLikeJWT(value):
		return Token{}, errEncodedTwice
	case checkForm(value) != nil:
		return Token{}, checkForm(value)
	}

	token := Token{value: value}
	claims := jwt.MapClaims{}
	// Only the expiry is wanted, and an unknown signing method does not keep the claims from being read.
	_, _, _ = jwt.NewParser().ParseUnverified(value, claims)
	// An expiry after the year 9999 cannot be written to a status, and is as good as none.
	if expiry, err := claims.GetExpirationTime(); err == nil && expiry != nil && expiry.Unix() > 0 && expiry.Year() < 9999 {
		token.expiry = expiry.Unix()
	}
	return token, nil
}

// ErrServiceAccount is a service account's token in the place of Connect's.
var ErrServiceAccount = errors.New("holds a service account token, which does not work with Connect")

var errEncodedTwice = errors.New("holds a token that is base64-encoded once too often")

// checkForm refuses what no kind of token looks like.
func checkForm(value string) error {
	switch {
	case value == "":
		return errors.New("is empty")
	case mistake(value) != "":
		return fmt.Errorf("holds what looks like %s, not a token", mistake(value))
	case strings.HasPrefix(value, "{"):
		return errors.New("holds JSON, not a token")
	case strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return errors.New("holds spaces, line breaks, quotes or other characters that no token has")
	}
	return nil
}

// mistakes are what ends up in a token's place when a tool that should have filled it in did not run.
var mistakes = []struct {
	form *regexp.Regexp
	what string
}{
	{regexp.MustCompile(`^(export\s+)?[A-Za-z_]\w*\s*(=\s*[^=]|:\s)`), "a whole line of an env file (NAME=VALUE)"},
	{regexp.MustCompile(`^["']?(\{\{\s*)?op://`), "a secret reference (op://…) that was not resolved"},
	{regexp.MustCompile(`^["']?(\$|%\w+%)`), "a variable ($NAME) that was not expanded"},
	{regexp.MustCompile(`^(<.*>$|\{\{)`), "a placeholder that was not filled in"},
	{regexp.MustCompile(`^ENC\[`), "a SOPS value that was not decrypted"},
}

func mistake(value string) string {
	for _, m := range mistakes {
		if m.form.MatchString(value) {
			return m.what
		}
	}
	return ""
}

func looksLikeJWT(content string) bool {
	return strings.HasPrefix(content, "eyJ") && strings.Count(content, ".") == 2
}

// LooksLikeToken reports whether a text that should be a name is a token of either kind, or the start of one.
func LooksLikeToken(text string) bool { return tokenStart.MatchString(text) }

// Both kinds start with JSON in base64.
var tokenStart = regexp.MustCompile(`^(` + serviceAccountPrefix + `)?eyJ[-\w]{16}`)

// Reveal returns the token itself, for the Authorization header.
func (t Token) Reveal() string { return t.value }

// Expiry returns when the token expires, if it does.
func (t Token) Expiry() (time.Time, bool) { return time.Unix(t.expiry, 0).UTC(), t.expiry != 0 }

// MAC returns a digest that only a holder of the token can compute.
func (t Token) MAC() hash.Hash { return hmac.New(sha256.New, []byte(t.value)) }

// Format implements fmt.Formatter.
func (Token) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[token]") }
