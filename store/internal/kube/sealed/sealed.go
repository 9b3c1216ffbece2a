// Package sealed tells from a stored value what an apiserver encrypted it with.
package sealed

import (
	"bytes"
	"encoding/binary"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// Key is what a value is encrypted with, in the words of an EncryptionConfiguration.
type Key struct {
	Provider string
	// Name is that of the key, or with KMS that of the provider.
	Name string
	// ID is the key service's own name for its key. Only KMS v2 stores one.
	ID string
}

var (
	// Plain is for protobuf, JSON and CBOR that is not encrypted.
	Plain = Key{Provider: "identity"}
	// Unknown is for what a program's own codec or transformer wrote.
	Unknown = Key{Provider: "unknown"}
)

// KeyOf reads the beginning of a value, which is "k8s:enc:<provider>:<version>:<name>:" if it is encrypted.
func KeyOf(value []byte) Key {
	const protobufMagic, cborMagic, maxText = "k8s\x00", "\xd9\xd9\xf7", 1024
	rest, isEncrypted := bytes.CutPrefix(value, []byte("k8s:enc:"))
	if !isEncrypted {
		if bytes.HasPrefix(value, []byte(protobufMagic)) || bytes.HasPrefix(value, []byte(cborMagic)) || yaml.IsJSONBuffer(value) {
			return Plain
		}
		return Unknown
	}
	parts := bytes.SplitN(rest, []byte(":"), 4)
	if len(parts) < 4 || len(rest)-len(parts[3]) > maxText {
		return Unknown
	}
	key := Key{Provider: string(parts[0]), Name: string(parts[2])}
	if key.Provider == "kms" {
		key.Provider += "-" + string(parts[1])
	}
	if key.Provider == "kms-v2" {
		id := keyIDIn(parts[3])
		key.ID = string(id[:min(len(id), maxText)])
	}
	return key
}

// keyIDIn returns the second field of KMS v2's protobuf message EncryptedObject, or nil.
func keyIDIn(message []byte) []byte {
	const encryptedDataTag, keyIDTag = 1<<3 | 2, 2<<3 | 2
	for len(message) > 0 && (message[0] == encryptedDataTag || message[0] == keyIDTag) {
		size, n := binary.Uvarint(message[1:])
		if n <= 0 || size > uint64(len(message)-1-n) {
			return nil
		}
		content := message[1+n:]
		if message[0] == keyIDTag {
			return content[:size]
		}
		message = content[size:]
	}
	return nil
}

// IsEncrypted reports whether k is one of an apiserver's providers.
func (k Key) IsEncrypted() bool {
	return k != Plain && k != Unknown
}

// Movable reports whether a value still decrypts under another storage key. The
// providers that use AES-GCM authenticate that key along with the value.
func (k Key) Movable() bool {
	return !k.IsEncrypted() || k.Provider == "aescbc" || k.Provider == "secretbox"
}
