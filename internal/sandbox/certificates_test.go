package sandbox_test

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	pkcs12 "software.sslmate.com/src/go-pkcs12"

	"github.com/secretscluster/operator/internal/sandbox"
)

// issue returns a key and its certificate, which the key itself signs if there is no issuer.
func issue(g *WithT, name string, issuer *x509.Certificate, issuerKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	g.Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	der, err := x509.CreateCertificate(rand.Reader, template, cmp.Or(issuer, template), key.Public(), cmp.Or(issuerKey, key))
	g.Expect(err).NotTo(HaveOccurred())
	certificate, err := x509.ParseCertificate(der)
	g.Expect(err).NotTo(HaveOccurred())
	return certificate, key
}

func literal(file []byte) string {
	return fmt.Sprintf("%q | b64dec", base64.StdEncoding.EncodeToString(file))
}

func TestPKCS12(t *testing.T) {
	g := NewWithT(t)
	root, rootKey := issue(g, "root", nil, nil)
	middle, middleKey := issue(g, "middle", root, rootKey)
	leaf, key := issue(g, "leaf", middle, middleKey)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	g.Expect(err).NotTo(HaveOccurred())
	want := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})
	for _, certificate := range []*x509.Certificate{leaf, middle, root} {
		want = append(want, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}

	for _, encoder := range []*pkcs12.Encoder{pkcs12.Modern2023, pkcs12.LegacyRC2, pkcs12.LegacyDES, pkcs12.Passwordless} {
		file, err := encoder.Encode(key, leaf, []*x509.Certificate{root, middle}, "")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(render("{{ $f := " + literal(file) + " }}{{ pkcs12key $f }}{{ pkcs12cert $f }}")).To(Equal(string(want)))
	}
	file, err := pkcs12.Modern2023.Encode(key, leaf, []*x509.Certificate{root, middle}, "s3cret")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render("{{ $f := " + literal(file) + " }}{{ $f | pkcs12keyPass .Fields.password }}{{ $f | pkcs12certPass .Fields.password }}")).To(Equal(string(want)))
	g.Expect(render("{{ " + literal(file) + " | pkcs12cert }}")).Error().To(MatchError(ContainSubstring("password does not open")))
	g.Expect(render("{{ range 99 }}{{ $_ := "+literal(file)+` | pkcs12certPass "s3cret" }}{{ end }}`)).To(BeEmpty(), "a file is opened once")

	slow, err := pkcs12.Modern2023.WithIterations(sandbox.MaxIterations/3+1).Encode(key, leaf, nil, "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render("{{ " + literal(slow) + " | pkcs12key }}")).Error().To(MatchError(ContainSubstring("iterations")))
}
