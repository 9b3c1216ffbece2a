package dynamic_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	kmstypes "k8s.io/apiserver/pkg/storage/value/encrypt/envelope/kmsv2/v2"

	"github.com/logbook/logbook/store/dynamic"
	"github.com/logbook/logbook/store/internal/objects/catalogue"
)

func TestEncryptionIsToldFromWhatIsStored(t *testing.T) {
	envelope, err := proto.Marshal(&kmstypes.EncryptedObject{EncryptedData: make([]byte, 300), KeyID: "arn:key/7", EncryptedDEKSource: []byte("dek")})
	require.NoError(t, err)
	db := open(t)
	plant(t, db, "/registry/secrets/", catalogue.Description{Resource: "secrets", Kind: "Secret"}, map[string]string{ // last opened with no config
		"a": "k8s:enc:aesgcm:v1:old:x:y", "b": "k8s:enc:aesgcm:v1:old:", "c": "k8s:enc:aescbc:v1:new:z", "d": "k8s\x00", "e": "k8s:enc:cut",
		"f": "k8s:enc:kms:v2:vault:" + string(envelope), "g": "k8s:enc:kms:v2:vault:" + string(envelope[:305]),
	})
	plant(t, db, "/registry/configmaps/", catalogue.Description{Resource: "configmaps", Kind: "ConfigMap", Encrypted: true}, map[string]string{"a": configMap("a", "1")})
	load(t, db, octopus)

	inventory, err := dynamic.ViewOf(db).Inventory(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string][]dynamic.KeyUsage{
		"/registry/configmaps/": {{Provider: "identity", Objects: 1}},
		"/registry/secrets/": {
			{Provider: "aescbc", Name: "new", Objects: 1}, {Provider: "aesgcm", Name: "old", Objects: 2}, {Provider: "identity", Objects: 1},
			{Provider: "kms-v2", Name: "vault", Objects: 1}, {Provider: "kms-v2", Name: "vault", KeyID: "arn:key/7", Objects: 1}, {Provider: "unknown", Objects: 1},
		},
	}, inventory.Encryption)
	for _, r := range inventory.Resources {
		assert.Equal(t, r.Name == "secrets", r.Encrypted, r)
	}

	assert.Equal(t, []string{"/a"}, names(t, db, dynamic.Query{Resources: []string{"cm"}}), "plaintext can be read")
	_, err = dynamic.Open(t.Context(), db, "cm")
	assert.ErrorContains(t, err, "encrypted", "but not written")
}
