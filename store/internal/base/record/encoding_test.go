package record_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
)

func sampleGroup() *record.Group {
	return &record.Group{
		State: record.State{Seq: 5, Head: 9, Floor: 2},
		Records: []*record.Record{
			{Rev: 8, PrevRev: 3, Time: 100, Expiry: 200, Key: "/a", Value: []byte("v")},
			{Rev: 9, PrevRev: 4, Time: -1, Key: "/b", Deleted: true},
		},
		Meta: []record.Meta{{Key: "m", Value: []byte("w")}},
	}
}

func TestTheBytesOfFormat1(t *testing.T) {
	withMetaExpiry := func(expiry string) string {
		return "050902" + "02" +
			"01" + "022f61" + "08" + "03" + "c801" + "9003" + "0176" +
			"02" + "022f62" + "09" + "04" + "01" + "00" + "00" +
			"01" + "016d" + expiry + "0177"
	}
	encoded := sampleGroup().AppendTo(nil)
	assert.Equal(t, withMetaExpiry("00"), hex.EncodeToString(encoded))

	for _, expiry := range []string{"00", "02"} { // the format allows one, and it is ignored
		stored, err := hex.DecodeString(withMetaExpiry(expiry))
		require.NoError(t, err)
		decoded, err := record.DecodeGroup(stored)
		require.NoError(t, err)
		assert.Equal(t, sampleGroup(), decoded)
	}

	for cut := range encoded {
		_, err := record.DecodeGroup(encoded[:cut])
		assert.Error(t, err, "cut to %d bytes", cut)
	}
}

func TestAGroupFollowsOnlyTheStateBeforeIt(t *testing.T) {
	require.NoError(t, sampleGroup().CheckFollows(record.State{Seq: 4, Head: 7, Floor: 1}))
	for _, before := range []record.State{{Seq: 3, Head: 7, Floor: 1}, {Seq: 4, Head: 8, Floor: 1}, {Seq: 4, Head: 7, Floor: 3}} {
		assert.Error(t, sampleGroup().CheckFollows(before), "%+v", before)
	}
}

func FuzzWhatDecodesEncodesAgain(f *testing.F) {
	f.Add(sampleGroup().AppendTo(nil))
	f.Add([]byte{1, 1, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := record.DecodeGroup(data)
		if err != nil {
			return
		}
		again, err := record.DecodeGroup(g.AppendTo(nil))
		require.NoError(t, err)
		assert.Equal(t, g, again)
	})
}
