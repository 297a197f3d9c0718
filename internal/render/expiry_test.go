package render_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
)

// describeExpiry gives KEY FROM..AT, without the hours that are 0.
func describeExpiry(e render.Expiry) string {
	if e.At.IsZero() {
		return ""
	}
	return strings.ReplaceAll(e.Key+" "+e.From.UTC().Format("2006-01-02T15")+".."+e.At.UTC().Format("2006-01-02T15"), "T00", "")
}

func TestExpiryOfData(t *testing.T) {
	g, key := NewWithT(t), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	certificate := func(end time.Time) string {
		template := &x509.Certificate{NotBefore: start, NotAfter: end}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		g.Expect(err).NotTo(HaveOccurred())
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	token := func(claims string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"new"}`)) + "." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	year, day := certificate(start.AddDate(1, 0, 0)), certificate(start.AddDate(0, 0, 1))
	const inAYear, inADay = "k 2030-12-18..2031-01-01", "k 2030-01-01T18..2030-01-02"
	for value, want := range map[string]string{
		year: inAYear, day: inADay, year + day: inAYear,
		"\ufeff" + strings.ReplaceAll(year, "\n", "\r\n"):                                                         inAYear,
		"Bag Attributes\n-----BEGIN PRIVATE KEY-----\nQQ==\n-----END PRIVATE KEY-----\n" + strings.TrimSpace(day): inADay,
		token(`{"exp":1924992000}`):                                       inAYear,
		"Bearer " + token(`{"iat":1893456000,"exp":1893542400.5}`) + "\n": inADay,
		token(`{"nbf":1893456000,"exp":1893542400}`):                      inADay,

		certificate(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)):    "",
		"-----BEGIN CERTIFICATE-----\nQQ==\n-----END CERTIFICATE-----\n": "",
		year[:200]: "", token(`{}`): "", token(`{"exp":"soon"}`): "", token(`{"exp":0}`): "", token(`{"exp":1e30}`): "", "eyJ.x": "", "1924992000": "", "": "",
	} {
		g.Expect(describeExpiry(render.ExpiryOfData(map[string][]byte{"k": []byte(value)}))).To(Equal(want), value)
	}
	g.Expect(describeExpiry(render.ExpiryOfData(map[string][]byte{"a": []byte(year), "k": []byte(day), "l": []byte(day), "m": nil}))).To(Equal(inADay))
}

func TestExpiryOfItems(t *testing.T) {
	type fields = []onepassword.Field
	g := NewWithT(t)
	const inAYear = "expires 2030-12-18..2031-01-01"
	for _, c := range []struct {
		fields fields
		want   string
	}{
		{fields{{ID: "expires", Label: "läuft ab", Format: "DATE", Value: "1924992000"}}, inAYear},
		{fields{{Label: "Expires ", Format: "DATE", Value: "2031-01-01"}}, inAYear},
		{fields{{Label: "expires", Format: "MONTH_YEAR", Value: "203012"}}, inAYear},
		{fields{{Label: "expires", Format: "MONTH_YEAR", Value: "12/2030"}}, inAYear},
		{fields{{ID: "validFrom", Format: "DATE", Value: "2030-12-28"}, {ID: "expires", Format: "DATE", Value: "2031-01-01"}}, "expires 2030-12-31..2031-01-01"},
		{fields{{ID: "expires", Format: "DATE", Value: "0"}, {Label: "expires", Format: "DATE"}}, ""},
		{fields{{Label: "expires", Value: "2031-01-01"}, {Label: "born", Format: "DATE", Value: "2031-01-01"}}, ""},
	} {
		item := &onepassword.Item{Title: "API", Fields: c.fields}
		g.Expect(describeExpiry(render.ExpiryOfItems([]*onepassword.Item{item}))).To(Equal(c.want), "%+v", c.fields)
		if c.want != "" {
			g.Expect(render.ExpiryOfItems([]*onepassword.Item{{}, item})).To(And(HaveField("Key", "API/expires"), HaveField("IsOfField()", true)))
		}
	}
}

func TestAChainExpiresWithItsFirstPart(t *testing.T) {
	g, key := NewWithT(t), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	certificate := func(name, issuer string, days int) string {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: start, NotAfter: start.AddDate(0, 0, days),
			BasicConstraintsValid: true, IsCA: name != "leaf",
		}
		parent := &x509.Certificate{Subject: pkix.Name{CommonName: issuer}}
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), key)
		g.Expect(err).NotTo(HaveOccurred())
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	leaf, root := certificate("leaf", "middle", 300), certificate("root", "root", 900)
	middle, renewed := certificate("middle", "root", 5), certificate("middle", "root", 600)
	unrelated := certificate("other", "other", 2)
	for name, c := range map[string]struct {
		value string
		days  int
	}{
		"an intermediate that ends first": {leaf + middle + root, 5},
		"in reverse":                      {root + middle + leaf, 5},
		"a leaf that ends first":          {leaf + renewed + root, 300},
		"both versions of an issuer":      {leaf + middle + renewed, 300},
		"a CA of another chain":           {leaf + unrelated + renewed, 300},
		"a chain of CAs":                  {middle + root, 5},
		"one CA":                          {unrelated, 2},
		"a bundle of unrelated CAs":       {unrelated + root, 900},
		"a root beside its successor":     {certificate("root", "root", 3) + root, 900},
		"CAs that sign each other":        {leaf + renewed + certificate("root", "middle", 7), 7},
	} {
		expiry := render.ExpiryOfData(map[string][]byte{"k": []byte(c.value)})
		g.Expect(expiry.At).To(BeTemporally("==", start.AddDate(0, 0, c.days)), name)
	}
}
