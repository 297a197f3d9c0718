package sandbox

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/asn1"
	"math"
	"os"
	"testing"

	. "github.com/onsi/gomega"
)

// The files in testdata hold a made-up key for "example", under the password "password". They were written by
// OpenSSL 3.0, by default and with -legacy, and by the keytool of Java 17.
func TestFilesOfCommonTools(t *testing.T) {
	for name, iterations := range map[string]int{"openssl": 3 * 2048, "openssl-legacy": 3 * 2048, "keytool": 3 * 10000} {
		g := NewWithT(t)
		der, err := os.ReadFile("testdata/" + name + ".p12")
		g.Expect(err).NotTo(HaveOccurred())
		file, err := ParseKeystore(der)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(file.Iterations).To(Equal(iterations), name)
		g.Expect(file.Open("password")).To(And(HaveField("Key", Not(BeNil())), HaveField("Certificates", ConsistOf(HaveField("Subject.CommonName", "example")))), name)
		g.Expect(file.Open("wrong")).Error().To(MatchError(errPassword), name)

		der[len(der)/2]++
		if file, err = ParseKeystore(der); err == nil {
			_, err = file.Open("password")
		}
		g.Expect(err).To(HaveOccurred(), "%s, damaged", name)
	}
}

// pbes2 is the algorithm of PBKDF2 and AES-256-CBC.
type pbes2 struct {
	ID         asn1.ObjectIdentifier
	Parameters struct {
		KDF struct {
			ID         asn1.ObjectIdentifier
			Parameters kdfParameters
		}
		Cipher struct {
			ID asn1.ObjectIdentifier
			IV []byte
		}
	}
}

func newPBES2(iterations int) pbes2 {
	p := pbes2{ID: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}}
	p.Parameters.KDF.ID = oidPBKDF2
	p.Parameters.KDF.Parameters = kdfParameters{Salt: []byte("salt"), Iterations: iterations, KeyLength: 32, PRF: algorithm{oidHMACSHA256}}
	p.Parameters.Cipher.ID, p.Parameters.Cipher.IV = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 1, 42}, make([]byte, aes.BlockSize)
	return p
}

func explicit(g *WithT, kind asn1.ObjectIdentifier, value any) tagged {
	der, err := asn1.Marshal(value)
	g.Expect(err).NotTo(HaveOccurred())
	return tagged{Type: kind, Value: asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: der}}
}

// Decrypting the hidden key would never end.
func TestAKeyInsideAnEncryptedPartIsNeverDecrypted(t *testing.T) {
	g := NewWithT(t)
	hidden, err := asn1.Marshal([]tagged{explicit(g, oidShroudedKey, struct {
		Algorithm pbes2
		Key       []byte
	}{newPBES2(math.MaxInt), make([]byte, aes.BlockSize)})})
	g.Expect(err).NotTo(HaveOccurred())
	padding := aes.BlockSize - len(hidden)%aes.BlockSize
	hidden = append(hidden, bytes.Repeat([]byte{byte(padding)}, padding)...)
	key, err := pbkdf2.Key(sha256.New, "password", []byte("salt"), 1, 32)
	g.Expect(err).NotTo(HaveOccurred())
	block, err := aes.NewCipher(key)
	g.Expect(err).NotTo(HaveOccurred())
	cipher.NewCBCEncrypter(block, make([]byte, aes.BlockSize)).CryptBlocks(hidden, hidden)
	var encrypted struct {
		Version int
		Content struct {
			Type      asn1.ObjectIdentifier
			Algorithm pbes2
			Data      []byte `asn1:"tag:0"`
		}
	}
	encrypted.Content.Type, encrypted.Content.Algorithm, encrypted.Content.Data = oidData, newPBES2(1), hidden

	der, err := os.ReadFile("testdata/openssl.p12")
	g.Expect(err).NotTo(HaveOccurred())
	genuine, err := ParseKeystore(der)
	g.Expect(err).NotTo(HaveOccurred())
	der, err = seal([]tagged{explicit(g, asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 6}, encrypted), genuine.parts[0]}, "password")
	g.Expect(err).NotTo(HaveOccurred())
	file, err := ParseKeystore(der)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(file.Iterations).To(Equal(2048 + 2))
	g.Expect(file.Open("password")).Error().To(MatchError(errContent))
}
