package credentials_test

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/testing/fakesdk"
	"github.com/secretscluster/operator/internal/testing/standin"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestEveryFormOfTheFileGivesTheSameJSON(t *testing.T) {
	plain := string(standin.NewCredentials())
	pretty := strings.ReplaceAll(plain, ",", ",\r\n  ") + "\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(pretty)
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())
	for name, stored := range map[string]string{
		"JSON": plain, "CRLF": pretty, "BOM": "\ufeff" + pretty, "UTF-16": utf16,
		"base64": encode(plain), "base64 of a BOM": encode("\ufeff" + pretty), "a BOM before base64": "\ufeff" + encode(plain) + "\n",
		"wrapped":      regexp.MustCompile(".{76}").ReplaceAllString(encode(plain), "$0\r\n"),
		"URL alphabet": base64.RawURLEncoding.EncodeToString([]byte(plain)),
	} {
		g.Expect(credentials.ParseFile([]byte(stored))).To(BeEquivalentTo(plain), name)
	}
}

func TestWrongContentIsNamedAndNotQuoted(t *testing.T) {
	g, token := NewWithT(t), standin.NewToken(time.Time{})
	for stored, want := range map[string]string{
		" \n": "empty", token: "holds a token", "ops_s3cret": "holds a token", "s3cret!": "neither", `["s3cret"]`: "neither",
		`{"version":"2","deviceUuid":"s3cret","verifier":{},"uniqueKey":null}`: "lacks encCredentials, uniqueKey",
	} {
		g.Expect(credentials.ParseFile([]byte(stored))).Error().To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("s3cret")))), stored)
	}
	for stored, want := range map[string]string{
		"\n": "empty", "ops_s3cret": "service account", `{"s3cret":1}`: "JSON", encode(token): "once too often",
		"Bearer s3cret": "spaces", `"s3cret"`: "quotes", "s3cret\nmore": "line breaks",
		"OP_CONNECT_TOKEN=s3cret": "env file", "export OP_CONNECT_TOKEN='s3cret'\n": "env file", "token: s3cret": "env file",
		"$OP_CONNECT_TOKEN": "variable", "${s3cret}": "variable", "$(op read s3cret)": "variable", "%s3cret%": "variable",
		"op://Prod/s3cret/token": "secret reference", "{{ op://Prod/s3cret/token }}": "secret reference", `"op://My Vault/s3cret/token"`: "secret reference",
		"<your s3cret>": "placeholder", "{{ .Values.s3cret }}": "placeholder", "ENC[AES256_GCM,data:s3cret]": "SOPS",
	} {
		g.Expect(credentials.ParseToken([]byte(stored))).Error().To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("s3cret")))), stored)
	}
}

func TestToken(t *testing.T) {
	g, at := NewWithT(t), time.Unix(2_000_000_000, 0)
	for _, c := range []struct {
		value   string
		expires bool
	}{{standin.NewToken(at), true}, {standin.NewToken(time.Time{}), false}, {standin.NewToken(time.Unix(1<<50, 0)), false}, {"opaque", false}, {"b3BhcXVlLg==", false}} {
		token, err := credentials.ParseToken([]byte("\ufeff " + c.value + "\r\n"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(token.Reveal()).To(Equal(c.value))
		expiry, expires := token.Expiry()
		g.Expect(expires).To(Equal(c.expires))
		g.Expect(expiry.Equal(at)).To(Equal(c.expires))
		g.Expect(fmt.Sprintf("%v %+v %#v %s", token, token, token, token)).NotTo(ContainSubstring(c.value))
	}
}

func TestServiceAccountTokens(t *testing.T) {
	g, token := NewWithT(t), fakesdk.NewToken("team.1password.eu")
	for _, stored := range []string{token, token + "\r\n", "\ufeff " + token} {
		parsed, err := credentials.ParseServiceAccount([]byte(stored))
		g.Expect(parsed.Reveal(), err).To(Equal(token))
	}
	for stored, cause := range map[string]string{
		"": "empty", token[:200]: "cut off", token[4:]: "does not start with ops_", token[:80] + "\n" + token[80:]: "line breaks", `"` + token + `"`: "quotes",
		"OP_SERVICE_ACCOUNT_TOKEN=" + token: "env file", base64.StdEncoding.EncodeToString([]byte(token)): "once too often",
		standin.NewToken(time.Time{}): "Connect access token", fakesdk.NewToken("not1password.com"): "signs in outside", fakesdk.NewToken("example.com/.1password.com"): "signs in outside",
	} {
		_, err := credentials.ParseServiceAccount([]byte(stored))
		g.Expect(err).To(MatchError(ContainSubstring(cause)))
	}
}
