package render

import (
	"encoding/binary"
	"encoding/pem"
	"errors"
	"hash/crc32"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	openSSHType  = "OPENSSH PRIVATE KEY"
	openSSHMagic = "openssh-key-v1\x00"
	// maxKeySize holds an RSA key of 16,384 bits, and keeps the arithmetic of checking one short.
	maxKeySize = 16 << 10
)

var errNoKey = errors.New("is not an unencrypted RSA, ECDSA or Ed25519 private key in PEM; pick the item's private key")

// toOpenSSH converts a private key. The same key always gives the same bytes.
func toOpenSSH(key string) (string, error) {
	// ssh refuses a key with CRLF or without its last line break.
	key = strings.TrimSpace(strings.ReplaceAll(key, "\r\n", "\n")) + "\n"
	block, _ := pem.Decode([]byte(key))
	if block == nil || len(key) > maxKeySize {
		return "", errNoKey
	}
	if block.Type == openSSHType {
		return key, nil
	}
	private, err := ssh.ParseRawPrivateKey([]byte(key))
	if err != nil {
		return "", errNoKey
	}
	if block, err = ssh.MarshalPrivateKey(private, ""); err != nil {
		return "", errNoKey
	}

	// The private part opens with a random number, twice, by which a wrong passphrase is noticed. Left
	// random, it would change the Secret on every sync.
	var envelope struct {
		Cipher, KDF, KDFOptions string
		Keys                    uint32
		Public, Private         []byte
	}
	if err := ssh.Unmarshal(block.Bytes[len(openSSHMagic):], &envelope); err != nil {
		return "", errNoKey
	}
	check := crc32.ChecksumIEEE(envelope.Public)
	binary.BigEndian.PutUint32(envelope.Private[0:], check)
	binary.BigEndian.PutUint32(envelope.Private[4:], check)
	block.Bytes = append([]byte(openSSHMagic), ssh.Marshal(envelope)...)
	return string(pem.EncodeToMemory(block)), nil
}
