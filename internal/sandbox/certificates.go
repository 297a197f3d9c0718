package sandbox

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"
	"text/template"
)

// MaxIterations bounds the password iterations of the PKCS#12 files that the templates of a Set open.
const MaxIterations = 1_000_000

// minIterations is what opening a file counts as at least, for checking its key.
const minIterations = 20_000

// keystoreFuncs are the functions that spend a Set's budget of iterations.
func (s *Set) keystoreFuncs() template.FuncMap {
	return template.FuncMap{
		"pkcs12certPass": s.pkcs12cert, "pkcs12cert": func(data string) (string, error) { return s.pkcs12cert("", data) },
		"pkcs12keyPass": s.pkcs12key, "pkcs12key": func(data string) (string, error) { return s.pkcs12key("", data) },
	}
}

func filterPEM(blockType, text string) (string, error) {
	block, rest := pem.Decode([]byte(text))
	if block == nil && strings.TrimSpace(text) != "" {
		return "", refuse("filterPEM takes a type and then PEM text, and found no PEM block; check that the value has its line breaks")
	}
	var out bytes.Buffer
	for ; block != nil; block, rest = pem.Decode(rest) {
		if strings.EqualFold(block.Type, blockType) {
			out.Write(pem.EncodeToMemory(block))
		}
	}
	return out.String(), nil
}

func (s *Set) openKeystore(password, data string) (KeystoreContent, error) {
	key := [2]string{password, data}
	if content, opened := s.keystores[key]; opened {
		return content, nil
	}
	file, err := ParseKeystore([]byte(data))
	if err != nil {
		return KeystoreContent{}, refuse("%v", err)
	}
	if s.iterations += max(file.Iterations, minIterations); s.iterations > MaxIterations {
		return KeystoreContent{}, refuse("the item's PKCS#12 files take more than %d password iterations in all; "+
			"export them with fewer, or store them as PEM", MaxIterations)
	}
	content, err := file.Open(password)
	if err != nil {
		return content, refuse("%v", err)
	}
	if s.keystores == nil {
		s.keystores = map[[2]string]KeystoreContent{}
	}
	s.keystores[key] = content
	return content, nil
}

func (s *Set) pkcs12key(password, data string) (string, error) {
	content, err := s.openKeystore(password, data)
	if err != nil {
		return "", err
	}
	der, err := x509.MarshalPKCS8PrivateKey(content.Key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), err
}

func (s *Set) pkcs12cert(password, data string) (string, error) {
	content, err := s.openKeystore(password, data)
	var out bytes.Buffer
	for _, certificate := range asChain(content) {
		out.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	}
	return out.String(), err
}

// asChain puts the key's certificate first, and then each one's issuer. Any others follow in the file's order.
func asChain(content KeystoreContent) []*x509.Certificate {
	rest := slices.Clone(content.Certificates)
	next := slices.IndexFunc(rest, func(c *x509.Certificate) bool {
		signer, isSigner := content.Key.(crypto.Signer)
		public, canCompare := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return isSigner && canCompare && public.Equal(signer.Public())
	})
	var chain []*x509.Certificate
	for next >= 0 {
		last := rest[next]
		chain, rest = append(chain, last), slices.Delete(rest, next, next+1)
		next = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) })
	}
	return append(chain, rest...)
}
