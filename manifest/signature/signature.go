// Package signature signs and verifies whole packages with minisign.
//
// A publisher makes a [NewKey] and calls [Sign] on a folder or archive. Installing calls [Verify] on the folder that
// the package was copied or unpacked to, before any build step, and then [CheckPinned] against the key of the first
// install. Nothing here needs a terminal.
//
// The signature is the file [FileName] in the package. It covers every other file, and so the manifest and its
// capabilities, and its trusted comment carries the public key. That proves only that the holder of that key signed
// the package: trust comes from pinning the key.
package signature

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"aead.dev/minisign"
	"github.com/google/renameio/v2"

	"paddock/manifest/archive"
	"paddock/manifest/tree"
)

const (
	// FileName is where a package keeps its signature.
	FileName = "plugin.minisig"

	keyComment = "key "
	maxSize    = 4096
)

// ErrInvalid is wrapped by the error for a signature that does not match.
var ErrInvalid = errors.New("bad signature")

// Sign signs the package in a folder, or in an archive, which it packs again. It replaces an earlier signature.
func Sign(ctx context.Context, source string, key Key) error {
	if info, err := os.Stat(source); err != nil {
		return err
	} else if info.IsDir() {
		return signFolder(ctx, source, key)
	}
	return archive.Within(ctx, source, func(dir, _ string) error {
		if err := errors.Join(tree.Unseal(dir), signFolder(ctx, dir, key)); err != nil {
			return err
		}
		_, err := archive.Pack(ctx, dir, source)
		return err
	})
}

func signFolder(ctx context.Context, dir string, key Key) error {
	entries, err := tree.Shipped(ctx, dir, nil)
	if err != nil {
		return err
	}
	listing, err := tree.Read(ctx, entries)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, FileName), key.Sign(messageFor(listing)), 0o644)
}

// Verify returns the key that signed the package in a folder or archive, or "" if it is unsigned.
func Verify(ctx context.Context, source string) (signer PublicKey, err error) {
	if info, err := os.Stat(source); err != nil {
		return "", err
	} else if info.IsDir() {
		return verifyFolder(ctx, source)
	}
	err = archive.Within(ctx, source, func(dir, _ string) error {
		signer, err = verifyFolder(ctx, dir)
		return err
	})
	return signer, err
}

func verifyFolder(ctx context.Context, dir string) (PublicKey, error) {
	file := filepath.Join(dir, FileName)
	switch info, err := os.Lstat(file); {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular() || info.Size() > maxSize:
		return "", fmt.Errorf("%s: %w", FileName, errMalformed())
	}
	signature, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	listing, err := tree.List(ctx, dir) // all that is there, since all of it could run
	if err != nil {
		return "", err
	}
	signer, err := Signer(messageFor(listing), signature)
	if err != nil {
		return "", fmt.Errorf("%s: %w", FileName, err)
	}
	return signer, nil
}

// messageFor returns the text that is signed for a package: a label, and the hash of all but its signature.
func messageFor(listing tree.Listing) []byte {
	listing = slices.DeleteFunc(listing, func(f tree.File) bool { return f.Path == FileName })
	return []byte("paddock package " + listing.Hash() + "\n")
}

// Sign returns a minisign signature of message that carries k's public key. It is the same every time.
func (k Key) Sign(message []byte) []byte {
	reader := minisign.NewReader(bytes.NewReader(message)) // the prehashed form, which minisign itself writes
	_, _ = io.Copy(io.Discard, reader)                     // reading memory cannot fail
	return reader.SignWithComments(k.private, keyComment+string(k.Public()), "signature from paddock")
}

// Signer returns the key that made a signature of message with [Key.Sign].
func Signer(message, signature []byte) (PublicKey, error) {
	var parsed minisign.Signature
	if parsed.UnmarshalText(signature) != nil {
		return "", errMalformed()
	}
	key, err := PublicKey(strings.TrimPrefix(parsed.TrustedComment, keyComment)).decode()
	if err != nil {
		return "", errMalformed()
	}
	if !minisign.Verify(key, message, signature) {
		return "", fmt.Errorf("%w: the content changed after it was signed; get a fresh copy or, if it is yours, sign it again", ErrInvalid)
	}
	return PublicKey(key.String()), nil
}

func errMalformed() error {
	return fmt.Errorf("%w: it is not one that `paddock sign` wrote; get a fresh copy or, if it is yours, sign it again", ErrInvalid)
}

// CheckPinned refuses a signer other than the pinned one. While none is pinned, any will do, or none.
func CheckPinned(pinned, signer PublicKey) error {
	switch {
	case pinned == "" || pinned == signer:
		return nil
	case signer == "":
		return fmt.Errorf("it is unsigned, but was signed by %s before; ask its publisher for a signed one", pinned)
	}
	return fmt.Errorf("its key changed from %s to %s; if its publisher confirms the new one, accept it with `paddock trust`", pinned, signer)
}
