package boltcheck_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/logbook/logbook/store/internal/log/disk/boltcheck"
	"github.com/logbook/logbook/store/internal/testing/tier"
)

// Small pages make deep trees of few keys.
const pageSize = 1024

func openBolt(t testing.TB, path string) *bolt.DB {
	t.Helper()
	db, err := bolt.Open(path, 0o600, &bolt.Options{PageSize: pageSize, NoSync: true, NoGrowSync: true, FreelistType: bolt.FreelistMapType})
	require.NoError(t, err)
	return db
}

func check(file []byte) error {
	return boltcheck.Pages(bytes.NewReader(file), int64(len(file)), pageSize)
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	return file
}

// churn puts or deletes some runs of keys in one bucket.
func churn(t testing.TB, db *bolt.DB, random *rand.Rand, keys int) {
	t.Helper()
	require.NoError(t, db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte{'a' + byte(random.IntN(3))})
		require.NoError(t, err)
		bucket.FillPercent = []float64{0.5, 1}[random.IntN(2)]
		for range 1 + random.IntN(3) {
			deleting, stride := random.IntN(2) == 0, 1+random.IntN(2)
			for k, end := random.IntN(2*keys)-keys, random.IntN(2*keys); k < min(end, keys); k += stride {
				key := fmt.Appendf(nil, "%05d%*s", max(k, 0), max(k, 0)%5*20, "")
				if deleting {
					require.NoError(t, bucket.Delete(key))
				} else {
					require.NoError(t, bucket.Put(key, make([]byte, random.IntN(1<<random.IntN(12)))))
				}
			}
		}
		return nil
	}))
}

// A false alarm would lock a user out of a sound database.
func TestWhateverBboltWritesPasses(t *testing.T) {
	for seed, keys := range []int{4, 30, 200, 1000} {
		path := filepath.Join(t.TempDir(), "db")
		db, random := openBolt(t, path), rand.New(rand.NewPCG(uint64(seed), 0))
		for commit := range tier.Pick(4000, 12_000, 100_000) / (keys + 20) {
			churn(t, db, random, keys)
			require.NoError(t, check(readFile(t, path)), "%d keys, commit %d", keys, commit)
			if commit%8 == 0 {
				requireTreesAgreeWithBbolt(t, db, random)
			}
		}
		require.NoError(t, db.Close())
	}
}

// requireTreesAgreeWithBbolt reads each bucket through a Tree and through bbolt, and checks a write of each key.
func requireTreesAgreeWithBbolt(t *testing.T, db *bolt.DB, random *rand.Rand) {
	t.Helper()
	mapping := boltcheck.Mapping{Data: readFile(t, db.Path()), PageSize: pageSize}
	require.NoError(t, mapping.CheckFreelistHeader())
	require.NoError(t, db.View(func(tx *bolt.Tx) error {
		top, err := mapping.Tree(uint64(tx.Cursor().Bucket().Root()))
		require.NoError(t, err)
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			tree, err := top.Bucket(name)
			require.NoError(t, err)
			from := fmt.Appendf(nil, "%05d", random.IntN(1<<random.IntN(11))) // present or not
			value, err := tree.Get(from)
			require.NoError(t, err)
			require.Equal(t, bucket.Get(from), value)

			cursor, writes := bucket.Cursor(), boltcheck.NewWriteCheck(tree)
			wantKey, wantValue := cursor.Seek(from)
			for entry, err := range tree.From(from) {
				value, getErr := tree.Get(wantKey)
				require.NoError(t, errors.Join(err, getErr, writes.BeforeDelete(wantKey)))
				require.True(t, bytes.Equal(wantKey, entry.Key) && bytes.Equal(wantValue, entry.Value) && bytes.Equal(wantValue, value), "at %q", wantKey)
				wantKey, wantValue = cursor.Next()
			}
			require.Nil(t, wantKey)
			return writes.BeforePut(from)
		})
	}))
}

func TestAFreelistTooLongForItsHeaderPasses(t *testing.T) {
	tier.SkipIfShort(t)
	path := filepath.Join(t.TempDir(), "db")
	db := openBolt(t, path)
	defer db.Close()
	require.NoError(t, db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucket([]byte("a"))
		require.NoError(t, err)
		return bucket.Put([]byte("key"), make([]byte, pageSize<<16))
	}))
	require.NoError(t, db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("a")) }))
	require.Greater(t, db.Stats().PendingPageN, 0xFFFF)
	require.NoError(t, check(readFile(t, path)))
}

// Each four bytes of the input are an offset, and a byte to put there.
func FuzzWhatPassesIsSafeForBbolt(f *testing.F) {
	path := filepath.Join(f.TempDir(), "db")
	db, random := openBolt(f, path), rand.New(rand.NewPCG(1, 0))
	for range 8 {
		churn(f, db, random, 60)
	}
	require.NoError(f, db.Close())
	sound := readFile(f, path)
	for page := 2; page < len(sound)/pageSize; page++ {
		f.Add(binary.BigEndian.AppendUint32(nil, uint32(page*pageSize+random.IntN(48))<<8|uint32(random.IntN(64))))
	}

	f.Fuzz(func(t *testing.T, edits []byte) {
		file := bytes.Clone(sound)
		for ; len(edits) >= 4; edits = edits[4:] {
			file[int(binary.BigEndian.Uint32(edits)>>8)%len(file)] = edits[3]
		}
		if check(file) != nil {
			return
		}
		path := filepath.Join(t.TempDir(), "db")
		require.NoError(t, os.WriteFile(path, file, 0o600))
		db := openBolt(t, path)
		require.NoError(t, db.Update(rewriteEverything))
		require.NoError(t, db.Close())
		require.NoError(t, check(readFile(t, path)), "a commit spoiled a file that had passed")
	})
}

func rewriteEverything(tx *bolt.Tx) error {
	return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
		if bucket == nil {
			return nil
		}
		var keys [][]byte
		cursor := bucket.Cursor()
		for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
			keys = append(keys, key)
		}
		for _, key := range keys {
			if bucket.Bucket(key) != nil {
				continue
			}
			if bucket.Get(key) == nil {
				return fmt.Errorf("a search does not find %q", key)
			}
			if err := bucket.Put(key, []byte("rewritten")); err != nil {
				return err
			}
		}
		return nil
	})
}
