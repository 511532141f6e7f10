package signature

import (
	"errors"
	"fmt"
	"strings"

	"aead.dev/minisign"
)

// ErrPassword is the error of [ParseKey] for an encrypted key whose password is missing or wrong.
var ErrPassword = errors.New("the secret key is encrypted; give its password")

// A Key is a publisher's secret key.
type Key struct{ private minisign.PrivateKey }

// NewKey makes a key.
func NewKey() (Key, error) {
	_, private, err := minisign.GenerateKey(nil)
	return Key{private}, err
}

// ParseKey reads minisign's secret key file, or its second line alone, as a CI secret may hold it.
func ParseKey(text []byte, password string) (Key, error) {
	line := []byte(keyLine(string(text)))
	var key Key
	var err error
	switch {
	case !minisign.IsEncrypted(line):
		if key.private.UnmarshalText(line) != nil {
			err = errors.New("this is not a minisign secret key; give the one that `paddock keygen` wrote, not its public key")
		}
	case password == "":
		err = ErrPassword
	default:
		if key.private, err = minisign.DecryptKey(password, line); err != nil {
			err = fmt.Errorf("wrong password: %w", ErrPassword)
		}
	}
	return key, err
}

// keyLine returns the encoded key of a key file, which is its last word.
func keyLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexAny(text, " \n")+1:]
}

// File returns the content of a secret key file, to be written with mode 0600. It is encrypted unless password is
// empty, which takes minisign's usual few seconds and 1 GiB of memory.
func (k Key) File(password string) ([]byte, error) {
	if password == "" {
		return k.private.MarshalText()
	}
	return minisign.EncryptKey(password, k.private)
}

// Public returns the key that checks k's signatures.
func (k Key) Public() PublicKey {
	return PublicKey(k.private.Public().(minisign.PublicKey).String())
}

// A PublicKey is a publisher's identity, in minisign's one line of base64.
type PublicKey string

// ParsePublicKey reads minisign's public key file, or its second line alone.
func ParsePublicKey(text string) (PublicKey, error) {
	key, err := PublicKey(keyLine(text)).decode()
	if err != nil {
		return "", err
	}
	return PublicKey(key.String()), nil
}

func (p PublicKey) decode() (key minisign.PublicKey, err error) {
	if key.UnmarshalText([]byte(p)) != nil {
		err = errors.New("this is not a minisign public key; give the line of 56 characters that starts with RW")
	}
	return key, err
}

// File returns the content of a public key file.
func (p PublicKey) File() []byte {
	return []byte("untrusted comment: minisign public key\n" + p + "\n")
}
