package render

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"slices"
)

// This file finds the certificate with which a PEM value stops working.

// maxCertificates bounds the work for a value. The bundles of public CAs have about 150.
const maxCertificates = 500

func parseCertificates(text []byte) (all []*x509.Certificate) {
	for block, rest := pem.Decode(text); block != nil && len(all) < maxCertificates; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	return all
}

// expiringCertificate returns the part of a leaf's chain that expires first, or nil. A bundle of CAs has no leaf, and
// works for as long as one of its chains does.
func expiringCertificate(all []*x509.Certificate) (last *x509.Certificate) {
	// The oldest roots are of version 1, which cannot say that they are CAs.
	isLeaf := func(c *x509.Certificate) bool { return !c.IsCA && c.Version >= 3 }
	if leaf := slices.IndexFunc(all, isLeaf); leaf >= 0 {
		return firstOfChain(all[leaf], all)
	}
	for _, head := range all {
		if slices.ContainsFunc(all, func(other *x509.Certificate) bool { return issued(head, other) }) {
			continue
		}
		if first := firstOfChain(head, all); last == nil || first.NotAfter.After(last.NotAfter) {
			last = first
		}
	}
	return last
}

// firstOfChain returns whichever expires first of a certificate and its issuers. Of several versions of one issuer, the
// one that lasts longest counts.
func firstOfChain(head *x509.Certificate, all []*x509.Certificate) *x509.Certificate {
	first := head
	for chain := []*x509.Certificate{head}; ; {
		var issuer *x509.Certificate
		for _, c := range all {
			if issued(c, chain[len(chain)-1]) && (issuer == nil || c.NotAfter.After(issuer.NotAfter)) {
				issuer = c
			}
		}
		if issuer == nil || slices.Contains(chain, issuer) {
			return first
		}
		chain = append(chain, issuer)
		if issuer.NotAfter.Before(first.NotAfter) {
			first = issuer
		}
	}
}

// issued goes by names and key IDs. It verifies no signature, as nothing here depends on trust.
func issued(issuer, subject *x509.Certificate) bool {
	selfSigned := bytes.Equal(subject.RawIssuer, subject.RawSubject)
	hasKeyIDs := len(subject.AuthorityKeyId) > 0 && len(issuer.SubjectKeyId) > 0
	otherKey := hasKeyIDs && !bytes.Equal(subject.AuthorityKeyId, issuer.SubjectKeyId)
	return !selfSigned && !otherKey && bytes.Equal(subject.RawIssuer, issuer.RawSubject)
}
