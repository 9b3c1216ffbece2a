package options_test

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	kmsapi "k8s.io/kms/apis/v2"
)

// keyService is a KMS v2 plugin whose keys are derived from their IDs.
type keyService struct {
	kmsapi.UnimplementedKeyManagementServiceServer
	keyID    atomic.Pointer[string]
	provider string // its entry in an EncryptionConfiguration
}

func startKeyService(t *testing.T, keyID string) *keyService {
	t.Helper()
	dir, err := os.MkdirTemp("", "kms") //nolint:usetesting // t.TempDir is too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)

	k := &keyService{provider: "{kms: {apiVersion: v2, name: vault, endpoint: 'unix://" + socket + "'}}"}
	k.keyID.Store(&keyID)
	plugin := grpc.NewServer()
	kmsapi.RegisterKeyManagementServiceServer(plugin, k)
	go func() { _ = plugin.Serve(listener) }()
	t.Cleanup(plugin.Stop)
	return k
}

func cipherFor(keyID string) cipher.AEAD {
	key := sha256.Sum256([]byte(keyID))
	block, _ := aes.NewCipher(key[:]) // which fails only for a bad length
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (k *keyService) Status(context.Context, *kmsapi.StatusRequest) (*kmsapi.StatusResponse, error) {
	return &kmsapi.StatusResponse{Version: "v2", Healthz: "ok", KeyId: *k.keyID.Load()}, nil
}

func (k *keyService) Encrypt(_ context.Context, r *kmsapi.EncryptRequest) (*kmsapi.EncryptResponse, error) {
	keyID := *k.keyID.Load()
	return &kmsapi.EncryptResponse{KeyId: keyID, Ciphertext: cipherFor(keyID).Seal(nil, nil, r.Plaintext, nil)}, nil
}

func (k *keyService) Decrypt(_ context.Context, r *kmsapi.DecryptRequest) (*kmsapi.DecryptResponse, error) {
	plaintext, err := cipherFor(r.KeyId).Open(nil, nil, r.Ciphertext, nil)
	return &kmsapi.DecryptResponse{Plaintext: plaintext}, err
}
