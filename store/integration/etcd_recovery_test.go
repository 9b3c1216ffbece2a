package integration

import (
	"context"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/etcd"
	"github.com/logbook/logbook/store/internal/base/record"
	"github.com/logbook/logbook/store/internal/mvcc"
	"github.com/logbook/logbook/store/internal/testing/model"
	"github.com/logbook/logbook/store/internal/testing/storetest"
)

func TestDeletionsThatEtcdLeavesOutOfAWatchAreNotLost(t *testing.T) {
	t.Parallel()
	for name, test := range lostDeletions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startEtcd(t, 1), (*link).dropNextDeletions)
		})
	}
}

// lostDeletions compact etcd at the first revision that a replica has missed, which deletes a key.
// An old etcd then leaves the deletion out by itself. For a new one, lose does it.
var lostDeletions = map[string]func(t *testing.T, cluster *etcdCluster, lose func(*link)){
	"of a metadata entry": func(t *testing.T, cluster *etcdCluster, lose func(*link)) {
		r, other := cluster.replica(t), cluster.replica(t)
		w := r.watch(from("1"))
		setMeta(t, r.db, "entry", "value")
		require.Empty(t, other.list(from(""))) // or it would lose a race, and its ticket be the first missed
		r.deafen()
		setMeta(t, other.db, "entry", "")
		compactEtcdAndWait(t, other.config.Client)
		other.create("x")
		lose(r.link)
		r.reconnect()

		assert.Equal(t, []string{"x@2"}, r.list(from("")))
		assert.Empty(t, storetest.Inside(r.db).Metadata().Meta("entry").Value)
		expect(t, w, "ADDED x@2")
	},
	"of a ticket": func(t *testing.T, cluster *etcdCluster, lose func(*link)) {
		r, config := cluster.replica(t), cluster.config(t)
		r.awaitDelivered(t, must(config.Client.Put(t.Context(), config.Prefix+"turns/other", "")).Header.Revision)
		r.deafen()
		must(config.Client.Delete(t.Context(), config.Prefix+"turns/other"))
		compactEtcdAndWait(t, config.Client)
		lose(r.link)
		r.reconnect()

		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		_, err := r.events.Create(ctx, model.NewEvent("ns", "x"))
		assert.NoError(t, err)
	},
}

func TestAReloadDoesNotWaitForABackup(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, 1)
	r, other := cluster.replica(t), cluster.replica(t)
	r.create("x")
	r.update("x")

	var backedUp []int64
	require.NoError(t, storetest.Inside(r.db).Records().WithImage(t.Context(), mvcc.WithHistory, func(image record.Image) error {
		r.deafen()
		other.delete("x")
		require.NoError(t, other.db.Compact(t.Context(), other.create("y")))
		compactEtcd(t, other.config.Client)
		r.reconnect()
		assert.Equal(t, []string{"y@5"}, r.list(from("")))

		for found, err := range image.Records {
			backedUp = append(backedUp, must(found, err).Rev)
		}
		return nil
	}))
	assert.Equal(t, []int64{2, 3}, backedUp, "the backup is still of its own moment")
}

func TestAMistypedPrefixIsNotSilent(t *testing.T) {
	t.Parallel()
	cluster, logged := startEtcd(t, 1), &logBuffer{}
	config := etcd.Config{Client: cluster.client(t), Prefix: "/logbok/"}
	openReplica(t, config, logged.option())
	assert.Contains(t, logged.String(), `created a new, empty database on etcd, as no key had the prefix" prefix=/logbok/`)
	config.Client = cluster.client(t)
	openReplica(t, config, logged.option())
	assert.Contains(t, logged.String(), `opened the database on etcd" prefix=/logbok/ revision=1 records=0`)
}

func TestMustExistCreatesNothing(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, 1)
	config := cluster.config(t)
	config.MustExist = true
	_, err := etcd.Open(t.Context(), config)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Zero(t, countKeys(t, config, ""))

	cluster.replica(t).create("x")
	assert.Equal(t, "3", openReplica(t, config).update("x"))
}

func TestAFailingWatchIsReportedOnce(t *testing.T) {
	t.Parallel()
	logged := &logBuffer{}
	r := startEtcd(t, 1).replica(t, logged.option())
	for range 3 {
		r.deafen()
	}
	r.reconnect()
	r.create("x")
	logged.await(t, "lost its watch of etcd")
	assert.Equal(t, 1, strings.Count(logged.String(), "lost its watch of etcd"))
	assert.EqualValues(t, 1, storetest.Inside(r.db).Tasks().Reporter().Failures())
}
