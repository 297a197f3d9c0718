package sandbox

import (
	"crypto"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	pkcs12 "software.sslmate.com/src/go-pkcs12"
)

// This file opens a tenant's PKCS#12 file at a cost that is known beforehand. A file sets its own number of
// password iterations, and go-pkcs12 neither limits them nor can be interrupted.
//
// Its errors are fixed texts that quote nothing of the file.

const (
	// maxKeystoreSize is the size of the largest file.
	maxKeystoreSize = 256 << 10
	// maxKeySize has room for RSA with 8,192 bits. Checking a key takes time with the cube of its size.
	maxKeySize = 6 << 10
	// maxKeystoreDepth is well past the deepest place at which a file has parameters.
	maxKeystoreDepth = 30
)

var (
	errMalformed = errors.New("the value is not a PKCS#12 file in DER; if it is stored as base64, pass it through b64dec first")
	errPassword  = errors.New("the password does not open the PKCS#12 file; give the right one to pkcs12certPass or pkcs12keyPass")
	errContent   = errors.New("the PKCS#12 file must hold one private key and its certificates, as `openssl pkcs12 -export` writes them; " +
		"export it again, or store it as PEM")

	oidData        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidKeyBag      = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidShroudedKey = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
)

// Keystore is a PKCS#12 file that has not been opened.
type Keystore struct {
	// Iterations is the sum of the password iterations that opening it takes.
	Iterations int

	der []byte
	// parts are the file's parts, with the one that holds the key first.
	parts []tagged
}

// KeystoreContent is what a file holds.
type KeystoreContent struct {
	Key          crypto.PrivateKey
	Certificates []*x509.Certificate
}

// tagged is a ContentInfo or a SafeBag of RFC 7292: a type, and a value of that type.
type tagged struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue `asn1:"tag:0,explicit"`
}

// unwrap returns the list in a part that is not encrypted, or nil.
func (t tagged) unwrap() (list []tagged) {
	var content []byte
	if _, err := asn1.Unmarshal(t.Value.Bytes, &content); err != nil || !t.Type.Equal(oidData) {
		return nil
	}
	if _, err := asn1.Unmarshal(content, &list); err != nil {
		return nil
	}
	return list
}

// ParseKeystore reads what needs no password.
func ParseKeystore(der []byte) (Keystore, error) {
	if len(der) > maxKeystoreSize {
		return Keystore{}, fmt.Errorf("the PKCS#12 file is larger than %d KiB; export only one key and its chain", maxKeystoreSize>>10)
	}
	var outer struct {
		Version int
		Content tagged
	}
	if rest, err := asn1.Unmarshal(der, &outer); err != nil || len(rest) > 0 {
		return Keystore{}, errMalformed
	}
	parts := outer.Content.unwrap()
	for i, part := range parts {
		bags := part.unwrap()
		at := slices.IndexFunc(bags, func(bag tagged) bool { return bag.Type.Equal(oidKeyBag) || bag.Type.Equal(oidShroudedKey) })
		if at < 0 {
			continue
		}
		if len(bags[at].Value.Bytes) > maxKeySize {
			return Keystore{}, errors.New("the key in the PKCS#12 file is larger than RSA with 8,192 bits; store it as PEM")
		}
		parts[0], parts[i] = parts[i], parts[0]
		return Keystore{Iterations: iterations(der, 0), der: der, parts: parts}, nil
	}
	return Keystore{}, errContent
}

// iterations adds up each integer that follows a salt, which is how all of PKCS#12's algorithms give their count.
func iterations(der []byte, depth int) int {
	total, afterSalt := 0, false
	for len(der) > 0 && depth < maxKeystoreDepth {
		var value, inner asn1.RawValue
		var err error
		if der, err = asn1.Unmarshal(der, &value); err != nil {
			break
		}
		switch {
		case value.IsCompound:
			total += iterations(value.Bytes, depth+1)
		case value.Tag == asn1.TagInteger && afterSalt:
			count := new(big.Int).SetBytes(value.Bytes)
			if count.BitLen() >= 31 {
				return math.MaxInt32
			}
			total += int(count.Int64())
		case value.Tag == asn1.TagOctetString:
			if rest, err := asn1.Unmarshal(value.Bytes, &inner); err == nil && len(rest) == 0 && inner.Tag == asn1.TagSequence {
				total += iterations(inner.Bytes, depth+1)
			}
		}
		afterSalt = value.Tag == asn1.TagOctetString
	}
	return total
}

// Open decrypts the file.
//
// An encrypted part can hide a second key, whose iterations Parse cannot see. go-pkcs12 refuses a second key without
// decrypting it, so it is given the file with the visible key first.
func (f Keystore) Open(password string) (KeystoreContent, error) {
	// This checks the file's own MAC, and never decrypts a key.
	if _, err := pkcs12.DecodeTrustStore(f.der, password); errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return KeystoreContent{}, errPassword
	}
	der, err := seal(f.parts, password)
	if err != nil {
		return KeystoreContent{}, errContent
	}
	key, first, others, err := pkcs12.DecodeChain(der, password)
	if err != nil {
		return KeystoreContent{}, errContent
	}
	return KeystoreContent{Key: key, Certificates: append([]*x509.Certificate{first}, others...)}, nil
}

var (
	oidPBMAC1     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
	oidPBKDF2     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	oidHMACSHA256 = asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}
)

type algorithm struct{ ID asn1.ObjectIdentifier }

// sealed is a PKCS#12 file with the MAC of RFC 9579, which the standard library can compute.
type sealed struct {
	Version int
	Content struct {
		Type  asn1.ObjectIdentifier
		Parts []byte `asn1:"tag:0,explicit"`
	}
	MAC struct {
		Digest struct {
			Algorithm struct {
				ID         asn1.ObjectIdentifier
				Parameters struct {
					KDF struct {
						ID         asn1.ObjectIdentifier
						Parameters kdfParameters
					}
					MAC algorithm
				}
			}
			Sum []byte
		}
		Salt []byte
	}
}

type kdfParameters struct {
	Salt                  []byte
	Iterations, KeyLength int
	PRF                   algorithm
}

// seal makes a file of some parts. Its MAC protects nothing, and is there because go-pkcs12 asks for one.
func seal(parts []tagged, password string) ([]byte, error) {
	content, err := asn1.Marshal(parts)
	if err != nil {
		return nil, err
	}
	kdf := kdfParameters{Salt: make([]byte, 16), Iterations: 1, KeyLength: sha256.Size, PRF: algorithm{oidHMACSHA256}}
	key, err := pbkdf2.Key(sha256.New, password, kdf.Salt, kdf.Iterations, kdf.KeyLength)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(content)

	file := sealed{Version: 3}
	file.Content.Type, file.Content.Parts = oidData, content
	digest := &file.MAC.Digest
	digest.Algorithm.ID, digest.Sum = oidPBMAC1, mac.Sum(nil)
	parameters := &digest.Algorithm.Parameters
	parameters.KDF.ID, parameters.KDF.Parameters, parameters.MAC = oidPBKDF2, kdf, algorithm{oidHMACSHA256}
	return asn1.Marshal(file)
}
