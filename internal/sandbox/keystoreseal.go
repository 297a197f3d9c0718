package sandbox

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/asn1"
)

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
